"""A decision in the making: reads come from a snapshot, and writes gather in `Changes`."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import Limits
from toolfleet_scheduler import cells
from toolfleet_scheduler.cells import Cell
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.pinned import Outline, Pinned
from toolfleet_scheduler.planner.changes import Changes, Event
from toolfleet_scheduler.records import FOR_PEOPLE, Ref, RunSpec, Step

T = TypeVar("T")


class NotFoundError(InvalidError):
    """There is no such run, step or workflow."""


class ConflictError(InvalidError):
    """The request does not fit the state that the run is in."""


class Snapshot(Protocol):
    """The stored state. Reading a cell twice gives the same answer."""

    def read(self, wanted: Sequence[Cell]) -> list[str | None]: ...

    def inbox(self, ref: Ref) -> list[str]:
        """The segments of some of the children that have ended unheard, oldest first."""

    def open_steps(self, under: Ref) -> list[Ref]:
        """The steps beneath this one that have not ended."""

    def is_served(self, queue: str) -> bool:
        """Whether a live worker takes messages from this queue."""

    def bundle(self, digest: str) -> Pinned: ...


@dataclass(frozen=True)
class Rules:
    limits: Limits = field(default_factory=Limits)
    fleet: bool = True
    """False in local mode."""
    batch: int = 128
    """How many steps one decision starts at once; it plans four times as many events. It bounds a commit's cost."""


class Draft:
    def __init__(self, snapshot: Snapshot, now: float, rules: Rules) -> None:
        self.snapshot = snapshot
        self.now = now
        self.rules = rules
        self.changes = Changes()
        self.agenda: deque[Event] = deque()
        self._specs: dict[str, RunSpec] = {}
        self._stored: dict[Ref, Step | None] = {}
        self._written: dict[Ref, Step] = {}
        self._new_runs: set[str] = set()

    def peek(self, cell: Cell) -> str | None:
        """Read what cannot change, or whose change would not matter."""
        if cell in self.changes.cells:
            return self.changes.cells[cell]
        if cell.table in self._new_runs:
            return None
        return self.snapshot.read((cell,))[0]

    def peek_all(self, wanted: Iterable[Cell]) -> list[str | None]:
        wanted = list(wanted)
        self.snapshot.read([c for c in wanted if c not in self.changes.cells and c.table not in self._new_runs])
        return [self.peek(cell) for cell in wanted]

    def read(self, cell: Cell) -> str | None:
        """Read what must still be so at the commit."""
        text = self.peek(cell)
        if cell not in self.changes.cells and cell.table not in self._new_runs:
            self.changes.expected[cell] = text
        return text

    def load(self, cell: Cell, kind: type[T]) -> T | None:
        text = self.read(cell)
        return None if text is None else decode(text, kind)

    def write(self, cell: Cell, text: str | None) -> None:
        self.changes.cells[cell] = text

    def save(self, cell: Cell, value: object) -> None:
        self.changes.cells[cell] = encode(value)

    def count(self, cell: Cell) -> int:
        """0 at first, and one more each time."""
        number = int(self.read(cell) or 0)
        self.write(cell, str(number + 1))
        return number

    def then(self, ref: Ref, kind: str, detail: str = "") -> None:
        """Plan this next: in this commit, if it has room."""
        self.agenda.append(Event(ref.run, ref.path, kind, detail))

    def defer(self, ref: Ref, kind: str, detail: str = "") -> None:
        """Plan this once this commit stands."""
        self.changes.continuations.append(Event(ref.run, ref.path, kind, detail))

    def announce(self, run: str, kind: str, **fields: object) -> None:
        self.changes.events.append((run, encode({"type": kind, "at": self.now, **fields})))

    def pin(self, bundle: str, change: int) -> None:
        self.changes.pins[bundle] = self.changes.pins.get(bundle, 0) + change

    def find_spec(self, run: str) -> RunSpec | None:
        if run not in self._specs and (text := self.peek(cells.spec(run))):
            self._specs[run] = decode(text, RunSpec)
        return self._specs.get(run)

    def spec(self, run: str) -> RunSpec:
        if spec := self._specs.get(run) or self.find_spec(run):
            return spec
        raise NotFoundError(f'There is no run "{run}". `toolfleet runs` lists them.')

    def outline(self, run: str) -> Outline:
        spec = self.spec(run)
        return self.snapshot.bundle(spec.bundle).outline(spec.workflow)

    def create_run(self, spec: RunSpec) -> None:
        self.changes.expected.setdefault(cells.spec(spec.id), None)
        self._new_runs.add(cells.run_table(spec.id))
        self._specs[spec.id] = spec
        self.save(cells.spec(spec.id), spec)
        self.changes.created.append(spec)
        self.pin(spec.bundle, 1)

    def step(self, ref: Ref) -> Step | None:
        if written := self._written.get(ref):
            return written
        if ref not in self._stored:
            text = self.peek(cells.step(ref))
            self._stored[ref] = None if text is None else decode(text, Step)
        return self._stored[ref]

    def rely_on(self, ref: Ref) -> None:
        """Commit only if this step is still as it was read."""
        if ref not in self._written:
            self.read(cells.step(ref))

    def put_step(self, ref: Ref, step: Step) -> None:
        """A step that was never read is new, and needs no check: its parent is written too."""
        if ref in self._stored:
            self.rely_on(ref)
        self._written[ref] = step

    def has_written(self, ref: Ref) -> bool:
        return ref in self._written

    def finish(self) -> Changes:
        for ref, step in self._written.items():
            self.save(cells.step(ref), step)
            self._index(ref, self._stored.get(ref), step)
        return self.changes

    def _index(self, ref: Ref, old: Step | None, new: Step) -> None:
        changes = self.changes
        changes.busy[ref.run] = changes.busy.get(ref.run, 0) + _is_busy(new) - _is_busy(old)
        if _asks(new) != _asks(old):
            changes.asking[ref] = _asks(new)
        if not ref.path:
            return
        if old is None:
            changes.listed.append(ref)
        if new.has_ended != (old is None or old.has_ended):
            changes.opened[ref] = not new.has_ended
        if old is None or (old.status, old.blocker) != (new.status, new.blocker):
            self.announce(ref.run, "step", path=ref.path, status=new.status)


def _is_busy(step: Step | None) -> bool:
    return step is not None and (step.status == "queued" or (step.blocker is not None and step.blocker.kind == "retry"))


def _asks(step: Step | None) -> bool:
    return step is not None and step.blocker is not None and step.blocker.kind in FOR_PEOPLE
