"""Hard budgets. A model turn reserves the most that it can cost from every budget around it, or waits."""

from msgspec.structs import replace

from toolfleet_language.definitions.agents import Model
from toolfleet_language.definitions.common import Budget
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Amount, Ledger, Ref

_SHORTEST_REPLY = 64
_MOST_WOKEN = 16


def open_ledger(node: Node, budget: Budget | None) -> None:
    """A retried step keeps what it has spent."""
    if budget is not None and node.draft.read(cells.ledger(node.ref)) is None:
        scheduled = node.draft.spec(node.spec.top).scheduled_at is not None
        ledger = Ledger(budget.tokens, budget.usd, budget.on_spent or ("fail" if scheduled else "wait"))
        node.draft.save(cells.ledger(node.ref), ledger)


def around(node: Node) -> tuple[Ref, ...]:
    """The steps, in any run, whose budgets cover this one."""
    return (*node.spec.budgets, *(above.ref for above in node.upward() if _has_budget(above)))


def _has_budget(node: Node) -> bool:
    if node.is_root:
        return node.workflow.budget is not None
    return node.step.kind == "agent" and node.workflow.agents[node.step.target].budget is not None


def ledgers_around(node: Node) -> dict[Ref, Ledger]:
    refs = around(node)
    node.draft.peek_all(map(cells.ledger, refs))
    return {ref: ledger for ref in refs if (ledger := node.draft.load(cells.ledger(ref), Ledger))}


def cost(model: Model, input_tokens: int, output_tokens: int) -> Amount:
    return Amount(input_tokens + output_tokens, model.cost(input_tokens, output_tokens))


def fits(ledger: Ledger, amount: Amount) -> bool:
    total = _add(_add(ledger.spent, ledger.reserved), amount)
    return (ledger.tokens is None or total.tokens <= ledger.tokens) and (ledger.usd is None or total.usd <= ledger.usd)


def affordable_reply(ledger: Ledger, model: Model, input_tokens: int) -> int:
    """The longest reply that the rest of a budget pays for; 0 if it would be too short to be of use."""
    low, high = 0, model.max_tokens
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(ledger, cost(model, input_tokens, middle)) else (low, middle - 1)
    return low if low >= min(_SHORTEST_REPLY, model.max_tokens) else 0


def reserve(draft: Draft, ledgers: dict[Ref, Ledger], amount: Amount) -> None:
    for ref, ledger in ledgers.items():
        draft.save(
            cells.ledger(ref), replace(ledger, reserved=_add(ledger.reserved, amount), holders=ledger.holders + 1)
        )


def wait_on(node: Node, ref: Ref, ledger: Ledger, amount: Amount) -> None:
    node.draft.save(cells.budget_waiter(ref, ledger.queued), (node.ref, amount))
    node.draft.save(cells.ledger(ref), replace(ledger, queued=ledger.queued + 1))


def settle(node: Node, reserved: Amount, spent: Amount) -> None:
    for ref, ledger in ledgers_around(node).items():
        holders = ledger.holders - 1
        left = _add(ledger.reserved, Amount(-reserved.tokens, -reserved.usd)) if holders else Amount()
        _wake(node.draft, ref, replace(ledger, spent=_add(ledger.spent, spent), reserved=left, holders=holders))


def top_up(draft: Draft, ref: Ref, ledger: Ledger, amount: Amount) -> None:
    tokens = None if ledger.tokens is None else ledger.tokens + amount.tokens
    usd = None if ledger.usd is None else ledger.usd + amount.usd
    _wake(draft, ref, replace(ledger, tokens=tokens, usd=usd), everyone=True)


def _wake(draft: Draft, ref: Ref, ledger: Ledger, *, everyone: bool = False) -> None:
    """With no turn in flight nothing else would wake the waiters, so then all of them look again."""
    everyone, claimed, woken = everyone or not ledger.holders, Amount(), ledger.woken
    numbers = range(woken, ledger.queued if everyone else min(ledger.queued, woken + _MOST_WOKEN))
    for text in draft.peek_all(cells.budget_waiter(ref, number) for number in numbers):
        waiter, amount = decode(text or "", tuple[Ref, Amount])
        if not (everyone or fits(ledger, claimed := _add(claimed, amount))):
            break
        draft.write(cells.budget_waiter(ref, woken), None)
        draft.then(waiter, "reconsider")
        woken += 1
    draft.save(cells.ledger(ref), replace(ledger, woken=woken))


def describe(ledger: Ledger) -> str:
    tokens = [] if ledger.tokens is None else [f"{ledger.spent.tokens:,} of {ledger.tokens:,} tokens"]
    usd = [] if ledger.usd is None else [f"${ledger.spent.usd:.4f} of ${ledger.usd:g}"]
    return " and ".join(tokens + usd)


def _add(one: Amount, other: Amount) -> Amount:
    return Amount(one.tokens + other.tokens, one.usd + other.usd)
