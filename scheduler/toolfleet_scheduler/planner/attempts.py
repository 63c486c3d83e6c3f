"""Steps that a worker performs: sending each attempt, and what follows when it ends or its worker is lost."""

from typing import Literal

from toolfleet_language.definitions.common import DEFAULT_QUEUE, Policy, Retry
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.planner import endings, gates
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.changes import FLEET, Event, Message
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import nearest_task
from toolfleet_scheduler.queues import engine_queue, sandbox_queue
from toolfleet_scheduler.records import CANCELLED, Attempt, Blocker, Claim, Failure, Outcome, Placement, Ticket

MOST_LOSSES = 5
ADOPTION_SECONDS = 30.0
"""How long past its deadline a container's result is still waited for."""


class Attempted(Behaviour):
    def settle(self, node: Node, outcome: Outcome) -> None:
        """Act on an attempt that began, or may have."""
        raise NotImplementedError

    def closed(self, node: Node, outcome: Outcome) -> None:
        """An attempt is over, whether or not it began."""

    def admit(self, node: Node) -> None:
        if node.is_paused:
            node.wait(Blocker("paused"))
        elif not gates.await_next(node):
            self.admitted(node)

    def admitted(self, node: Node) -> None:
        node.update(status="queued", blocker=None, queued_at=node.draft.now)
        send(node)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        if kind == "admit":
            self.admit(node)
        elif kind == "lost":
            self._recover(node)
        elif kind == "overdue" or _has_adopter(node):
            # Counted from now and not from the deadline: after downtime, workers may be just starting too.
            node.set_timer("abandon", node.draft.now + ADOPTION_SECONDS)
        elif _withdraw(node):
            message = "Its worker was lost, and no worker on the same host took over before the call's deadline."
            self.conclude(node, Outcome("lost", failure=node.failure("lost", message)))

    def conclude(self, node: Node, outcome: Outcome) -> None:
        """The attempt that was claimed has ended."""
        if outcome.verdict == "postponed" and node.draft.peek(cells.lost_claim(node.ref)) is not None:
            # Only its adoption was put off. The call itself may have begun, and must not be sent again.
            node.draft.write(cells.claim(node.ref), None)
            node.draft.changes.released.append(node.ref)
            self._recover(node)
            return
        _close_attempt(node, outcome)
        self.closed(node, outcome)
        if outcome.verdict == "postponed":
            self.again(node, outcome.failure, outcome.retry_after or 0.0)
        elif outcome.verdict == "unsent":
            self.retry_or_fail(node, outcome.failure or CANCELLED, free=True)
        else:
            self.settle(node, outcome)

    def retry_or_fail(
        self, node: Node, failure: Failure, *, free: bool = False, not_before: float | None = None
    ) -> None:
        """A `free` failure is a worker's death, which uses up no attempt."""
        step = node.step
        if free and step.losses + 1 >= MOST_LOSSES:
            self.fail(node, node.failure("lost", f"This happened {MOST_LOSSES} times in a row: {failure.message}"))
        elif free:
            node.update(losses=step.losses + 1)
            self.again(node, failure, 0.0)
        elif step.failures + 1 >= (retry := step.retry or Retry()).attempts:
            self.fail(node, failure)
        else:
            node.update(failures=step.failures + 1, losses=0)
            self.again(node, failure, max(endings.backoff(node, retry), not_before or 0.0))

    def again(self, node: Node, failure: Failure | None, delay: float) -> None:
        if node.step.stopping is not None:
            self.fail(node, node.step.stopping)
        elif delay:
            endings.wait_to_retry(node, "admit", delay, failure)
        else:
            self.admit(node)

    def stop(self, node: Node) -> None:
        draft, status = node.draft, node.step.status
        if status == "queued":
            draft.peek_all((cells.ticket(node.ref), cells.claim(node.ref), cells.placement(node.ref)))
            if claim := draft.load(cells.claim(node.ref), Claim):
                draft.changes.kills.append(claim)
            elif draft.read(cells.placement(node.ref)) is None and _withdraw(node):
                self.closed(node, Outcome("postponed"))
                super().stop(node)
            # Otherwise its worker is lost, and whoever takes over finds it stopping.
        elif status != "in_doubt":
            super().stop(node)

    def _recover(self, node: Node) -> None:
        draft = node.draft
        if draft.read(cells.lost_claim(node.ref)) is None:
            return
        placement = draft.load(cells.placement(node.ref), Placement)
        if placement is not None and placement.engine:
            send(node, placement)
            node.clear_timers("abandon")
            node.set_timer("overdue", placement.deadline)
        else:
            failure = node.failure("lost", "Its worker was lost.")
            self.conclude(node, Outcome("lost" if placement else "unsent", failure=failure, may_have_spent=True))


