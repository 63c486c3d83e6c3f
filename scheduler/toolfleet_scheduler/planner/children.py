"""Starting a child step, and what it keeps of an earlier try when its run is retried or forked."""

from msgspec.structs import replace

from toolfleet_language.definitions.tasks import LoopTask, Task
from toolfleet_scheduler import cells
from toolfleet_scheduler.pinned import Outline
from toolfleet_scheduler.planner import idempotency, outputs
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import TAKES_INPUT, UNDO
from toolfleet_scheduler.records import CANCELLED, Fork, Join, Ref, Reuse, Sequence, Step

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
    parent, is_undo = node.parent, node.ref.segment == UNDO
    if era := parent.era:
        step = replace(step, parent_era=era)
    if (parent.step.replay or is_undo) and node.exists:
        step = _resumed(node, step)
    elif parent.step.replay and not is_undo:
        step = _forked(node, step)
        if not step.replay and _was_cut_short(parent.step):
            step = replace(step, standing=CANCELLED)
    if isinstance(state := parent.step.state, Sequence) and state.lap:
        step = replace(step, lap=state.lap)
    node.draft.put_step(node.ref, step)


def _was_cut_short(step: Step) -> bool:
    """Whether what it did not reach the first time is to stay undone."""
    return step.standing is not None or (isinstance(step.state, Join) and step.state.favourite is not None)


def _resumed(node: Node, fresh: Step) -> Step:
    old, draft = node.step, node.draft
    fresh = replace(fresh, replay=True, tries=old.tries, passage=old.passage, redone=old.redone, spend=old.spend)
    output, result = draft.peek_all((cells.output(node.ref), cells.result(node.ref)))
    draft.write(cells.output(node.ref), None)
    if old.undone or old.parent_era != fresh.parent_era or idempotency.is_outdated(draft, old):
        draft.write(cells.result(node.ref), None)
        return replace(fresh, redone=old.redone + old.undone)
    if old.performed and old.kind in KEEPS_RESULT:
        draft.write(cells.result(node.ref), result or output)
    return replace(
        _with_outcome(node, fresh, old),
        state=fresh.state or old.state,
        performed=old.performed,
        acted=old.acted,
        borrowed=old.borrowed,
        child_run=old.child_run,
        reused=old.reused,
        answer=old.answer,
        started_at=old.started_at,
        ended_at=old.ended_at,
    )


def _with_outcome(node: Node, fresh: Step, old: Step) -> Step:
    """An outcome that the workflow went on from is kept, with all the failures beneath it."""
    accepted = node.parent.step.sealed or is_tolerated(node.outline.tasks.get(old.task), old)
    # One that was cancelled while it was being gone through again still has the outcome that it had before.
    if old.sealed and old.status == "cancelled":
        return replace(fresh, sealed=True, standing=old.standing, jump=old.jump)
    if node.ref.segment == UNDO or not (old.status == "succeeded" or (old.error is not None and accepted)):
        return fresh
    return replace(fresh, sealed=True, standing=old.error, jump=old.jump)


def is_tolerated(task: Task | None, step: Step) -> bool:
    """Whether this step has failed, and the workflow goes on after it."""
    has_handler = task is not None and (task.continue_on_error or task.on_error is not None)
    return step.status == "failed" and (has_handler or step.jump is not None)


def _forked(node: Node, fresh: Step) -> Step:
    """Copy from the source of a fork, one step at a time, so that no commit is large."""
    draft, fork = node.draft, node.spec.fork
    if fork is None or not fresh.task or node.parent.era or not _precedes(node, fresh.task, fork):
        return fresh
    source = Ref(fork.source, node.ref.path)
    draft.peek_all((cells.step(source), cells.output(source), cells.result(source)))
    old = draft.step(source)
    if old is None or old.kind != fresh.kind:
        return fresh
    if old.undone or old.parent_era != Node(draft, source.parent).era:
        return replace(fresh, replay=True, redone=1)
    fresh = replace(fresh, replay=True, state=old.state)
    encloses_start = fork.task and any(task.id == fresh.task for task in node.outline.enclosing(fork.task))
    if not encloses_start:
        fresh = _with_outcome(node, fresh, old)
    reused = (old.reused or Reuse(*source)) if old.performed and not encloses_start else None
    if old.kind not in KEEPS_RESULT:
        return replace(fresh, reused=reused)
    if not old.performed or idempotency.is_outdated(draft, replace(old, reused=reused)):
        return replace(fresh, state=None, child_run=old.child_run)
    stored = draft.peek(cells.result(source)) or draft.peek(cells.output(source))
    draft.write(cells.result(node.ref), outputs.expand(draft, source, stored))
    return replace(fresh, performed=True, reused=reused, state=None if old.kind == "agent" else old.state)


def _precedes(node: Node, task_id: str, fork: Fork) -> bool:
    outline = node.outline
    if not fork.task:
        return True
    around_start = list(outline.enclosing(fork.task))
    # A loop's later visits depend on its earlier ones, so a fork into a loop begins at the loop.
    start = next((task.id for task in reversed(around_start) if isinstance(task, LoopTask)), fork.task)
    in_list_of_start = node.parent.is_root or any(task.id == node.parent.step.task for task in around_start)
    if in_list_of_start and ("~" in node.ref.segment or _depends_on(outline, task_id, around_start)):
        return False
    return outline.order[task_id] < outline.order[start]


def _depends_on(outline: Outline, task_id: str, others: list[Task]) -> bool:
    """In a graph, a task may come earlier in the file than what it waits for."""
    needed, unseen = set[str](), [task_id]
    while unseen:
        found = set(outline.tasks[unseen.pop()].depends_on) - needed
        needed |= found
        unseen += found
    return any(task.id in needed for task in others)
