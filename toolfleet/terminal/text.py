"""Plain words for the terminal. It imports no rich, so that commands which print little start quickly."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolfleet_scheduler.views import ErrorView, Reason, ReuseView, RunView, Usage

_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f"
_REORDERING = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_UNSEEN = "\xad\u200b\u2060-\u2064\ufeff\U000e0001-\U000e007f"
"""Not the joiners, which ordinary words and emoji need."""
_ACTIVE = re.compile(f"[{_CONTROLS}{_REORDERING}{_UNSEEN}]")


def safe(text: str) -> str:
    """Text that a terminal shows and does not obey. Print it plainly, or on a console of `terminal.screen`."""
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def safe_json(text: str) -> str:
    """The same JSON value, with what `safe` would change written as escapes."""
    return _ACTIVE.sub(lambda found: json.dumps(found[0])[1:-1], text)


def show(text: str) -> None:
    """A result, on standard output."""
    print(safe(text), flush=True)


def say(text: str) -> None:
    """Progress and errors, on standard error."""
    print(safe(text), file=sys.stderr, flush=True)


def command(*words: str) -> str:
    return shlex.join(("toolfleet", *words))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def indented(text: str, width: int = 2) -> str:
    return "\n".join(" " * width + line for line in text.rstrip().split("\n"))


def local_time(instant: float) -> str:
    return f"{datetime.fromtimestamp(instant):%Y-%m-%d %H:%M:%S}"


def usage_text(usage: "Usage | None") -> str:
    if usage is None or not (usage.input_tokens or usage.output_tokens):
        return ""
    tokens = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out tokens"
    return f"{tokens}, ${usage.usd:,.4f}" if usage.usd else tokens


def reuse_text(reuse: "ReuseView") -> str:
    differed = ", whose input differed" if reuse.input_differed else ""
    return f'reused the result of run "{reuse.run}"{differed}'


def reason_text(reason: "Reason") -> str:
    return f"{reason.message}\n  {reason.command}" if reason.command else reason.message


def error_text(error: "ErrorView") -> str:
    return "\n".join(filter(None, (error.message, error.traceback.rstrip())))


def failure_text(run: "RunView") -> str:
    """Of a run that failed or was cancelled."""
    return "\n".join(_failure_lines(run))


def _failure_lines(run: "RunView") -> Iterator[str]:
    place = f' at task "{run.error.task}"' if run.error and run.error.task else ""
    yield f'Run "{run.id}" {"was cancelled" if run.status == "cancelled" else "failed"}{place}:'
    if run.error:
        yield indented(error_text(run.error))
