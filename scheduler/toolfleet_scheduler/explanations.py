"""Why a run is not done: each blocker in plain words, with the command that clears it."""

import shlex
from collections.abc import Iterable
from datetime import UTC, datetime

from toolfleet_language.definitions.tasks import ApprovalTask
from toolfleet_language.values import format_duration
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.planner import budgets, gates
from toolfleet_scheduler.planner.answers import open_nodes
from toolfleet_scheduler.planner.changes import Event
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.queues import users_name
from toolfleet_scheduler.records import FOR_PEOPLE, Blocker, Claim, Gate, Ledger, Ref, Ticket
from toolfleet_scheduler.store import keys, members
from toolfleet_scheduler.store.store import Store
from toolfleet_scheduler.views import Reason

_KEEPS_DEFINITION = "A run keeps its definition. If that is at fault, undo the step by hand, and use --output null."
_MOST_REASONS = 200
_ON_A_TIMER = frozenset({"retry", "timer", "rate", "lost"})


def why(store: Store, run: str) -> list[Reason]:
    """Those that need a person come first. Empty once the run has ended."""
    draft = store.view()
    if Node(draft, Ref(draft.spec(run).id)).step.has_ended:
        return []
    explainer = Explainer(store, draft)
    nodes = [node for node in open_nodes(draft, run) if node.step.blocker or node.step.status == "queued"]
    nodes.sort(key=lambda node: not (node.step.blocker and node.step.blocker.kind in FOR_PEOPLE))
    del nodes[_MOST_REASONS:]
    draft.peek_all(cell(node.ref) for node in nodes for cell in (cells.ticket, cells.claim, cells.lost_claim))
    reasons = _once_for_each_budget(map(explainer.explain, nodes))
    if paused := explainer.paused_run(Node(draft, Ref(run))):
        reasons.append(Reason(run, "", "paused", f'Run "{paused}" is paused.', _command("resume", paused)))
    needs_scheduler = not reasons or any(reason.kind in _ON_A_TIMER or reason.until for reason in reasons)
    if needs_scheduler and not any(member.role == "scheduler" for member in explainer.members):
        message = "No scheduler is running, so no timer fires and no lost step is recovered."
        reasons.append(Reason(run, "", "no_scheduler", message, explainer.remedy(run, "scheduler")))
    return reasons or [Reason(run, "", "working", "Its next steps are being planned.")]


def asks(store: Store, limit: int) -> list[Reason]:
    """All that waits for a person, oldest first."""
    draft = store.view()
    refs = [Ref.parse(ref) for ref in store.connection.call("ZRANGE", keys.ASKS, 0, limit - 1)]
    draft.peek_all(cell for ref in refs for cell in (cells.spec(ref.run), cells.step(ref)))
    explainer = Explainer(store, draft)
    reasons = (explainer.explain(node) for node in (Node(draft, ref) for ref in refs) if node.exists)
    return [reason for reason in _once_for_each_budget(reasons) if reason.needs_person]


def _once_for_each_budget(reasons: Iterable[Reason | None]) -> list[Reason]:
    """One top-up answers all the turns that wait for a budget."""
    kept: dict[object, Reason] = {}
    for reason in filter(None, reasons):
        kept.setdefault(reason.command if reason.kind == "budget" else (reason.run, reason.path), reason)
    return list(kept.values())


def holders_of(store: Store, gate: Gate) -> list[Ref]:
    permits = store.connection.call("SRANDMEMBER", keys.gate_holders(gate.name), 20)
    return sorted(decode(permit, Event).ref for permit in permits)


