"""The names that a step's templates see. Each is read from the store only if a template uses it."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial

from toolfleet_language.definitions.common import Json, Template
from toolfleet_language.definitions.tasks import CollectionTask, LoopTask, Task
from toolfleet_language.environment import Environment
from toolfleet_language.values import from_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Failure, Join, Loop, Sequence, Undoing

UNDO = "~undo"
"""The segment of a compensation, under the step that it undoes."""
TAKES_INPUT = frozenset({"tool", "agent", "workflow"})
"""The kinds of step whose `with` is for the callee alone."""

Makers = dict[str, Callable[[], object]]


class Lazy(Mapping[str, object]):
    def __init__(self, makers: Makers) -> None:
        self._makers = makers
        self._made: dict[str, object] = {}

    def __getitem__(self, name: str) -> object:
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


def visit_segment(task_id: str, visit: int) -> str:
    return task_id if visit == 1 else f"{task_id}~{visit}"


def _visit_number(segment: str) -> int:
    return int(segment.partition("~")[2] or 1)


def error_value(failure: Failure | None) -> Json:
    return failure and {"kind": failure.kind, "message": failure.message, "task": failure.task}


def task_scope(node: Node, *, entering: bool = False, **extra: Callable[[], object]) -> Lazy:
    """`entering` is for `if` and `with`, which come before the task's own `with` has become its `input`."""
    makers = _everywhere(node)
    makers["tasks"] = lambda: _Tasks(node)
    makers["input"] = lambda: _input(node.parent if entering else node)
    below: Node | None = None
    for ancestor in node.upward():
        for name, maker in _names_from(ancestor, below).items():
            makers.setdefault(name, maker)
        below = ancestor
    makers.update(extra)
    # A scope that referred to itself would keep large values alive until the next collection.
    return Lazy({**makers, "env": lambda: Environment([(_task_env(node), Lazy(makers)), workflow_layer(node)])})


def prompt_scope(agent: Node) -> Lazy:
    return task_scope(agent, input=lambda: agent.input)


def call_scope(node: Node, declared: dict[str, Template], input: Json) -> Lazy:
    """For a tool's own keys, where `input` is the call's."""
    makers = _everywhere(node)
    makers["input"] = lambda: input
    return Lazy(
        {**makers, "env": lambda: Environment([task_layer(node), (declared, Lazy(makers)), workflow_layer(node)])}
    )


def task_layer(node: Node) -> tuple[dict[str, Template], Mapping[str, object]]:
    declared = _task_env(node)
    return declared, task_scope(node) if declared else {}


def workflow_layer(node: Node) -> tuple[dict[str, Template], Mapping[str, object]]:
    return node.workflow.env, Lazy({**_everywhere(node), "input": lambda: node.root.input})


def nearest_task(node: Node) -> Task | None:
    return node.outline.tasks.get(node.task_name)


def _task_env(node: Node) -> dict[str, Template]:
    task = nearest_task(node)
    return task.env if task else {}


def _everywhere(node: Node) -> Makers:
    return {
        "workflow": lambda: Lazy({"id": lambda: node.spec.workflow, "input": lambda: node.root.input}),
        "run": partial(_run, node),
    }


def _run(node: Node) -> Json:
    step, spec = node.step, node.spec
    if spec.fork and step.replay and step.reused and step.kind != "tool":
        # A fork works out again what it keeps, and must come to the same.
        spec = node.draft.find_spec(step.reused.run) or spec
    started_at = datetime.fromtimestamp(spec.created_at, UTC).isoformat(timespec="seconds")
    return {"id": spec.id, "started_at": started_at, "scheduled_at": spec.scheduled_at}


def _input(node: Node) -> Json:
    for ancestor in node.upward():
        task = ancestor.task
        if task is not None and task.with_ is not None and ancestor.step.kind not in TAKES_INPUT:
            return ancestor.input
    return node.root.input


