"""A run as a tree of steps, one line each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text

from toolfleet.terminal.observer import Picture, Speech
from toolfleet.terminal.screen import one_line, status_style
from toolfleet.terminal.text import reuse_text, usage_text
from toolfleet_language.values import format_duration
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.views import Progress, StepView

_MARKS = {"succeeded": "✓", "failed": "✗", "cancelled": "⊘", "skipped": "-", "in_doubt": "?", "paused": "‖"}
_WAITS = {
    "approval": "waits for approval",
    "question": "waits for an answer",
    "budget": "waits for a top-up",
    "doubt": "in doubt",
    "undo": "waits for resolve",
    "retry": "waits to try again",
    "timer": "waits",
    "paused": "paused",
    "rate": "waits for its rate limit",
    "key": "waits for its key",
    "reservation": "waits for its budget",
}
_BAR_WIDTH = 20
_MOST_ITEMS = 5
_MOST_LOOP_VISITS = 3


@dataclass(frozen=True)
class Line:
    text: Text
    is_settled: bool
    """It has nothing new to say, so it is the first to go when there is no room."""


class Tree:
    def __init__(self, picture: Picture, width: int, spinner: str = "•") -> None:
        self._picture, self._width, self._spinner = picture, width, spinner
        self._children: defaultdict[str, list[StepView]] = defaultdict(list)
        for step in picture.steps:
            self._children[step.path.rpartition("/")[0]].append(step)

    def lines(self) -> list[Line]:
        run = self._picture.run
        heading = Text.assemble(self._mark(run.status), " ", (one_line(run.workflow), "bold"))
        _append(heading, run.id, "dim")
        _append(heading, run.status, status_style(run.status))
        _append(heading, self._took(run.created_at, run.ended_at), "dim")
        _append(heading, "mocked" * run.mock, "yellow")
        _append(heading, usage_text(run.usage), "dim")
        return [Line(heading, False), *self._branches(self._children[""], "")]

    def _branches(self, steps: list[StepView], prefix: str) -> Iterator[Line]:
        for step in steps:
            is_last = step is steps[-1]
            line = Text.assemble((prefix + ("└─ " if is_last else "├─ "), "dim"), self._label(step))
            yield Line(line, step.status in ("succeeded", "skipped", "pending"))
            inner = prefix + ("   " if is_last else "│  ")
            yield from self._notes(step, inner)
            yield from self._branches(self._shown_children(step), inner)
            if child := self._picture.children.get(step.child_run or ""):
                tree = Tree(child, self._width, self._spinner)
                yield from tree._branches(tree._children[""], inner)

    def _shown_children(self, step: StepView) -> list[StepView]:
        children = self._children[step.path]
        if step.kind == "loop":
            return children[-_MOST_LOOP_VISITS:]
        if step.kind != "collection" or step.progress is None or step.progress.total <= _MOST_ITEMS:
            return children
        # The bar speaks for the items that went well.
        telling = [each for each in children if each.status not in ("succeeded", "skipped") or each.compensated]
        ranked = sorted(telling, key=lambda each: (each.status == "cancelled", each.status == "queued"))
        return [each for each in telling if each in ranked[:_MOST_ITEMS]]

    def _label(self, step: StepView) -> Text:
        name = _name(step)
        label = Text.assemble(self._mark(step.status), " ", (one_line(name), "dim" * (step.status == "skipped")))
        if step.progress and step.kind == "collection":
            label.append("  ").append_text(_bar(step.progress))
        else:
            _append(label, _kind(step, name), "dim")
        _append(label, _state(step), status_style(step.status))
        if step.attempts > 1:
            _append(label, f"attempt {step.attempts}", "yellow")
        if step.started_at and step.status not in ("skipped", "pending"):
            _append(label, self._took(step.started_at, step.ended_at), "dim")
        _append(label, usage_text(step.usage) if step.kind == "agent" else "", "dim")
        _append(label, "compensated" * step.compensated, "yellow")
        return label

    def _notes(self, step: StepView, prefix: str) -> Iterator[Line]:
        is_settled, notes = step.status == "succeeded", []
        if step.reused:
            notes.append(Text(one_line(reuse_text(step.reused)), "yellow" if step.reused.input_differed else "blue"))
        if step.status not in ENDED and (progress := self._picture.progress.get(step.path)):
            notes.append(Text(one_line(progress), "blue"))
        room = self._width - len(prefix) - 2
        notes += [_speech(each, room) for each in self._picture.speech.get(step.path, ())[-2:]]
        is_cause = not self._children[step.path] and not step.child_run
        if step.error and is_cause and step.status != "cancelled" and not is_settled:
            notes.append(Text(one_line(step.error.message), "red"))
        for note in notes:
            yield Line(Text.assemble((prefix, "dim"), "  ", note), is_settled)

    def _mark(self, status: str) -> Text:
        return Text(self._spinner if status == "running" else _MARKS.get(status, "○"), status_style(status))

    def _took(self, began: float, ended: float | None) -> str:
        seconds = max(0.0, (ended or self._picture.now) - began)
        return format_duration(seconds if ended else int(seconds)) if seconds >= (0.001 if ended else 1) else ""


def _append(line: Text, words: str, style: str) -> None:
    if words:
        line.append("  ").append(one_line(words), style)


def _name(step: StepView) -> str:
    segment = step.path.rpartition("/")[2]
    if segment == "~undo":
        return "compensate"
    if segment.isdigit():
        return f"[{segment}]"
    # An agent's calls belong to no task, and their tool says more than their place does.
    return step.target if step.kind in ("tool", "agent", "workflow") and segment.startswith("call") else segment


def _kind(step: StepView, name: str) -> str:
    if step.kind == "turn":
        return step.target
    return step.kind if step.target in ("", name) else f"{step.kind} {step.target}"


def _state(step: StepView) -> str:
    if step.waits_for:
        return _WAITS.get(step.waits_for, f"waits for a {step.waits_for}")
    return step.status if step.status in ("queued", "skipped", "cancelled") else ""


def _bar(progress: Progress) -> Text:
    filled = _BAR_WIDTH * progress.done // progress.total if progress.total else _BAR_WIDTH
    bar = Text.assemble(("━" * filled, "green"), ("─" * (_BAR_WIDTH - filled), "dim"))
    bar.append(f" {progress.done:,}/{progress.total:,}")
    _append(bar, f"{progress.failed:,} failed" if progress.failed else "", "red")
    return bar


def _speech(speech: Speech, room: int) -> Text:
    """Its last words, which are the ones that change."""
    line = Text("withdrawn: ", "yellow") if speech.withdrawn else Text()
    words, room = one_line(speech.text), max(10, room - len(line))
    words = words if len(words) <= room else f"…{words[1 - room :]}"
    return line.append(words, "dim strike" if speech.withdrawn else "italic")