class Explainer:
    def __init__(self, store: Store, draft: Draft) -> None:
        self._store = store
        self._draft = draft
        self.members = members.alive(store.connection)

    def explain(self, node: Node) -> Reason | None:
        blocker = node.step.blocker
        if blocker is None:
            return self._queued(node) if node.step.status == "queued" else None
        if gate := gates.awaited(node):
            return self._at_gate(node, gate)
        if blocker.kind == "paused":
            paused = self.paused_run(node) or node.ref.run
            return _reason(node, "paused", "will begin when its run is resumed.", _command("resume", paused))
        message, command = self._words(node, blocker)
        task = node.task
        schema = task.output_schema if isinstance(task, ApprovalTask) else None
        text = f"{_subject(node)} {message}"
        return Reason(*node.ref, blocker.kind, text, command, blocker.kind in FOR_PEOPLE, blocker.until, schema)

    def paused_run(self, node: Node) -> str | None:
        return next((run for run in (*node.spec.lineage, node.ref.run) if self._draft.peek(cells.paused(run))), None)

    def remedy(self, run: str, process: str) -> str:
        return f"toolfleet {process}" if self._store.rules.fleet else _command("result", self._draft.spec(run).top)

    def _words(self, node: Node, blocker: Blocker) -> tuple[str, str]:
        run, detail = node.ref.run, blocker.detail
        step = ("--step", node.ref.path)
        when = self._when(blocker.until or 0.0)
        resolve = f"{_command('resolve', run, *step)} (--output JSON | --retry | --fail)"
        if blocker.kind in ("budget", "reservation"):
            return self._budget(blocker)
        return {
            "retry": (f"will be tried again at {when}. {detail}".strip(), ""),
            "timer": (f"waits until {when}.", ""),
            "signal": (f'waits for the signal "{detail}".', _command("signal", run, detail)),
            "approval": (f"waits for approval: {detail}", _command("approve", run, *step)),
            "question": (f"asks: {detail}", _command("answer", run, "TEXT", *step)),
            "doubt": (f"is in doubt: its effect may or may not have happened. {detail}", resolve),
            "undo": (f"is a compensation that failed: {detail}\n{_KEEPS_DEFINITION}", resolve),
        }[blocker.kind]

    def _budget(self, blocker: Blocker) -> tuple[str, str]:
        owner = Ref.parse(blocker.detail)
        ledger = self._draft.load(cells.ledger(owner), Ledger) or Ledger(None, None, "wait")
        if blocker.kind == "reservation":
            return f"waits for turns in flight to settle against the budget ({budgets.describe(ledger)} used).", ""
        amounts = [*(("--tokens", "N") * (ledger.tokens is not None)), *(("--usd", "X") * (ledger.usd is not None))]
        command = _command("top-up", owner.run, *amounts, *(("--step", owner.path) if owner.path else ()))
        return f"waits because the budget cannot cover another turn: {budgets.describe(ledger)} are used.", command

    def _at_gate(self, node: Node, gate: Gate) -> Reason:
        if gate.purpose == "rate":
            limit = f"{gate.limit} calls per {format_duration(gate.period)}"
            return _reason(node, "rate", f"waits for the rate limit of {gate.label} ({limit}).")
        holders = [ref for ref in holders_of(self._store, gate) if ref != node.ref]
        if not holders:
            return _reason(node, "working", "is about to go on.")
        wanted = {"key": f'the idempotency key "{gate.label}"', "memory": f'the memory "{gate.label}"'}.get(
            gate.purpose, f"a slot of {gate.label} (limit {gate.limit})"
        )
        names = ", ".join(f'run "{ref.run}"' + (f' (step "{ref.path}")' if ref.path else "") for ref in holders[:3])
        holder = Node(self._draft, holders[0])
        if gate.purpose == "key" and holder.exists and (blocker := holder.step.blocker) and blocker.kind == "doubt":
            message = f"{_subject(node)} waits for {wanted}, which is in doubt in {names}."
            return Reason(*node.ref, "key", message, self._words(holder, blocker)[1], needs_person=True)
        kind = "key" if gate.purpose == "key" else "slot"
        return _reason(node, kind, f"waits for {wanted}, held by {names}.", _command("why", holders[0].run))

    def _queued(self, node: Node) -> Reason:
        draft, ref = self._draft, node.ref
        if claim := draft.load(cells.claim(ref), Claim):
            if any(member.id == claim.worker for member in self.members):
                doing = "is being stopped" if node.step.stopping else "has been running"
                return _reason(node, "working", f"{doing} on {claim.worker} since {self._when(claim.at)}.")
        elif ticket := draft.load(cells.ticket(ref), Ticket):
            return self._in_queue(node, ticket.queue)
        return _reason(node, "lost", "has lost its worker, and is recovered when the lease runs out.")

    def _in_queue(self, node: Node, queue: str) -> Reason:
        if workers := [member for member in self.members if queue in member.queues]:
            slots = f"{sum(each.busy for each in workers)} of {sum(each.slots for each in workers)} slots are busy"
            return _reason(node, "queue", f'waits in the queue "{users_name(queue)}": {slots}.')
        if self._draft.peek(cells.lost_claim(node.ref)):
            message = "has lost its worker, and waits for another on the same host to take over its container."
            return _reason(node, "adoption", message, self.remedy(node.ref.run, "worker"))
        name = users_name(node.step.queue)
        command = self.remedy(node.ref.run, f"worker --queues {shlex.quote(name)}")
        if trouble := next((each.trouble for each in self.members if each.trouble and name in each.queues), None):
            message = f'waits because no worker on the queue "{name}" can run containers: {trouble}'
            return _reason(node, "no_worker", message, "toolfleet doctor")
        return _reason(node, "no_worker", f'waits because no worker serves the queue "{name}".', command)

    def _when(self, instant: float) -> str:
        ahead = instant - self._draft.now
        distance = f"in {format_duration(ahead)}" if ahead >= 0 else f"{format_duration(-ahead)} ago"
        return f"{datetime.fromtimestamp(instant, UTC):%Y-%m-%d %H:%M:%S} UTC ({distance})"


def _subject(node: Node) -> str:
    return f'Run "{node.ref.run}"' if node.is_root else f'Step "{node.ref.path}"'


def _reason(node: Node, kind: str, message: str, command: str = "") -> Reason:
    return Reason(*node.ref, kind, f"{_subject(node)} {message}", command)


def _command(*words: str) -> str:
    return shlex.join(("toolfleet", *words))
