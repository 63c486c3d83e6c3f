"""Gathering a tool's source, its local imports and its requirements."""

import ast
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from toolfleet_language.definitions.tools import Code, Language
from toolfleet_language.grammar.nodes import Node, ReportedError, Source
from toolfleet_language.loading import python_source, typescript_source
from toolfleet_language.loading.files import Files, beside
from toolfleet_language.preparer import Preparer, needed_packages

CODE_PATH = re.compile(r"([^\n(){};=]+\.(?:py|ts|js|mts|mjs))(?::(\w+))?")
"""A file, and perhaps a name in it."""
_LOOKS_PYTHON = re.compile(r"^[ \t]*(?:(?:async )?def \w|class \w.*:[ \t]*$|from [\w.]+ import )", re.MULTILINE)
_LOOKS_TYPESCRIPT = re.compile(r"""^[ \t]*(?:export |(?:async )?function\b|const |let |import .*["'])""", re.MULTILINE)


@dataclass
class _Gathered:
    texts: dict[Path, str] = field(default_factory=dict)
    requirements: list[str] = field(default_factory=list)


class CodeReader:
    def __init__(self, files: Files, preparer: Preparer) -> None:
        self._files = files
        self._preparer = preparer
        self._read: dict[tuple[object, Language | None], Code] = {}
        self._locks: dict[tuple[Language, tuple[str, ...]], str] = {}
        self._unchecked: list[tuple[Code, Node, Path | None]] = []

    def read(self, node: Node, language: Language | None) -> Code:
        """The code that `execute` holds or names."""
        if not node.text.strip():
            raise node.refuse("there is no code here. Indent the lines below `execute: |` further than that key.")
        if named := CODE_PATH.fullmatch(node.text.strip()):
            return self.read_file(beside(node, named[1]), node, language)
        if re.fullmatch(r"[\w./\\-]+", node.text.strip()):
            raise node.refuse("`execute` must be code, or a path that ends in .py, .ts or .js")
        if (node, language) not in self._read:
            self._read[node, language] = self._inline(node, language or _guess_language(node.text))
        return self._read[node, language]

    def read_file(self, path: Path, node: Node, language: Language | None = None) -> Code:
        actual: Language = "python" if path.suffix == ".py" else "typescript"
        if language not in (None, actual):
            raise node.refuse(f"`language` is {language}, but {path.name} is {actual}. Remove `language`.")
        if (path, actual) not in self._read:
            self._read[path, actual] = self._with_imports(path, node, actual)
        return self._read[path, actual]

    def locked(self, code: Code, node: Node) -> Code:
        """The code with its requirements pinned."""
        requirements = needed_packages(code)
        return replace(code, requirements=requirements, lock=self.lock(code.language, requirements, node))

    def lock(self, language: Language, requirements: tuple[str, ...], node: Node) -> str:
        if requirements and (language, requirements) not in self._locks:
            self._locks[language, requirements] = ""  # A resolution that fails is tried, and reported, once.
            with node.blamed():
                self._locks[language, requirements] = self._preparer.lock(language, requirements)
        return self._locks.get((language, requirements), "")

    def check_typescript(self) -> None:
        """Check all the TypeScript read so far in one go, since a check starts a process."""
        unchecked, self._unchecked = self._unchecked, []
        faults = self._preparer.typescript_faults([code for code, _, _ in unchecked]) if unchecked else []
        for (_, node, folder), fault in zip(unchecked, faults, strict=True):
            if fault:
                place = node if folder is None else self._start_of(folder / fault.file, node)
                place.complain(f"TypeScript syntax error: {fault.message}", place.first_line + fault.line - 1)

    def _inline(self, node: Node, language: Language) -> Code:
        if language == "python":
            _parse_python(node.text, node)
            with node.blamed():
                entry, requirements = "tool.py", python_source.declared_requirements(node.text)
        else:
            entry, requirements = "tool.ts", []
            for specifier, line in typescript_source.imports(node.text):
                if specifier.startswith("."):
                    message = f'inline code cannot import "{specifier}". Move the code to a file, and name that file.'
                    node.complain(message, node.first_line + line - 1)
                requirements += _from_registry(specifier)
        code = Code(
            language, entry, {entry: node.text}, node.source.name, node.first_line, requirements=_unique(requirements)
        )
        if language == "typescript":
            self._unchecked.append((code, node, None))
        return code

    def _with_imports(self, entry: Path, node: Node, language: Language) -> Code:
        gathered = _Gathered()
        waiting = [(entry, node)]
        while waiting:
            path, named_by = waiting.pop()
            if path not in gathered.texts:
                gathered.texts[path] = self._files.text(path, named_by)
                start = self._start_of(path, node)
                waiting += (
                    self._python(start, entry, gathered) if language == "python" else _typescript(start, gathered)
                )
        folder = Path(os.path.commonpath([path.parent for path in gathered.texts]))
        files = {path.relative_to(folder).as_posix(): text for path, text in sorted(gathered.texts.items())}
        code = Code(language, entry.relative_to(folder).as_posix(), files, requirements=_unique(gathered.requirements))
        if language == "typescript" and not entry.is_relative_to(self._preparer.builtins()):
            self._unchecked.append((code, node, folder))
        return code

    def _python(self, start: Node, entry: Path, gathered: _Gathered) -> list[tuple[Path, Node]]:
        path = start.source.path
        tree = _parse_python(gathered.texts[path], start)
        with start.blamed():
            gathered.requirements += python_source.declared_requirements(gathered.texts[path])
        in_project = entry.is_relative_to(self._files.root) and not start.source.fence
        roots = (entry.parent, self._files.root) if in_project else (entry.parent,)
        return [(found, start) for found in python_source.local_imports(tree, path, roots)]

    def _start_of(self, path: Path, named_by: Node) -> Node:
        """The first line of a source file, to report its faults at."""
        source = named_by.source
        return Node(None, Source(path, self._files.name(path), source.problems, source.fence), 1)


def _typescript(start: Node, gathered: _Gathered) -> list[tuple[Path, Node]]:
    found = []
    path = start.source.path
    for specifier, line in typescript_source.imports(gathered.texts[path]) if path.suffix != ".json" else ():
        gathered.requirements += _from_registry(specifier)
        if specifier.startswith(("./", "../")):
            place = Node(None, start.source, line)
            found.append((beside(place, specifier), place))
    return found


def _from_registry(specifier: str) -> list[str]:
    return [specifier] if specifier.startswith(("npm:", "jsr:")) else []


def _unique(requirements: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(requirements))


def _parse_python(text: str, start: Node) -> ast.Module:
    try:
        return python_source.parse(text)
    except SyntaxError as error:
        folded = start.source.path.suffix != ".py" and "\n" not in text.strip()
        hint = " Write `execute: |` and the code below it, to keep its line breaks." if folded else ""
        start.complain(f"Python syntax error: {error.msg}.{hint}", start.first_line + (error.lineno or 1) - 1)
        raise ReportedError from None


def _guess_language(text: str) -> Language:
    """Code with a syntax error must still be told apart, so that the error is reported in its own language."""
    python, typescript = _LOOKS_PYTHON.search(text), _LOOKS_TYPESCRIPT.search(text)
    if not typescript:
        return "python"
    if not python:
        return "typescript"
    # One holds the other in a string, which comes after the first line of its own.
    return "python" if python.start() < typescript.start() or _is_python(text) else "typescript"


def _is_python(text: str) -> bool:
    try:
        python_source.parse(text)
    except SyntaxError:
        return False
    return True
