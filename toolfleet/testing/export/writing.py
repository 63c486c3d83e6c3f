"""A recording as YAML: by itself, or added to its workflow's file."""

import re
import shutil
import sys
from pathlib import Path
from textwrap import indent

import yaml
from msgspec import UNSET, to_builtins

from toolfleet.building import build
from toolfleet.settings import Settings
from toolfleet.testing.export.recording import Recording
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.testing import ScriptedTurn
from toolfleet_language.definitions.tools import Mock
from toolfleet_language.errors import InvalidError
from toolfleet_language.grammar.nodes import Fields
from toolfleet_language.limits import Limits
from toolfleet_language.loading.files import Files
from toolfleet_language.loading.layout import enclosing_project, workflow_file

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")


class _Dumper(yaml.SafeDumper):
    """It quotes all but words, since its YAML 1.1 and the loader's 1.2 differ on what is a number."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if _WORD.fullmatch(data) else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(recording: Recording) -> str:
    return "".join(f"{key}:\n{indent(entry, '  ')}" for key, entry in _entries(recording).items())


def add_to_file(recording: Recording, file: Path, settings: Settings) -> None:
    """Every line that the file has stays as it is."""
    before, name = _workflow(file, settings.limits), recording.test.id
    if before["id"] != recording.workflow:
        raise InvalidError(f'{file} is workflow "{before["id"]}", and the run is of "{recording.workflow}".')
    if name in before.get("scenarios", ()) or any(test.get("id") == name for test in before.get("tests", ())):
        raise InvalidError(f'{file} has a scenario or test "{name}" already. Choose another with --name.')
    original = file.read_bytes()
    lines = original.decode().split("\n")
    ending = "\r" if lines[0].endswith("\r") else ""
    if lines[-1]:
        lines[-1:] = [lines[-1] + ending, ""]
    for key, entry in _entries(recording).items():
        at, addition = _placed(lines, key, entry, file, is_there=key in before.nodes)
        lines[at:at] = [line + ending for line in addition.split("\n")[:-1]]
    _replace(file, "\n".join(lines).encode())
    try:  # The run may have used a tool that the project no longer has.
        build(enclosing_project(file.absolute()) or file, settings)
    except InvalidError as error:
        _replace(file, original)
        raise InvalidError(f"{file} was not changed, since with the test it would not be valid:\n{error}") from None


def _replace(file: Path, content: bytes) -> None:
    """At once, so that a full disk cannot leave half a workflow."""
    real = file.resolve()
    fresh = real.with_name(f".{real.name}.new")
    try:
        fresh.write_bytes(content)
        shutil.copymode(real, fresh)
        fresh.replace(real)
    except OSError as error:
        fresh.unlink(missing_ok=True)
        raise InvalidError(f"Cannot write {file}: {error.strerror}.") from None


def _workflow(file: Path, limits: Limits) -> Fields:
    files = Files(Path(), limits)
    try:
        return workflow_file(files.document(file))
    finally:
        files.problems.raise_any()


def _placed(lines: list[str], key: str, entry: str, file: Path, *, is_there: bool) -> tuple[int, str]:
    """Where the entry goes, and its text there: after the last one under `key`, indented as they are."""
    if not is_there:
        return len(lines) - 1, f"\n{key}:\n{indent(entry, '  ')}"
    header = re.compile(rf"\ufeff?{key}:\s*(#.*)?")
    start = next((number for number, line in enumerate(lines) if header.fullmatch(line)), None)
    if start is None:
        raise InvalidError(
            f"{file}: an entry can be added only below an unindented line `{key}:`, with the entries on lines of their "
            "own. Write it so, or leave out --into and paste what is printed."
        )
    last, margin = start, None
    for number, line in enumerate(lines[start + 1 :], start + 1):
        if not line.strip() or line.startswith("#"):
            continue
        if not line.startswith((" ", "- ")):
            break
        last = number
        if margin is None and not line.lstrip().startswith("#"):
            margin = line[: len(line) - len(line.lstrip())]
    return last + 1, indent(entry, "  " if margin is None else margin)


def _entries(recording: Recording) -> dict[str, str]:
    scenario, test, expect = recording.scenario, recording.test, recording.test.expect
    mocks = {name: _mock(mock) for name, mock in scenario.tools.items() if isinstance(mock, Mock)}
    scripts = {name: list(map(_turn, turns)) for name, turns in scenario.agents.items()}
    expected = {"status": expect.status} | ({} if expect.output is UNSET else {"output": expect.output})
    approvals = {
        name: [{"approve": answer.approve} | to_builtins(answer) for answer in answers]
        for name, answers in test.approvals.items()
    }
    written = {
        "id": test.id,
        "scenario": test.scenario,
        "input": test.input,
        **_given(signals=to_builtins(test.signals), approvals=approvals),
        "expect": expected | _given(error=expect.error, calls=expect.calls, order=expect.order),
    }
    comments = "".join(f"# {note}\n" for note in (f'Exported from run "{recording.run}".', *recording.notes))
    return {"scenarios": _dump({test.id: _given(tools=mocks, agents=scripts)}), "tests": comments + _dump([written])}


def _mock(mock: Mock) -> dict[str, Json]:
    if mock.kind != "recorded":
        return {"kind": mock.kind} | ({"message": mock.message} if mock.kind == "error" else {"outputs": mock.outputs})
    calls = [
        {"input": call.input} | ({"output": call.output} if call.error is None else {"error": call.error})
        for call in mock.calls
    ]
    return {"kind": mock.kind, "calls": calls}


def _turn(turn: ScriptedTurn) -> dict[str, Json]:
    keys: dict[str, Json] = {} if turn.prompt is None else {"prompt": turn.prompt}
    if not turn.tool_calls:
        return keys | {"text": turn.text}
    return keys | _given(text=turn.text, tool_calls=[{"tool": c.tool, "input": c.input} for c in turn.tool_calls])


def _given(**keys: Json) -> dict[str, Json]:
    return {key: value for key, value in keys.items() if value}


def _dump(value: Json) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
