"""Plans events, one at a time, until the agenda is empty or the commit is full."""

from collections.abc import Callable

from toolfleet_language.errors import InvalidError, SchemaError, TemplateError
from toolfleet_language.templates import holds
from toolfleet_language.values import format_duration
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import attempts, chores, endings, gates
from toolfleet_scheduler.planner.behaviour import given_input
from toolfleet_scheduler.planner.changes import FLEET, Changes, Event
from toolfleet_scheduler.planner.children import KEEPS_RESULT
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import LimitError, Node
from toolfleet_scheduler.planner.scope import TAKES_INPUT, task_scope
from toolfleet_scheduler.planner.steps import behaviour_of
from toolfleet_scheduler.records import CANCELLED, Blocker, Failure, Ref

_ERROR_KINDS = {TemplateError: "template", SchemaError: "schema", LimitError: "limit"}


def conclude(draft: Draft) -> Changes:
    """Plan all that follows from what the draft holds."""
    for _ in range(draft.rules.batch * 4):
        if not draft.agenda:
            break
        plan(draft, draft.agenda.popleft())
    draft.changes.continuations.extend(draft.agenda)
    return draft.finish()


def plan(draft: Draft, event: Event) -> None:
    if event.run == FLEET:
        chores.plan(draft, event)
        return
    node = Node(draft, event.ref)
    draft.rely_on(node.ref)
    if not node.exists:
        return
    if event.kind == "drain":
        _drain(node)
    elif not node.step.has_ended:
        if event.kind in node.step.timers:
            node.clear_timers(event.kind)
        if general := _GENERAL.get(event.kind):
            guarded(node, lambda: general(node, event.detail))
        else:
            guarded(node, lambda: behaviour_of(node).handle(node, event.kind, event.detail))


def guarded(node: Node, action: Callable[[], None]) -> None:
    """A fault in the user's definition or data fails the step, never the commit."""
    try:
        action()
    except InvalidError as error:
        kind = next((name for base, name in _ERROR_KINDS.items() if isinstance(error, base)), "invalid")
        where = node.outline.tasks[name].where if (name := node.task_name) else node.workflow.where
        behaviour_of(node).abort(node, node.failure(kind, f"{error} ({where})" if where else str(error)))


def _begin(node: Node, _: str = "") -> None:
    step, task = node.step, node.task
    if step.status != "pending":
        return
    if not node.is_root and _must_stop(node):
        _stop(node)
    elif node.is_paused:
        node.update(blocker=Blocker("paused"))
    elif task is not None and task.when is not None and not holds(task.when, task_scope(node, entering=True)):
        endings.end(node, "skipped")
    else:
        node.update(started_at=step.started_at or node.draft.now)
        _enter(node)


def _restart(node: Node, _: str) -> None:
    node.update(status="pending", blocker=None)
    _begin(node)


def _enter(node: Node) -> None:
    step, task, behaviour = node.step, node.task, behaviour_of(node)
    node.proceed()
    if task is not None and task.with_ is not None and step.kind not in TAKES_INPUT:
        node.set_input(given_input(node))
    if step.kind in KEEPS_RESULT and step.performed and behaviour.result_holds(node):
        endings.succeed(node, node.draft.peek(cells.result(node.ref)) or "null")
    elif step.standing is not None and (step.kind in KEEPS_RESULT or not step.replay):
        endings.fail(node, step.standing)
    else:
        if step.error is not None:
            node.update(error=None)
        if step.standing is None and (seconds := _time_allowed(node)):
            node.set_timer("timeout", node.draft.now + seconds)
        behaviour.begin(node)


def _time_allowed(node: Node) -> float | None:
    if node.is_root:
        return node.workflow.timeout
    task = node.task
    return None if task is None or node.step.kind in endings.SET_PER_CALL else task.timeout


def _time_out(node: Node, _: str) -> None:
    subject = "The run" if node.is_root else f'Task "{node.step.task}"'
    message = f"{subject} passed its timeout of {format_duration(_time_allowed(node) or 0)}."
    behaviour_of(node).time_out(node, node.failure("timeout", message))


def _child_ended(node: Node, segment: str) -> None:
    child = node.child(segment)
    node.draft.rely_on(child.ref)
    step, heard = node.step, child.step
    is_call = heard.kind == "tool" and heard.performed
    node.update(
        open=step.open - 1,
        acted=step.acted or heard.acted or (is_call and heard.reused is None),
        borrowed=step.borrowed or heard.borrowed or (is_call and heard.reused is not None),
    )
    behaviour_of(node).child_ended(node, child)


def _drain(node: Node) -> None:
    segments = node.draft.snapshot.inbox(node.ref)
    node.draft.changes.drained.append((node.ref, segments))
    node.draft.peek_all(cells.step(node.ref.child(segment)) for segment in segments)
    for segment in segments:
        node.draft.then(node.ref, "child_ended", segment)


def _granted(node: Node, _: str) -> None:
    if gates.awaited(node) is not None:
        node.update(held=node.step.held + 1, blocker=None)
        behaviour_of(node).granted(node)


def _sweep(node: Node, _: str) -> None:
    """Runs after the commit that marked the step, so it sees every child that was started before."""
    children = [ref for ref in node.draft.snapshot.open_steps(node.ref) if ref.parent == node.ref]
    node.draft.peek_all(map(cells.step, children))
    for ref in children:
        node.draft.then(ref, "stop")


def _must_stop(node: Node) -> bool:
    above = node.spec.parent if node.is_root else node.ref.parent
    parent = node.draft.step(above) if above else None
    return parent is not None and not node.step.shielded and (parent.stopping is not None or parent.halted)


def _stop(node: Node, _: str = "") -> None:
    # Checked again, because the parent may have ended and been retried since it asked.
    if _must_stop(node):
        behaviour_of(node).abort(node, CANCELLED)


def _resume(node: Node, detail: str) -> None:
    """After a pause, or a change of lane."""
    refs = [node.ref, *node.draft.snapshot.open_steps(node.ref)]
    node.draft.peek_all(map(cells.step, refs))
    for ref in refs:
        node.draft.then(ref, "nudge", detail)


def _nudge(node: Node, detail: str) -> None:
    step = node.step
    if step.blocker is not None and step.blocker.kind == "paused":
        node.update(blocker=None)
        if step.status == "pending":
            _begin(node)
        else:
            behaviour_of(node).handle(node, "admit", "")
    elif step.status == "queued":
        attempts.follow_lane(node)
    elif step.child_run is not None:
        node.draft.then(Ref(step.child_run), "resume", detail)


def _break(node: Node, message: str) -> None:
    behaviour_of(node).abort(node, Failure("internal", message, node.step.task))


_GENERAL: dict[str, Callable[[Node, str], None]] = {
    "begin": _begin,
    "restart": _restart,
    "timeout": _time_out,
    "child_ended": _child_ended,
    "granted": _granted,
    "sweep": _sweep,
    "stop": _stop,
    "resume": _resume,
    "nudge": _nudge,
    "break": _break,
}
