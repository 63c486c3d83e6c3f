import textwrap
from pathlib import Path

import pytest

from toolfleet_language.definitions.agents import Price
from toolfleet_language.errors import DefinitionError, InvalidError
from toolfleet_language.preparer import ClassTool, SyntaxFault
from toolfleet_language.project import load_project
from toolfleet_tools import preparer as real


class NotingPreparer:
    """Has the real built-in tools, and notes what else the loader asks for."""

    def __init__(self, packages):
        self.packages = packages
        self.locked = []
        self.described = []

    def builtins(self):
        return Path(real.__file__).parent / "builtins"

    def package(self, repo, package, version):
        path = self.packages / f"{repo}@{version}" / package / "tool.yaml"
        if not path.exists():
            raise InvalidError(f"{repo} has no tag {version}")
        return path

    def lock(self, language, requirements):
        self.locked.append((language, tuple(requirements)))
        return "pinned " + " ".join(requirements)

    def describe(self, code):
        self.described.append(code.class_name)
        return ClassTool("described", f"The class {code.class_name}.", {"type": "object"}, None, ("db",))

    def typescript_faults(self, codes):
        return [next(self._faults(code), None) for code in codes]

    def _faults(self, code):
        for name, text in code.files.items():
            for number, line in enumerate(text.splitlines(), 1):
                if "@@" in line:
                    yield SyntaxFault(name, number, "Expression expected")

    def price(self, provider, model):
        return Price(2.5, 10) if model == "gpt-4o" else None


class Folder:
    def __init__(self, path):
        self.path = path / "shop"
        self.preparer = NotingPreparer(path / "packages")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text).removeprefix("\n"))
        return self.path

    def load(self, text=None, **options):
        """The bundle of `text` as a lone file, or else of the folder."""
        path = self.path if text is None else self.write({"flow.yaml": text}) / "flow.yaml"
        return load_project(path, self.preparer, **options)

    def workflow(self, text, **options):
        return self.load(text, **options).workflows["flow"]

    def problems(self, text=None, **options):
        with pytest.raises(DefinitionError) as raised:
            self.load(text, **options)
        return [str(problem) for problem in raised.value.problems]

    def problem(self, text=None, **options):
        [problem] = self.problems(text, **options)
        return problem


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
