"""Keeps a picture of a run, and of its child runs, for a display to show."""

import time
from dataclasses import dataclass, field

from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.views import Reason, RunEvent, RunView, StepView

_REASONS_EVERY_SECONDS = 1.0
_MOST_CHILD_RUNS = 8
_EVENTS_PER_LOOK = 5000
_MOST_TEXT = 2000


@dataclass
class Speech:
    """The end of what a model has said in one attempt."""

    attempt: int
    text: str = ""
    withdrawn: bool = False


@dataclass
class Picture:
    run: RunView
    steps: list[StepView] = field(default_factory=list)
    """Each after its parent."""
    children: dict[str, "Picture"] = field(default_factory=dict)
    """By run id."""
    speech: dict[str, list[Speech]] = field(default_factory=dict)
    progress: dict[str, str] = field(default_factory=dict)
    """What each step last reported, such as an install."""
    reasons: list[Reason] = field(default_factory=list)
    now: float = 0.0
    last_event: int = 0

    def take(self, event: RunEvent) -> None:
        path, attempt = event.path or "", event.attempt or 0
        self.last_event = event.id
        if event.type == "progress":
            self.progress[path] = event.text or ""
        elif event.type == "text":
            said = self.speech.setdefault(path, [])
            if not said or said[-1].attempt != attempt or said[-1].withdrawn:
                said.append(Speech(attempt))
            said[-1].text = (said[-1].text + (event.text or ""))[-_MOST_TEXT:]
        elif event.type == "withdrawn":
            for each in self.speech.get(path, ()):
                each.withdrawn |= each.attempt == attempt

    def family(self) -> list["Picture"]:
        return [self, *(each for child in self.children.values() for each in child.family())]


class Observer:
    def __init__(self, operations: Operations, *, reads_events: bool = True) -> None:
        self._operations = operations
        self._reads_events = reads_events
        self._picture: Picture | None = None
        self._reasons_at = float("-inf")

    def look(self, run: RunView) -> Picture:
        picture = self._picture = self._picture or Picture(run)
        if run.status in ENDED:
            picture.reasons = []
        elif run.status != picture.run.status or time.monotonic() - self._reasons_at >= _REASONS_EVERY_SECONDS:
            picture.reasons, self._reasons_at = self._operations.why(run.id), time.monotonic()
        self._refresh(picture, run)
        return picture

    def ask_why_again(self) -> None:
        self._reasons_at = float("-inf")

    def _refresh(self, picture: Picture, run: RunView) -> None:
        operations = self._operations
        picture.run, picture.now = run, operations.store.connection.now()
        picture.steps = operations.tree(run.id)
        if self._reads_events:
            for event in operations.events(run.id, picture.last_event, limit=_EVENTS_PER_LOOK):
                picture.take(event)
        parents = sorted((step for step in picture.steps if step.child_run), key=lambda step: step.status in ENDED)
        known, picture.children = picture.children, {}
        for step in parents[:_MOST_CHILD_RUNS]:
            assert step.child_run is not None
            child = known.get(step.child_run)
            if child is None or child.run.status not in ENDED or step.status not in ENDED:
                view = operations.run(step.child_run)
                self._refresh(child := child or Picture(view), view)
            picture.children[step.child_run] = child
