"""What the planner decides: a value that the store applies whole, or not at all."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toolfleet_scheduler.cells import Cell
from toolfleet_scheduler.records import Claim, Gate, Ref, RunSpec

FLEET = ""
"""The run of an event that belongs to no run."""


class Event(NamedTuple):
    """Something to plan. Stored, it is a timer or a continuation, and is planned exactly once."""

    run: str
    path: str
    kind: str
    detail: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(self.run, self.path)


class Message(NamedTuple):
    """A Celery message that wakes a worker for a step."""

    ref: Ref
    queue: str
    task: Literal["toolfleet.tool", "toolfleet.agent"]
    label: str


@dataclass(slots=True)
class Changes:
    expected: dict[Cell, str | None] = field(default_factory=dict)
    """What the decision rests on. If any of it has changed, nothing is applied."""
    fired: list[Event] = field(default_factory=list)
    """Timers that must still be due, and are used up."""
    continued: list[Event] = field(default_factory=list)
    """Continuations that must still be there, and are used up."""

    cells: dict[Cell, str | None] = field(default_factory=dict)
    appends: list[tuple[Cell, str]] = field(default_factory=list)
    increments: list[tuple[Cell, float]] = field(default_factory=list)
    timers: dict[Event, float | None] = field(default_factory=dict)
    continuations: list[Event] = field(default_factory=list)
    notices: list[Ref] = field(default_factory=list)
    """Ended steps, for the inboxes of their parents."""
    drained: list[tuple[Ref, list[str]]] = field(default_factory=list)
    """What must still be at the head of these inboxes, and is taken out."""
    gates: list[tuple[Literal["acquire", "release"], Gate, Event]] = field(default_factory=list)
    """In order. The event becomes a continuation when the gate lets it through."""

    messages: dict[Ref, Message] = field(default_factory=dict)
    withdrawn: list[tuple[Ref, str]] = field(default_factory=list)
    """Steps that no longer wait in that queue."""
    released: list[Ref] = field(default_factory=list)
    """Steps whose lease is over."""
    kills: list[Claim] = field(default_factory=list)

    created: list[RunSpec] = field(default_factory=list)
    deleted: list[RunSpec] = field(default_factory=list)
    pins: dict[str, int] = field(default_factory=dict)
    """Changes in the number of runs and deployments that use each bundle."""
    busy: dict[str, int] = field(default_factory=dict)
    """For each run that is touched, the change in how many of its steps are at work."""
    listed: list[Ref] = field(default_factory=list)
    opened: dict[Ref, bool] = field(default_factory=dict)
    asking: dict[Ref, bool] = field(default_factory=dict)
    events: list[tuple[str, str]] = field(default_factory=list)
    """A run, and JSON for those who watch it."""
