"""One model call."""

from msgspec.structs import replace

from toolfleet_language.definitions.agents import Model
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.conversation import Reply, Spend
from toolfleet_scheduler.planner import budgets
from toolfleet_scheduler.planner.attempts import Attempted, apply_policy
from toolfleet_scheduler.planner.callees import agent_of
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Amount, Blocker, Ledger, Outcome, Ref, TurnState


def model_of(node: Node) -> Model:
    return agent_of(node.parent).models[node.state_as(TurnState).model]


class TurnStep(Attempted):
    def begin(self, node: Node) -> None:
        apply_policy(node, agent_of(node.parent).policy, sandboxed=False, setter=node.parent)
        self.admit(node)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        blocker = node.step.blocker
        if kind != "reconsider":
            super().handle(node, kind, detail)
        elif blocker is not None and blocker.kind in ("reservation", "budget"):
            self.admit(node)

    def admitted(self, node: Node) -> None:
        turn = node.state_as(TurnState)
        if turn.scripted:
            super().admitted(node)
            return
        model, ledgers = model_of(node), budgets.ledgers_around(node)
        longest = model.max_tokens
        for ref, ledger in ledgers.items():
            if budgets.fits(ledger, budgets.cost(model, turn.bound, longest)):
                continue
            # Only the last of a budget is worth a shorter reply: turns in flight will give some back.
            last = not ledger.holders and not turn.needs_full_reservation
            if not (last and (longest := budgets.affordable_reply(ledger, model, turn.bound))):
                self._lack(node, ref, ledger, budgets.cost(model, turn.bound, model.max_tokens))
                return
        amount = budgets.cost(model, turn.bound, longest)
        budgets.reserve(node.draft, ledgers, amount)
        node.update_state(max_tokens=longest, reserved=amount if ledgers else None)
        super().admitted(node)

    def _lack(self, node: Node, ref: Ref, ledger: Ledger, amount: Amount) -> None:
        if not ledger.holders and ledger.on_spent == "fail":
            message = (
                f"The budget is spent: {budgets.describe(ledger)} are used, and the next turn may take "
                f"{amount.tokens:,} tokens. `toolfleet top-up {ref.run}` adds more, and `retry` then goes on."
            )
            node.draft.write(cells.spent_budget(node.spec.top), str(ref))
            self.fail(node, node.failure("budget", message))
        else:
            budgets.wait_on(node, ref, ledger, amount)
            node.wait(Blocker("reservation" if ledger.holders else "budget", str(ref)))

    def closed(self, node: Node, outcome: Outcome) -> None:
        """What a turn cost is unknown unless its reply says, and then all that it reserved counts as spent."""
        reserved = node.state_as(TurnState).reserved
        spend = decode(outcome.output, Reply).spend if outcome.verdict == "succeeded" else None
        if spend is not None:
            _count(node, spend)
        if outcome.verdict not in ("succeeded", "postponed"):
            _withdraw_text(node)
        if reserved is not None:
            unknown = reserved if outcome.verdict == "succeeded" or outcome.may_have_spent else Amount()
            budgets.settle(node, reserved, unknown if spend is None else Amount(spend.tokens, spend.usd))
            node.update_state(reserved=None)

    def settle(self, node: Node, outcome: Outcome) -> None:
        turn, failure = node.state_as(TurnState), outcome.failure
        if failure is not None and outcome.verdict == "permanent":
            self.fail(node, failure)
        elif failure is not None:
            self.retry_or_fail(node, failure, free=outcome.verdict == "lost", not_before=outcome.retry_after)
        elif (reply := decode(outcome.output, Reply)).finish == "length" and _was_shortened(node):
            _withdraw_text(node)
            node.update_state(needs_full_reservation=True)
            self.again(node, None, 0.0)
        else:
            node.draft.write(cells.entry(node.parent.ref, turn.entries), outcome.output)
            self.succeed(node, encode(replace(reply, native="")))


def _was_shortened(node: Node) -> bool:
    turn = node.state_as(TurnState)
    return not turn.scripted and turn.max_tokens < model_of(node).max_tokens


def _withdraw_text(node: Node) -> None:
    node.draft.announce(node.ref.run, "withdrawn", path=node.ref.path, attempt=node.step.tries)


def _count(node: Node, spend: Spend) -> None:
    add_spend(node, spend)
    for run in (*node.spec.lineage, node.ref.run):
        node.draft.changes.increments += [
            (cells.input_tokens(run), spend.input_tokens),
            (cells.output_tokens(run), spend.output_tokens),
            (cells.usd(run), spend.usd),
        ]


def add_spend(node: Node, spend: Spend) -> None:
    had = node.step.spend or Spend()
    total = Spend(had.input_tokens + spend.input_tokens, had.output_tokens + spend.output_tokens, had.usd + spend.usd)
    node.update(spend=total)
