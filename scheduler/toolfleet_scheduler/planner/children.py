"""Starting a child step, and what it keeps of an earlier try when its run is retried or forked."""

from msgspec.structs import replace

from toolfleet_language.definitions.tasks import LoopTask, Task
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import TAKES_INPUT
from toolfleet_scheduler.records import Fork, Ref, Reuse, Step

KEEPS_RESULT = frozenset({"tool", "agent", "turn", "listing", "workflow", "wait", "signal", "approval"})
"""The kinds of step that are never done twice. The others are worked out again from their children."""


def start_task(parent: Node, task: Task, segment: str | None = None) -> Node:
    return start_step(parent, segment or task.id, step_for(task))


def start_step(parent: Node, segment: str, step: Step) -> Node:
    child = parent.child(segment)
    create(child, step)
    parent.update(open=parent.step.open + 1)
    child.draft.then(child.ref, "begin")
    return child


def skip_task(parent: Node, task: Task, segment: str) -> None:
    """Record a task as passed over, with no word to its parent."""
    child = parent.child(segment)
    create(child, step_for(task))
    child.update(status="skipped", ended_at=child.draft.now, error=None)


def step_for(task: Task) -> Step:
    kind = str(task.__struct_config__.tag)
    return Step(kind=kind, task=task.id, target=getattr(task, kind) if kind in TAKES_INPUT else "")


def create(node: Node, step: Step) -> None:
    parent = node.parent
    if era := parent.era:
        step = replace(step, parent_era=era)
    if parent.step.replay:
        step = _resumed(node, step) if node.exists else _forked(node, step)
    node.draft.put_step(node.ref, step)


def _resumed(node: Node, fresh: Step) -> Step:
    old, draft = node.step, node.draft
    fresh = replace(fresh, replay=True, tries=old.tries, passage=old.passage, redone=old.redone, spend=old.spend)
    output, result = draft.peek_all((cells.output(node.ref), cells.result(node.ref)))
    draft.write(cells.output(node.ref), None)
    if old.undone or old.parent_era != fresh.parent_era:
        draft.write(cells.result(node.ref), None)
        return replace(fresh, redone=old.redone + old.undone)
    if old.performed and old.kind in KEEPS_RESULT:
        draft.write(cells.result(node.ref), result or output)
    sealed = _is_sealed(node, old)
    return replace(
        fresh,
        state=fresh.state or old.state,
        performed=old.performed,
        sealed=sealed,
        error=old.error,
        jump=old.jump if sealed else None,
        child_run=old.child_run,
        reused=old.reused,
        answer=old.answer,
        started_at=old.started_at,
        ended_at=old.ended_at if sealed else 0.0,
    )


def _is_sealed(node: Node, old: Step) -> bool:
    if old.status == "succeeded" or (old.error is not None and node.parent.step.sealed):
        return True
    return old.status == "failed" and is_tolerated(node.outline.tasks.get(old.task), old)


def is_tolerated(task: Task | None, step: Step) -> bool:
    """Whether the workflow goes on after this failed step."""
    return step.jump is not None or (task is not None and (task.continue_on_error or task.on_error is not None))


def _forked(node: Node, fresh: Step) -> Step:
    """Copy from the source of a fork, one step at a time, so that no commit is large."""
    draft, fork = node.draft, node.spec.fork
    if fork is None or not fresh.task or node.parent.era or not _precedes(node, fresh.task, fork):
        return fresh
    source = Ref(fork.source, node.ref.path)
    draft.peek_all((cells.step(source), cells.output(source), cells.result(source)))
    old = draft.step(source)
    if old is None or old.undone or old.kind != fresh.kind or old.parent_era != Node(draft, source.parent).era:
        return fresh
    encloses_start = any(task.id == fresh.task for task in node.outline.enclosing(fork.task))
    sealed = not encloses_start and _is_sealed(node, old)
    fresh = replace(fresh, replay=True, sealed=sealed, error=old.error, jump=old.jump if sealed else None)
    if old.kind not in KEEPS_RESULT:
        reused = Reuse(*source) if old.performed and not encloses_start else None
        return replace(fresh, state=old.state, reused=reused)
    if not old.performed:
        return fresh
    stored = draft.peek(cells.result(source)) or draft.peek(cells.output(source))
    draft.write(cells.result(node.ref), outputs.expand(draft, source, stored))
    return replace(fresh, performed=True, reused=old.reused or Reuse(*source))


def _precedes(node: Node, task_id: str, fork: Fork) -> bool:
    outline = node.outline
    around_start = list(outline.enclosing(fork.task))
    # A loop's later visits depend on its earlier ones, so a fork into a loop begins at the loop.
    start = next((task.id for task in reversed(around_start) if isinstance(task, LoopTask)), fork.task)
    in_list_of_start = node.parent.is_root or any(task.id == node.parent.step.task for task in around_start)
    return outline.order[task_id] < outline.order[start] and not (in_list_of_start and "~" in node.ref.segment)
