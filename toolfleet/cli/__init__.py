"""The `toolfleet` command. Its modules import what a command needs inside that command, so that it starts quickly."""

import sys

import typer

from toolfleet.cli import processes, serving, testing
from toolfleet_language.errors import InvalidError, UnavailableError

app = typer.Typer(help="A durable worker fleet for AI agents and their tools.", no_args_is_help=True)
for group in (testing, processes, serving):
    app.add_typer(group.app)


def main() -> None:
    try:
        app()
    except (InvalidError, UnavailableError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidError) else 4)
