"""What commands share: options, sessions, building a project, and printing JSON."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolfleet.terminal.text import safe_json, say
from toolfleet_language.errors import InvalidError

if TYPE_CHECKING:
    from toolfleet.session import Session
    from toolfleet.settings import Settings
    from toolfleet_language.definitions.bundle import Bundle
    from toolfleet_language.definitions.common import Json
    from toolfleet_language.definitions.testing import Mode

FAILED, INVALID, NEEDS_PERSON, UNAVAILABLE, INTERRUPTED = 1, 2, 3, 4, 130

PathArgument = Annotated[Path, typer.Argument(metavar="PATH", help="A workflow file or a project folder.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
InputOption = Annotated[
    str | None, typer.Option("--input", metavar="JSON", help="The input: JSON, @file, or - for standard input.")
]
IdOption = Annotated[str | None, typer.Option("--id", metavar="RUN", help="The run's id. The same id is the same run.")]
ProfileOption = Annotated[
    str | None, typer.Option("--profile", metavar="NAME", help="The profile that binds resources. Default: default.")
]
MockOption = Annotated[bool, typer.Option("--mock", help="Answer tool calls from their mocks, and call no model.")]
ScenarioOption = Annotated[
    str | None, typer.Option("--scenario", metavar="NAME", help="Mock the run with this scenario.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
WaitOption = Annotated[bool, typer.Option("--wait", help="Wait for the run, and print its result.")]


def open_session() -> "Session":
    from toolfleet.session import Session
    from toolfleet.settings import read_settings

    return Session(read_settings())


def open_session_of(thing: str) -> "Session":
    """For a command about something that must exist already, such as `run "x"`. It makes no state folder."""
    session = open_session()
    if not session.has_state:
        raise InvalidError(
            f"There is no {thing}: nothing has been run or deployed in this folder. "
            "Use `toolfleet run PATH` or `toolfleet deploy PATH` first, go to the folder where you did, "
            "or set TOOLFLEET_REDIS_URL to use a fleet."
        )
    return session


def open_run(run: str) -> "Session":
    return open_session_of(f'run "{run}"')


@contextmanager
def acting_on(run: str, done: str, *, wait: bool = False) -> Iterator["Session"]:
    """For a command that sets a run moving. Afterwards it says `done`, and waits or says how the run goes on."""
    from toolfleet.cli.following import hand_over

    with open_run(run) as session:
        yield session
        say(done)
        hand_over(session, run, wait=wait)


def build_bundle(path: Path, settings: "Settings", profile: str | None = None) -> "Bundle":
    from toolfleet.building import build

    return build(path, settings, profile=profile, on_progress=say)


def read_json(text: str | None, option: str, settings: "Settings") -> "Json":
    """The value of an option that takes JSON, `@file` or `-`."""
    from toolfleet_language.reading import read_json_argument

    try:
        return None if text is None else read_json_argument(text, settings.limits)
    except InvalidError as error:
        raise InvalidError(f"{option}: {error}") from None


def mode_of(mock: bool, scenario: str | None = None) -> "Mode":
    from toolfleet_language.definitions.testing import Mode

    return Mode(mock=mock or scenario is not None, scenario=scenario)


def print_json(value: object) -> None:
    """A JSON value or a view: on one line for a program, and indented for a person."""
    import msgspec

    data = msgspec.json.encode(value)
    if sys.stdout.isatty():
        data = safe_json(msgspec.json.format(data).decode()).encode()
    sys.stdout.buffer.write(data + b"\n")
    sys.stdout.buffer.flush()


def write_file(path: Path, content: bytes, mode: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
    except OSError as error:
        raise InvalidError(f"Cannot write {path}: {error.strerror}.") from None
