"""Performing one model turn."""

from concurrent.futures import CancelledError, Future, wait
from queue import SimpleQueue

from msgspec.structs import replace

from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.conversation import Reply, Turn
from toolfleet_scheduler.planner.agents import transcript
from toolfleet_scheduler.planner.callees import setup_of
from toolfleet_scheduler.planner.steps.turn import model_of
from toolfleet_scheduler.records import Outcome, TurnState
from toolfleet_tools.event_loop import EventLoop
from toolfleet_worker.job import Job
from toolfleet_worker.models.failure import ModelFailure
from toolfleet_worker.models.gateway import ModelGateway
from toolfleet_worker.secrets import Vault
from toolfleet_worker.waiting import Pending

_GATHER_SECONDS = 0.1
"""Text is passed on in pieces this far apart, since each is a write to Redis."""


class Turns:
    def __init__(self, loop: EventLoop) -> None:
        self._loop = loop
        self._gateway = ModelGateway()

    def scripted(self, job: Job) -> Outcome:
        text = job.node.draft.peek(cells.input(job.node.ref)) or ""
        if said := decode(text, Reply).text:
            job.report("text", said)
        return Outcome("succeeded", text)

    def take(self, job: Job, vault: Vault) -> Outcome:
        node, pieces = job.node, SimpleQueue[str]()
        state, agent = node.state_as(TurnState), node.parent
        entries = transcript.read(node.draft, agent.ref, state.entries)
        turn = Turn(setup_of(agent).brief, entries, state.choice, state.max_tokens, node.step.timeout)
        future = self._loop.submit(self._gateway.take_turn(vault.model(model_of(node)), turn, pieces.put))
        job.has_begun = True
        job.flight.watch(Pending(future))
        _stream(job, future, pieces)
        try:
            return Outcome("succeeded", encode(replace(future.result(), model=node.step.target)))
        except CancelledError:
            return Outcome("interrupted", failure=job.failure("killed", "The turn was stopped."), may_have_spent=True)
        except ModelFailure as failure:
            return Outcome(
                "retryable" if failure.retryable else "permanent",
                failure=job.failure(failure.kind, vault.redact(failure.message)),
                retry_after=failure.retry_after,
                may_have_spent=failure.may_have_spent,
            )

    def close(self) -> None:
        self._loop.submit(self._gateway.close()).result()


def _stream(job: Job, future: Future[Reply], pieces: SimpleQueue[str]) -> None:
    future.add_done_callback(lambda _: pieces.put(""))
    has_ended = False
    while not has_ended:
        text = pieces.get()
        wait([future], _GATHER_SECONDS if not future.done() else 0)
        has_ended = future.done()
        while not pieces.empty():
            text += pieces.get()
        if text:
            job.report("text", text)
