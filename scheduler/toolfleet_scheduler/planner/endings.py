"""How any step ends: its outputs, its retry, and the word to its parent."""

from random import Random

from msgspec.structs import replace

from toolfleet_language.definitions.common import Json, Retry
from toolfleet_language.templates import render
from toolfleet_language.values import from_json, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import gates, outputs
from toolfleet_scheduler.planner.node import Node, within_limit
from toolfleet_scheduler.planner.scope import UNDO, task_scope
from toolfleet_scheduler.records import CANCELLED, Blocker, Failure, StepStatus

SET_PER_CALL = frozenset({"tool", "agent"})
"""The kinds of step whose task's `retry` and `timeout` hold for each call or turn, not for the whole."""


def succeed_with(node: Node, value: Json) -> None:
    succeed(node, within_limit(node.draft, to_json(value), "The output"))


def succeed(node: Node, result: str) -> None:
    """`result` is in the stored form of `outputs`."""
    draft, task, step = node.draft, node.task, node.step
    if step.standing is not None:
        fail(node, step.standing)
        return
    if not step.performed:
        node.update(performed=True)
        is_anothers = step.reused is not None or (step.borrowed and not step.acted)
        if task is not None and task.compensate is not None and not is_anothers:
            draft.changes.appends.append((cells.undo_log(node.ref.run), node.ref.path))
    output = result
    if task is not None and task.outputs is not None and step.kind != "aggregate":
        # Kept first, so that a fault in `outputs` cannot lose the result of an effect.
        draft.write(cells.result(node.ref), result)
        value = from_json(outputs.expand(draft, node.ref, result))
        signal = {"signal": lambda: {"payload": value}} if step.kind == "wait" else {}
        scope = task_scope(node, entering=False, output=lambda: value, **signal)
        output = within_limit(draft, to_json(render(task.outputs, scope)), "The output")
    elif step.replay:
        draft.write(cells.result(node.ref), None)
    draft.write(cells.output(node.ref), output)
    end(node, "succeeded")


def fail(node: Node, failure: Failure) -> None:
    """End a step that has no open child, unless it is to be tried again."""
    step, task = node.step, node.task
    if step.stopping is not None and step.stopping.kind == "cancelled":
        end(node, "cancelled", replace(step.stopping, task=node.task_name))
        return
    if step.standing is not None:
        end(node, "cancelled" if step.standing.message == CANCELLED.message else "failed", step.standing)
        return
    failure = step.stopping or failure
    retry = task.retry if task is not None and step.kind not in SET_PER_CALL and not step.sealed else None
    if retry is not None and step.failures + 1 < retry.attempts:
        _put_down(node)
        node.update(error=failure, failures=step.failures + 1, stopping=None, replay=True)
        wait_to_retry(node, "restart", backoff(node, retry), failure)
    elif node.ref.segment == UNDO and not (task and task.continue_on_error):
        _put_down(node)
        node.update(status="in_doubt", error=failure, stopping=None, blocker=Blocker("undo", failure.message))
    else:
        end(node, "failed", failure)


def backoff(node: Node, retry: Retry) -> float:
    failures = node.step.failures
    growth = {"exponential": 2.0 ** min(failures - 1, 64), "linear": failures, "fixed": 1}[retry.backoff]
    longest = max(retry.max_interval, retry.interval)
    jitter = Random(f"{node.ref}{failures}").uniform(1.0, 1.25)
    return min(retry.interval * growth * jitter, longest)


def wait_to_retry(node: Node, timer: str, delay: float, failure: Failure | None) -> None:
    due = node.draft.now + delay
    node.wait(Blocker("retry", failure.message if failure else "", due))
    node.set_timer(timer, due)


def end(node: Node, status: StepStatus, error: Failure | None = None) -> None:
    draft = node.draft
    _put_down(node)
    step = node.step
    ended_at = step.ended_at if step.sealed and step.ended_at else draft.now
    node.update(status=status, error=error, ended_at=ended_at, blocker=None, stopping=None)
    if node.is_root:
        return
    parent = node.parent
    if node.ref.segment == UNDO:
        draft.then(node.root.ref, "undone", parent.ref.path)
    elif parent.step.open > 1 and not draft.has_written(parent.ref):
        # Siblings that end at once would all rewrite their parent, and all but one would have to plan again.
        draft.changes.notices.append(node.ref)
    else:
        draft.then(parent.ref, "child_ended", node.ref.segment)


def _put_down(node: Node) -> None:
    node.clear_timers()
    gates.leave_all(node)
    if node.step.halted:
        node.update(halted=False)
