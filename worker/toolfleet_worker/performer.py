"""What a Celery task does: claim the step, perform it, and commit the outcome."""

import logging
from functools import partial

from toolfleet_language.definitions.common import Json, Template
from toolfleet_language.errors import InvalidError, MissingSecretError, SchemaError, UnavailableError
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner.callees import callee_of, server_named
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Failure, Outcome, Placement, Ref, TurnState, Verdict
from toolfleet_scheduler.store.connection import RedisUnavailableError
from toolfleet_scheduler.store.store import Store
from toolfleet_tools.event_loop import EventLoop
from toolfleet_tools.mcp import McpClients
from toolfleet_tools.preparation import PreparationOptions
from toolfleet_worker.claimer import Claimer
from toolfleet_worker.job import Job, through_outages
from toolfleet_worker.mcp_calls import McpCalls
from toolfleet_worker.options import WorkerOptions
from toolfleet_worker.sandbox_keeper import SandboxKeeper
from toolfleet_worker.scratch import Scratch
from toolfleet_worker.secrets import Vault
from toolfleet_worker.tool_calls import HandedOver, ToolCalls
from toolfleet_worker.tracing import Tracer
from toolfleet_worker.turns import Turns

log = logging.getLogger("toolfleet.worker")

_POSTPONE_SECONDS = 2.0
_ERROR_KINDS = {MissingSecretError: "secret", SchemaError: "schema"}


class Performer:
    def __init__(self, store: Store, claimer: Claimer, options: WorkerOptions, sandboxes: SandboxKeeper) -> None:
        self._store = store
        self._claimer = claimer
        self._give_up = claimer.give_up
        self._sandboxes = sandboxes
        self._secrets = options.secrets
        self._loop = EventLoop()
        preparation = PreparationOptions(options.cache_dir, options.data_dir)
        clients = McpClients(
            host_commands=options.host_mcp_commands,
            sandbox=sandboxes.get,
            options=preparation,
            value_bytes=store.rules.limits.value_bytes,
        )
        self._tools = ToolCalls(sandboxes, preparation, Scratch(store, preparation))
        self._mcp = McpCalls(self._loop, clients)
        self._turns = Turns(self._loop)
        self._tracer = Tracer(store)

    def perform(self, ref: Ref, queue: str) -> Failure | None:
        """Gives the attempt's failure, if it had one."""
        with self._claimer.claim(ref, queue) as flight:
            if (lease := flight.lease) is None:
                return None
            job, committed = Job(lease, flight, Node(self._store.view(lease.snapshot), ref), self._give_up), False
            try:
                with self._tracer.attempt(job.node) as trace:
                    trace(outcome := through_outages(partial(self._attempt, job), self._give_up))
                    committed = self._claimer.commit(lease, outcome)
            except HandedOver:
                through_outages(lease.hand_over, self._give_up)
                return None
            finally:
                self._let_go(job, committed)
        return outcome.failure if outcome.verdict != "postponed" else None

    def close(self) -> None:
        self._mcp.close()
        self._turns.close()
        self._loop.close()
        self._tracer.close()

    def _let_go(self, job: Job, committed: bool) -> None:
        if job.container is None:
            return
        try:
            is_needed = not committed and self._sandboxes.is_named(job.container.id)
        except RedisUnavailableError:
            is_needed = True
        if is_needed:
            job.container.abandon()
        else:
            job.container.discard()

    def _attempt(self, job: Job) -> Outcome:
        try:
            return self._dispatch(job)
        except InvalidError as error:
            kind = _ERROR_KINDS.get(type(error), "invalid")
            message = f'"{job.node.step.target}" cannot be called: {error}' if kind == "secret" else str(error)
            return job.failed("invalid" if job.has_begun else "permanent", kind, message)
        except UnavailableError as error:
            if job.has_begun:
                self._give_up.wait(_POSTPONE_SECONDS)  # This very worker may be the next to get it.
                raise HandedOver from error
            return Outcome("postponed", failure=job.failure("unavailable", str(error)), retry_after=_POSTPONE_SECONDS)
        except Exception as error:
            log.exception("A fault in Toolfleet", extra={"run": job.node.ref.run, "step": job.node.ref.path})
            worker = self._claimer.worker
            message = f"Toolfleet itself failed ({type(error).__name__}). The log of {worker} has the traceback."
            verdict: Verdict = "interrupted" if job.has_begun else "retryable"
            return Outcome(verdict, failure=job.failure("internal", message), may_have_spent=job.has_begun)

    def _dispatch(self, job: Job) -> Outcome:
        node, step = job.node, job.node.step
        if placement := node.draft.load(cells.placement(node.ref), Placement):
            job.has_begun = True  # First of all: no failure from here on may be taken to mean that it never ran.
            return self._tools.adopt(job, callee_of(node), placement)
        if step.stopping is not None or node.is_paused:
            return Outcome("postponed")
        if step.kind == "turn":
            scripted = node.state_as(TurnState).scripted
            return self._turns.scripted(job) if scripted else self._turns.take(job, self._vault(node, {}))
        if step.kind == "listing":
            server = server_named(node.parent, step.target)
            return self._mcp.list_tools(job, server, self._vault(node, server.env))
        outcome = self._call(job)
        if step.tries == 0 and (interrupt := node.spec.mode.interrupt) and interrupt == _address_from_top(node):
            return job.failed("lost", "lost", "A crash test took its host away after the call.")
        return outcome

    def _call(self, job: Job) -> Outcome:
        node, callee = job.node, callee_of(job.node)
        if callee.mock is not None and callee.mock.code is None:
            return self._tools.mock(job, callee)
        if callee.mock is None and callee.server is not None:
            return self._mcp.call(job, callee, self._vault(node, callee.server.env))
        return self._tools.call(job, callee, self._vault(node, callee.tool.env, node.input))

    def _vault(self, node: Node, declared: dict[str, Template], input: Json = None) -> Vault:
        return Vault(node, self._secrets(node.spec.project), declared, input)


def _address_from_top(node: Node) -> str:
    ref = node.ref
    while parent := node.draft.spec(ref.run).parent:
        ref = parent.child(ref.path)
    return str(ref)
