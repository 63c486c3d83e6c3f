"""A handle on one step within a draft."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, TypeVar

from msgspec.structs import replace

from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tasks import Task
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import from_json, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.pinned import Outline
from toolfleet_scheduler.planner.changes import Event
from toolfleet_scheduler.planner.draft import Draft, NotFoundError
from toolfleet_scheduler.records import Blocker, Failure, Ref, RunSpec, Step

T = TypeVar("T")


class LimitError(InvalidError):
    """A stated limit was passed."""


def within_limit(draft: Draft, text: str, what: str) -> str:
    limit = draft.rules.limits.value_bytes
    if len(text) * 4 > limit and (size := len(text.encode())) > limit:
        raise LimitError(
            f"{what} is {size:,} bytes, over the limit of {limit:,} (TOOLFLEET_MAX_VALUE_BYTES). "
            "Put large data in a resource and pass its path."
        )
    return text


def check_depth(draft: Draft, depth: int) -> None:
    if depth > (limit := draft.rules.limits.run_depth):
        raise LimitError(f"Runs and agents have started one another more than {limit} deep (TOOLFLEET_MAX_RUN_DEPTH).")


def fingerprint(*parts: object) -> str:
    return sha256(to_json(parts).encode()).hexdigest()[:32]


def real_name(project: str, profile: str, *parts: object) -> str:
    return fingerprint("real", project, profile, *parts)


class Node:
    __slots__ = ("draft", "ref")

    def __init__(self, draft: Draft, ref: Ref) -> None:
        self.draft = draft
        self.ref = ref

    @property
    def exists(self) -> bool:
        return self.draft.step(self.ref) is not None

    @property
    def step(self) -> Step:
        if step := self.draft.step(self.ref):
            return step
        raise NotFoundError(f'Run "{self.spec.id}" has no step "{self.ref.path}".')

    @property
    def spec(self) -> RunSpec:
        return self.draft.spec(self.ref.run)

    @property
    def outline(self) -> Outline:
        return self.draft.outline(self.ref.run)

    @property
    def workflow(self) -> Workflow:
        return self.outline.workflow

    @property
    def task(self) -> Task | None:
        task_id = self.step.task
        return self.outline.tasks[task_id] if task_id else None

    def task_as(self, kind: type[T]) -> T:
        task = self.task
        assert isinstance(task, kind)
        return task

    def state_as(self, kind: type[T]) -> T:
        state = self.step.state
        assert isinstance(state, kind)
        return state

    @property
    def is_root(self) -> bool:
        return not self.ref.path

    @property
    def parent(self) -> "Node":
        return Node(self.draft, self.ref.parent)

    @property
    def root(self) -> "Node":
        return Node(self.draft, Ref(self.ref.run))

    def child(self, segment: str) -> "Node":
        return Node(self.draft, self.ref.child(segment))

    def upward(self) -> Iterator["Node"]:
        """This step, then each ancestor."""
        node = self
        yield node
        while node.ref.path:
            node = node.parent
            yield node

    @property
    def era(self) -> str:
        """Changes when this step, or one around it, is to be done afresh."""
        step = self.step
        return f"{step.parent_era}{self.ref.path}*{step.redone} " if step.redone else step.parent_era

    @property
    def identity(self) -> str:
        """The same for every attempt and retry of this step, and for nothing else."""
        return fingerprint(self.ref, self.spec.created_at, self.era)

    def shared_name(self, *parts: object) -> str:
        """A name that holds across the runs of a project and profile. A mocked run shares none."""
        spec = self.spec
        if spec.mode.mock:
            return fingerprint("mock", spec.top, self.draft.spec(spec.top).created_at, *parts)
        return real_name(spec.project, spec.profile, *parts)

    @property
    def input(self) -> Json:
        return from_json(self.draft.peek(cells.input(self.ref)) or "null")

    def set_input(self, value: Json) -> None:
        self.draft.write(cells.input(self.ref), within_limit(self.draft, to_json(value), "The input"))

    def update(self, **fields: Any) -> None:
        self.draft.put_step(self.ref, replace(self.step, **fields))

    def update_state(self, **fields: Any) -> None:
        state = self.step.state
        assert state is not None
        self.update(state=replace(state, **fields))

    def wait(self, blocker: Blocker) -> None:
        self.update(status="waiting", blocker=blocker)

    def proceed(self) -> None:
        self.update(status="running", blocker=None)

    def set_timer(self, kind: str, at: float) -> None:
        self.draft.changes.timers[Event(*self.ref, kind)] = at
        if kind not in self.step.timers:
            self.update(timers=(*self.step.timers, kind))

    def clear_timers(self, *kinds: str) -> None:
        """Those of these kinds, or else all."""
        timers = self.step.timers
        if doomed := [kind for kind in timers if kind in kinds or not kinds]:
            self.draft.changes.timers.update((Event(*self.ref, kind), None) for kind in doomed)
            self.update(timers=tuple(kind for kind in timers if kind not in doomed))

    def failure(self, kind: str, message: str) -> Failure:
        """A failure of the nearest task."""
        return Failure(kind, message, self.task_name)

    @property
    def task_name(self) -> str:
        return next((node.step.task for node in self.upward() if node.step.task), "")

    @property
    def is_paused(self) -> bool:
        spec = self.spec
        return any(self.draft.read(cells.paused(run)) for run in (*spec.lineage, spec.id))

    @property
    def depth(self) -> int:
        """How many runs and agents enclose what this step starts."""
        return self.spec.depth + sum(node.step.kind in ("agent", "workflow") for node in self.upward())
