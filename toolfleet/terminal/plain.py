"""A run's progress off a terminal: a few plain lines, each said once."""

import time

from toolfleet.terminal.observer import Picture
from toolfleet.terminal.text import reason_text, reuse_text, say, usage_text
from toolfleet_language.values import format_duration
from toolfleet_scheduler.views import Reason, RunView

_PATIENCE_SECONDS = 3.0
"""How long a reason that usually passes by itself must last before it is worth a line."""
_COUNTS_EVERY_SECONDS = 10.0
_MOST_OF_A_KIND = 3
_AT_ONCE = frozenset({"signal", "timer", "paused", "retry"})


class PlainDisplay:
    interval = 0.5

    def __init__(self) -> None:
        self._said: dict[str, set[str]] = {}
        self._since: dict[tuple[str, str, str], float] = {}
        self._counted_at = time.monotonic()

    def show(self, picture: Picture) -> None:
        family = picture.family()
        for each in family:
            for text in each.progress.values():
                self._once(text, text, text)
            for step in each.steps:
                if step.reused:
                    self._once(
                        f"reuse {step.reused.input_differed}",
                        f"{each.run.id}/{step.path}",
                        f'Step "{step.path}" {reuse_text(step.reused)}.',
                    )
        self._explain(picture.reasons)
        if time.monotonic() - self._counted_at >= _COUNTS_EVERY_SECONDS:
            self._counted_at = time.monotonic()
            self._count(picture)

    def note(self, text: str) -> None:
        say(text)

    def stop(self) -> None:
        pass

    def sum_up(self, run: RunView) -> None:
        took = f"in {format_duration((run.ended_at or run.created_at) - run.created_at)}"
        if run.status == "succeeded":
            say(", ".join(filter(None, (f'Run "{run.id}" succeeded {took}', usage_text(run.usage)))) + ".")
        elif usage := usage_text(run.usage):
            say(f"Used {usage}.")

    def _explain(self, reasons: list[Reason]) -> None:
        now, since = time.monotonic(), self._since
        self._since = {}
        for reason in reasons:
            key = (reason.run, reason.path, reason.kind)
            self._since[key] = since.get(key, now)
            is_due = reason.kind in _AT_ONCE or now - self._since[key] >= _PATIENCE_SECONDS
            if is_due and reason.kind != "working":
                self._once(reason.kind, f"{reason.run}/{reason.path}", reason_text(reason))

    def _count(self, picture: Picture) -> None:
        for step in picture.steps:
            if (progress := step.progress) and step.kind == "collection" and step.ended_at is None:
                failed = f", {progress.failed:,} failed" if progress.failed else ""
                line = f'Step "{step.path}": {progress.done:,} of {progress.total:,} done{failed}.'
                self._once(line, line, line)

    def _once(self, kind: str, subject: str, text: str) -> None:
        """A collection can have a thousand steps with the same news."""
        said = self._said.setdefault(kind, set())
        if subject not in said and len(said) <= _MOST_OF_A_KIND:
            said.add(subject)
            say(text if len(said) <= _MOST_OF_A_KIND else "More steps are like these, and are not listed.")
