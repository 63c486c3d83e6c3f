"""The `toolfleet` command. Its modules import what a command needs inside that command, so that it starts quickly."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from toolfleet.cli import (
    answering,
    health,
    inspecting,
    planning,
    processes,
    projects,
    running,
    serving,
    steering,
    testing,
    tokens,
)
from toolfleet.cli.common import INVALID, UNAVAILABLE
from toolfleet.terminal.text import say
from toolfleet_language.errors import InvalidError, UnavailableError

_LONG_LIVED = ("worker", "scheduler", "serve", "flower", "proxy", "dev", "mcp")
_OBJECTS_PER_COLLECTION = 50_000

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    running,
    projects,
    testing,
    planning,
    inspecting,
    steering,
    answering,
    processes,
    health,
    serving,
    tokens,
):
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"toolfleet {version('toolfleet')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A durable worker fleet for AI agents and their tools."""
    if context.invoked_subcommand not in _LONG_LIVED:
        # It is mostly imports, which the collector would go through again and again, and once more at exit.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)


def _check_arguments() -> None:
    for argument in sys.argv[1:]:
        try:
            argument.encode()
        except UnicodeEncodeError:
            raise InvalidError(f"The argument {argument!r} is not UTF-8 text.") from None


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # Not every locale can write every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    try:
        _check_arguments()
        app(prog_name="toolfleet")
    except (InvalidError, UnavailableError) as error:
        say(str(error))
        sys.exit(INVALID if isinstance(error, InvalidError) else UNAVAILABLE)
    except OSError as error:
        say(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        sys.exit(INVALID)
