"""The files of one load."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from toolfleet_language.errors import InvalidError
from toolfleet_language.grammar.nodes import Node, Problems, ReportedError, Source
from toolfleet_language.grammar.yaml_file import parse_yaml
from toolfleet_language.limits import Limits
from toolfleet_language.reading import read_text

YAML_SUFFIXES = (".yaml", ".yml")


def beside(node: Node, relative: str) -> Path:
    """A path as the file of `node` means it."""
    path = Path(os.path.abspath(node.source.path.parent / os.path.expanduser(relative)))  # noqa: PTH100, PTH111
    if "\0" in relative or len(relative) > 1000 or any(len(os.fsencode(part)) > 240 for part in path.parts):
        raise node.refuse("this is not a path")
    return path


@dataclass
class Files:
    root: Path
    limits: Limits
    problems: Problems = field(default_factory=Problems)
    _documents: dict[Path, Node] = field(default_factory=dict)

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def text(self, path: Path, named_by: Node) -> str:
        fence = named_by.source.fence
        if fence and not path.resolve().is_relative_to(fence.resolve()):
            raise named_by.refuse("a package cannot read a file outside its repository")
        if not path.is_file():
            raise named_by.refuse(
                f"there is no file {self.name(path)}. Paths are relative to the file that names them."
            )
        with named_by.blamed():
            return read_text(path, self.limits.definition_bytes)

    def document(self, path: Path, *, name: str | None = None, fence: Path | None = None) -> Node:
        if path not in self._documents:
            source = Source(path, name or self.name(path), self.problems, fence)
            try:
                text = read_text(path, self.limits.definition_bytes)
            except InvalidError as error:
                self.problems.add(source.name, 0, str(error).replace(str(path), "the file"))
                raise ReportedError from None
            self._documents[path] = parse_yaml(text, source, self.limits)
        return self._documents[path]
