"""What people answer to the steps that wait for them."""

import math
from collections.abc import Iterator
from typing import Literal

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tasks import ApprovalTask
from toolfleet_language.errors import InvalidError, SchemaError
from toolfleet_language.schemas import checked
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import budgets, endings
from toolfleet_scheduler.planner.commands import note, root_of
from toolfleet_scheduler.planner.draft import ConflictError, Draft
from toolfleet_scheduler.planner.engine import guarded
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import UNDO
from toolfleet_scheduler.planner.steps.tool import ToolStep
from toolfleet_scheduler.records import CANCELLED, Amount, Answer, CallState, Ledger, Ref

_TOOL = ToolStep()


def open_nodes(draft: Draft, run: str) -> Iterator[Node]:
    """Every step that has not ended, in this run and its child runs."""
    root = Ref(run)
    refs = [root, *draft.snapshot.open_steps(root)]
    draft.peek_all(map(cells.step, refs))
    for node in (Node(draft, ref) for ref in refs):
        if node.exists and not node.step.has_ended:
            yield node
            if node.step.child_run is not None:
                yield from open_nodes(draft, node.step.child_run)


def step_name(run: str, ref: Ref) -> str:
    """What `--step` takes, for a step of this run or of a child run."""
    return ref.path if ref.run == run else str(ref)


def approve(draft: Draft, run: str, step: str | None, output: Json, by: str) -> None:
    node = _waiting(draft, run, step, ("approval",), "an approval", "approve", by)
    if node.step.kind == "tool":
        if output is not None:
            raise InvalidError("The approval of a tool call takes no output.")
        _TOOL.admit(node)
        return
    schema = node.task_as(ApprovalTask).output_schema
    try:
        answer = checked(schema, {} if output is None and schema is not None else output, fill_defaults=True)
    except SchemaError as error:
        raise SchemaError(f"The answer is invalid: {error}. Give it with --output.") from None
    guarded(node, lambda: endings.succeed_with(node, answer))


def reject(draft: Draft, run: str, step: str | None, reason: str, by: str) -> None:
    node = _waiting(draft, run, step, ("approval", "question"), "an approval", "reject", by)
    endings.fail(node, node.failure("rejected", f"Rejected by {by}" + (f": {reason}" if reason else ".")))


def answer(draft: Draft, run: str, step: str | None, text: str, by: str) -> None:
    node = _waiting(draft, run, step, ("question",), "an answer", "answer", by)
    _succeed(node, {"answer": text})


def _succeed(node: Node, output: Json) -> None:
    result = _TOOL.accept_output(node, output)
    guarded(node, lambda: _TOOL.succeed(node, result))


def resolve(
    draft: Draft, run: str, step: str | None, how: Literal["output", "retry", "fail"], output: Json, by: str
) -> None:
    node = _waiting(draft, run, step, ("doubt", "undo"), "`resolve`", f"resolve --{how}", by)
    if node.step.error is not None:
        _resolve_compensation(node, how, output)
    elif how == "output":
        _succeed(node, output)
    elif how == "retry":
        node.update(failures=0, losses=0)
        _TOOL.again(node, None, 0.0)
    elif node.ref.segment == UNDO:
        endings.end(node, "failed", node.state_as(CallState).doubt)
    else:
        endings.fail(node, node.state_as(CallState).doubt or CANCELLED)


def _resolve_compensation(node: Node, how: str, output: Json) -> None:
    if how == "output":
        node.draft.save(cells.output(node.ref), output)
        endings.end(node, "succeeded")
    elif how == "retry":
        node.update(failures=0, losses=0, replay=True)
        node.draft.then(node.ref, "restart")
    else:
        endings.end(node, "failed", node.step.error)


def top_up(draft: Draft, run: str, step: str | None, amount: Amount, by: str) -> None:
    """Raise the budget that a turn waits on, or else the one that failed the run, or else the run's own."""
    if amount.tokens < 0 or not 0 <= amount.usd < math.inf or not (amount.tokens or amount.usd):
        raise InvalidError("Give a positive amount, with --tokens or --usd.")
    root = root_of(draft, run)
    waiting = {
        Ref.parse(blocker.detail)
        for node in open_nodes(draft, run)
        if (blocker := node.step.blocker) and blocker.kind in ("budget", "reservation")
    }
    failed = draft.peek(cells.spent_budget(root.spec.top)) if root.step.has_ended else None
    candidates = sorted(waiting) or [Ref.parse(failed) if failed else root.ref]
    if step is not None:
        candidates = [ref for ref in candidates if _is_named(run, ref, step)] or [Ref(run, step)]
    if len(candidates) > 1:
        raise _several(run, candidates, "a top-up")
    ledger = draft.load(cells.ledger(candidates[0]), Ledger)
    if ledger is None:
        raise ConflictError(f'Run "{run}" has no budget ' + (f'at "{step}".' if step else "that waits for more."))
    if (amount.tokens and ledger.tokens is None) or (amount.usd and ledger.usd is None):
        unit = "--tokens" if ledger.usd is None else "--usd"
        raise ConflictError(f"This budget stands at {budgets.describe(ledger)}. Use {unit}.")
    budgets.top_up(draft, candidates[0], ledger, amount)
    note(draft, run, "top-up", by, tokens=amount.tokens, usd=amount.usd)


def _waiting(draft: Draft, run: str, step: str | None, kinds: tuple[str, ...], what: str, verb: str, by: str) -> Node:
    root_of(draft, run)
    waiting = [node for node in open_nodes(draft, run) if (b := node.step.blocker) is not None and b.kind in kinds]
    chosen = waiting
    if step is not None:
        exact = [node for node in waiting if _is_named(run, node.ref, step)]
        chosen = exact or [node for node in waiting if step in (node.step.task, node.step.target, node.ref.segment)]
    if not chosen:
        subject = f'Step "{step}" of run "{run}" does not wait' if step else f'No step of run "{run}" waits'
        raise ConflictError(f"{subject} for {what}. `toolfleet why {run}` says what does.")
    if len(chosen) > 1:
        raise _several(run, [node.ref for node in chosen], what)
    node = chosen[0]
    node.update(status="running", blocker=None, answer=Answer(verb, by, draft.now))
    note(draft, node.ref.run, verb, by, path=node.ref.path)
    return node


def _is_named(run: str, ref: Ref, step: str) -> bool:
    return step in (step_name(run, ref), str(ref))


def _several(run: str, refs: list[Ref], what: str) -> ConflictError:
    names = ", ".join(step_name(run, ref) or str(ref) for ref in refs[:20])
    return ConflictError(f"{len(refs)} steps wait for {what}. Choose one with --step: {names}")