def _names_from(ancestor: Node, below: Node | None) -> Makers:
    """What an ancestor adds for the steps under its child `below`."""
    state = ancestor.step.state
    if below is not None and below.ref.segment == UNDO:
        failure = ancestor.root.state_as(Undoing).failure
        return {"output": lambda: _undone_output(ancestor), "error": partial(error_value, failure)}
    if isinstance(state, Sequence) and state.error:
        return {"error": partial(error_value, state.error)}
    if isinstance(state, Loop):
        index = state.index if below is None else _visit_number(below.ref.segment) - 1
        return {"index": lambda: index}
    if below is not None and isinstance(state, Join) and isinstance(task := ancestor.task, CollectionTask):
        index = int(below.ref.segment)
        return {task.item_var: partial(_item, ancestor, state, index), task.index_var: lambda: index}
    return {}


def _undone_output(node: Node) -> Json:
    output, result = node.draft.peek_all((cells.output(node.ref), cells.result(node.ref)))
    return from_json(outputs.expand(node.draft, node.ref, output or result))


def _item(collection: Node, join: Join, index: int) -> Json:
    number, offset = divmod(index, join.chunk)
    return from_json(collection.draft.peek(cells.items(collection.ref, number)) or "[]")[offset]


class _Tasks(Mapping[str, object]):
    def __init__(self, node: Node) -> None:
        self._node = node

    def __getitem__(self, task_id: str) -> object:
        route = list(self._node.outline.enclosing(task_id))
        found = self._find(self._node.root, route)
        if found is None:
            raise KeyError(task_id)
        return found

    def __iter__(self) -> Iterator[str]:
        return (task_id for task_id in self._node.outline.tasks if task_id in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _find(self, parent: Node, route: list[Task]) -> Mapping[str, object] | None:
        """The latest ended visit of `route[0]`, which lies under `route[-1]`, a child of `parent`."""
        found: Mapping[str, object] | None
        for segment in self._segments(parent, route[-1]):
            child = parent.child(segment)
            if len(route) == 1:
                child.draft.peek_all((cells.step(child.ref), cells.output(child.ref)))
            if not child.exists:
                continue
            if len(route) == 1:
                found = _describe(child) if child.step.has_ended else None
            else:
                found = None if child.step.status == "skipped" else self._find(child, route[:-1])
                found = _NOT_RUN if found is None and child.step.has_ended else found
            if found is not None:
                return found
        return None

    def _segments(self, parent: Node, task: Task) -> Iterator[str]:
        """The visits of a child, latest first. For a compensation, the latest are those that its step saw."""
        own = next((node for node in self._node.upward() if not node.is_root and node.ref.parent == parent.ref), None)
        own = None if own and own.ref.segment == UNDO else own
        state, around = parent.step.state, parent.task
        state = state.sequence if isinstance(state, Undoing) else state
        if around is not None and around.compensate is task:
            yield UNDO
        elif isinstance(around, CollectionTask):
            yield from [own.ref.segment] if own else []
        elif isinstance(state, Sequence):
            if parent.outline.positions[task.id] <= state.reached:
                segments = [visit_segment(task.id, n) for n in range(state.visits.get(task.id, 1), 0, -1)]
                if own and own.step.lap < state.lap:
                    segments.sort(key=lambda name: parent.child(name).step.lap > own.step.lap)
                yield from segments
        elif isinstance(state, Loop):
            visits = _visit_number(own.ref.segment) if own else state.index + 1
            yield from (visit_segment(task.id, n) for n in range(visits, 0, -1))
        elif not isinstance(around, LoopTask):
            yield task.id


_NOT_RUN: Mapping[str, object] = {"output": None, "status": "skipped", "error": None, "errors": []}


def _describe(node: Node) -> Lazy:
    step = node.step
    return Lazy(
        {
            "output": lambda: outputs.value_of(node.draft, node.ref),
            "status": lambda: step.status,
            "error": lambda: error_value(step.error),
            "errors": lambda: _child_errors(node),
        }
    )


def _child_errors(node: Node) -> Json:
    state = node.step.state
    count = state.failed if isinstance(state, Join) else 0
    texts = node.draft.peek_all(cells.child_error(node.ref, number) for number in range(count))
    return [from_json(text) for text in texts if text]
