"""Syntax errors in TypeScript, found by Deno's linter, which parses files and neither runs nor fetches anything."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import msgspec
from deno import find_deno_bin

from toolfleet_language.definitions.tools import Code
from toolfleet_language.errors import UnavailableError
from toolfleet_language.preparer import SyntaxFault
from toolfleet_tools.cache import digest
from toolfleet_tools.packages.commands import run

_SUFFIXES = (".ts", ".mts", ".tsx", ".js", ".mjs", ".jsx")
_FAULT = re.compile(r"SyntaxError: (?P<message>.*)\n(?:.*\n)*? +at file://\S*/(?P<name>\w+\.\w+):(?P<line>\d+):\d+")


class _Failure(msgspec.Struct):
    message: str


class _Report(msgspec.Struct):
    errors: list[_Failure]


def typescript_faults(codes: Sequence[Code], cache: Path) -> list[SyntaxFault | None]:
    """The first fault of each. `cache` gets an empty file for each source that has none."""
    sources = {_name(path, source): source for code in codes for path, source in _scripts(code)}
    unchecked = {name: source for name, source in sources.items() if not (cache / name).exists()}
    faults = _parse(unchecked) if unchecked else {}
    for name in unchecked.keys() - faults.keys():
        cache.mkdir(parents=True, exist_ok=True)
        (cache / name).touch()
    return [_first_fault(code, faults) for code in codes]


def _first_fault(code: Code, faults: dict[str, tuple[int, str]]) -> SyntaxFault | None:
    for path, source in _scripts(code):
        if fault := faults.get(_name(path, source)):
            return SyntaxFault(path, *fault)
    return None


def _scripts(code: Code) -> list[tuple[str, str]]:
    others = [(path, source) for path, source in code.files.items() if path != code.entry and path.endswith(_SUFFIXES)]
    return [(code.entry, code.files[code.entry]), *others]


def _name(path: str, source: str) -> str:
    return digest(source) + (PurePosixPath(path).suffix if path.endswith(_SUFFIXES) else ".ts")


def _parse(sources: dict[str, str]) -> dict[str, tuple[int, str]]:
    """The line and message of the first fault in each source that has one."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in sources.items():
            Path(scratch, name).write_text(source, encoding="utf-8")
        # The linter insists on one rule at least. What that finds is of no interest.
        command = [find_deno_bin(), "lint", "--json", "--no-config", "--rules-tags=", "--rules-include=no-debugger"]
        env = {"DENO_DIR": str(Path(scratch, "cache")), "DENO_NO_UPDATE_CHECK": "1"}
        done = run([*command, *sources], cwd=Path(scratch), env=env)
    try:
        report = msgspec.json.decode(done.stdout, type=_Report)
    except msgspec.DecodeError:
        raise UnavailableError(f"Deno cannot check TypeScript here: {done.stderr.strip()}") from None
    # Faults that the parser could read past are not in the report; they are warnings.
    text = "\n".join([done.stderr, *(failure.message for failure in report.errors)])
    found = sorted((int(fault["line"]), fault["message"], fault["name"]) for fault in _FAULT.finditer(text))
    return {name: (line, message) for line, message, name in reversed(found)}
