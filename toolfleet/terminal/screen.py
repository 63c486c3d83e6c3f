"""Consoles that read no markup, and tables."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from toolfleet.terminal.text import safe, say

_STATUS_STYLES = {
    "succeeded": "green",
    "failed": "red",
    "running": "cyan",
    "in_doubt": "magenta",
    **dict.fromkeys(("waiting", "paused"), "yellow"),
}
_UNBOUNDED = 100_000


def console(*, stderr: bool = False) -> Console:
    """Off a terminal no line is wrapped or cut, so that `grep` finds it whole."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNBOUNDED
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def status_style(status: str) -> str:
    return _STATUS_STYLES.get(status, "dim")


def status_text(status: str) -> Text:
    return Text(status, status_style(status))


def one_line(text: str) -> str:
    return safe(" ".join(text.split()))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str | Text]], if_empty: str) -> None:
    """The first column holds ids, which people copy, so it is the last to be wrapped."""
    if not rows:
        say(if_empty)
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for number, heading in enumerate(headings):
        table.add_column(heading, overflow="fold", no_wrap=number == 0)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(one_line(cell)) for cell in row))
    screen = console()
    with screen.capture() as drawn:
        screen.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))