def apply_policy(node: Node, policy: Policy, *, sandboxed: bool, setter: Node | None) -> None:
    """`setter` is the step whose task's `retry` and `timeout` override the policy."""
    task, around = setter and setter.task, nearest_task(node)
    # Local mode has one worker, which does the work of every queue.
    queue = ((around and around.queue) or policy.queue) if node.draft.rules.fleet else DEFAULT_QUEUE
    retry = (task and task.retry) or policy.retry
    node.update(
        retry=None if retry == Retry() else retry,
        timeout=(task and task.timeout) or policy.timeout,
        queue=sandbox_queue(queue) if sandboxed else queue,
    )


def send(node: Node, adopting: Placement | None = None) -> None:
    step, spec, draft = node.step, node.spec, node.draft
    ticket = Ticket(_queue(node, adopting))
    if adopting is None and step.gates and (rate := step.gates[-1]).purpose == "rate":
        release = Event(FLEET, rate.name, "release", encode(gates.permit(node, rate)))
        ticket = Ticket(ticket.queue, encode(release), rate.period)
    draft.save(cells.ticket(node.ref), ticket)
    task: Literal["toolfleet.tool", "toolfleet.agent"] = "toolfleet.agent" if step.kind == "turn" else "toolfleet.tool"
    label = f"{spec.workflow}/{node.task_name}/{node.parent.step.target if step.kind == 'turn' else step.target}"
    draft.changes.messages[node.ref] = Message(node.ref, ticket.queue, task, label)


def resend(node: Node) -> None:
    """For a step whose message seems lost."""
    if _withdraw(node):
        send(node, node.draft.load(cells.placement(node.ref), Placement))


def follow_lane(node: Node) -> None:
    ticket = node.draft.load(cells.ticket(node.ref), Ticket)
    if ticket is not None and ticket.queue != _queue(node, node.draft.load(cells.placement(node.ref), Placement)):
        resend(node)


def _queue(node: Node, adopting: Placement | None) -> str:
    if not node.draft.rules.fleet and (lane := node.draft.read(cells.lane(node.spec.top))):
        return lane
    return engine_queue(adopting.engine) if adopting else node.step.queue


def _has_adopter(node: Node) -> bool:
    ticket = node.draft.load(cells.ticket(node.ref), Ticket)
    return ticket is not None and node.draft.snapshot.is_served(ticket.queue)


def _withdraw(node: Node) -> bool:
    """Take back an attempt that no worker has claimed."""
    draft = node.draft
    ticket = draft.load(cells.ticket(node.ref), Ticket)
    if ticket is None:
        return False
    draft.write(cells.ticket(node.ref), None)
    draft.changes.messages.pop(node.ref, None)
    draft.changes.withdrawn.append((node.ref, ticket.queue))
    return True


def _close_attempt(node: Node, outcome: Outcome) -> None:
    draft, ref, step = node.draft, node.ref, node.step
    held = (cells.claim(ref), cells.lost_claim(ref), cells.placement(ref))
    claim_text, lost_text, placement_text = texts = draft.peek_all(held)
    for cell, text in zip(held, texts, strict=True):
        if text is not None:
            draft.write(cell, None)
    if placement_text and (container := decode(placement_text, Placement).container):
        draft.write(cells.container(container), None)
    draft.changes.released.append(ref)
    node.clear_timers("overdue", "abandon")
    gates.leave_attempt(node)
    if outcome.verdict == "postponed":
        node.update(status="running")
        return
    claim, number = decode(lost_text or claim_text or "", Claim), step.tries + 1
    began = max(claim.at, step.queued_at)  # A claim is dated before the commit that both queues and claims its step.
    attempt = Attempt(outcome.verdict, claim.worker, step.queued_at, began, draft.now, outcome.failure, outcome.adopted)
    draft.save(cells.attempt(ref, number), attempt)
    if outcome.log:
        draft.write(cells.log(ref, number), outcome.log)
    if outcome.log or outcome.failure:
        draft.changes.appends.append((cells.journal(ref.run), encode((ref.path, number))))
    node.update(status="running", tries=number)
