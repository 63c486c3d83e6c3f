"""Performing a tool call: in a new container, in one that is adopted, or by its mock."""

from functools import partial

from msgspec.structs import replace

from toolfleet_language.definitions.tools import Binding, Tool
from toolfleet_language.errors import InvalidError
from toolfleet_language.runnable import WORKSPACE
from toolfleet_language.schemas import checked
from toolfleet_language.values import check_nesting, from_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner.callees import Callee
from toolfleet_scheduler.planner.node import Node, within_limit
from toolfleet_scheduler.records import CallState, Outcome, Placement, Verdict
from toolfleet_tools import mocks
from toolfleet_tools.preparation import PreparationOptions, default_workspace, prepare
from toolfleet_tools.sandbox.contract import Ending, Request, Result
from toolfleet_worker.job import Job
from toolfleet_worker.sandbox_keeper import SandboxKeeper
from toolfleet_worker.scratch import Scratch
from toolfleet_worker.secrets import Vault

_ENDINGS: dict[Ending, tuple[Verdict, str]] = {
    "raised": ("raised", "tool"),
    "permanent": ("permanent", "tool"),
    "retryable": ("retryable", "tool"),
    "load_failed": ("permanent", "load"),
    "bad_output": ("invalid", "output"),
    "timeout": ("interrupted", "timeout"),
    "memory": ("interrupted", "memory"),
    "exited": ("interrupted", "exited"),
    "killed": ("interrupted", "killed"),
    "lost": ("lost", "lost"),
    "not_started": ("unsent", "lost"),
}


class HandedOver(BaseException):
    """The call goes on, for another worker to adopt. No `except Exception` may take this for a failure."""


class ToolCalls:
    def __init__(self, sandboxes: SandboxKeeper, preparation: PreparationOptions, scratch: Scratch) -> None:
        self._scratch = scratch
        self._sandboxes = sandboxes
        self._preparation = preparation

    def mock(self, job: Job, callee: Callee) -> Outcome:
        node = job.node
        assert callee.mock is not None
        input = node.draft.peek(cells.input(node.ref)) or "null"
        return outcome_of(job, callee, mocks.answer(callee.mock, input, node.state_as(CallState).mock_index))

    def call(self, job: Job, callee: Callee, vault: Vault) -> Outcome:
        node, tool, mock, sandbox = job.node, callee.tool, callee.mock, self._sandboxes.get()
        code = tool.code if mock is None else mock.code
        assert code is not None
        config, env, bindings = None, {}, {}
        if mock is None:
            config, env, bindings = vault.config(tool), vault.variables(), self._bindings(node, tool, vault)
        prepared = prepare(
            tool if mock is None else code,
            sandbox=sandbox,
            options=self._preparation,
            bindings=bindings,
            run_id=node.ref.run,
            on_progress=partial(job.report, "progress"),
        )
        kept = cells.tool_state(node.ref.run, tool.id)
        request = partial(
            Request,
            code=code,
            input=node.draft.peek(cells.input(node.ref)) or "null",
            timeout=node.step.timeout,
            action="run" if mock is None else "call",
            function="" if mock is None else mock.function,
            config=config,
            env=env,
            idempotency_key=node.state_as(CallState).key,
            attempt=node.step.tries + 1,
            run_id=node.ref.run,
            resources=prepared.resources,
            state=(node.draft.peek(kept) or ("null" if mock is None else "{}")) if callee.keeps_state else None,
            secrets=(*vault.used, *prepared.secrets),
            hosts=prepared.hosts,
            forwards=prepared.forwards,
        )
        job.container = container = sandbox.take(prepared.environment)
        if not job.place(sandbox.engine, container.id):
            return Outcome("postponed")
        container.send(request(start_by=job.start_by))
        job.flight.watch(container)
        return outcome_of(job, callee, container.result(), has_secrets=bool(vault.used))

    def _bindings(self, node: Node, tool: Tool, vault: Vault) -> dict[str, Binding]:
        bindings = vault.bindings(tool.resources)
        unbound_workspace = WORKSPACE in tool.resources and WORKSPACE not in bindings
        if unbound_workspace:
            bindings[WORKSPACE] = default_workspace(self._preparation)
        if unbound_workspace or any(binding.config.get("path") == ":memory:" for binding in bindings.values()):
            self._scratch.note(node.ref.run)
        return bindings

    def adopt(self, job: Job, callee: Callee, placement: Placement) -> Outcome:
        sandbox, node = self._sandboxes.get(), job.node
        if sandbox.engine != placement.engine:
            return job.failed("lost", "lost", "Its worker was lost, and its container is out of this worker's reach.")
        job.container = container = sandbox.adopt(placement.container, placement.deadline - node.draft.now)
        if node.step.stopping is not None:
            job.flight.kill()
        job.flight.watch(container)
        outcome = outcome_of(job, callee, container.result(), has_secrets=True)
        return replace(outcome, adopted=outcome.verdict not in ("lost", "unsent"))


def outcome_of(job: Job, callee: Callee, result: Result, *, has_secrets: bool = False) -> Outcome:
    """With `has_secrets`, an error does not quote the output, which may hold one."""
    # A replay must give the very message that was recorded, since a workflow may use it.
    is_real = callee.mock is None or callee.mock.kind == "recorded"
    subject = f'Tool "{callee.tool.id}"' if is_real else f'The mock of "{callee.tool.id}"'
    if result.ending == "detached":
        raise HandedOver
    if result.ending != "returned":
        verdict, kind = _ENDINGS[result.ending]
        return Outcome(
            verdict, failure=job.failure(kind, f"{subject} failed: {result.message}", result.traceback), log=result.log
        )
    try:
        # The text comes from the sandbox, so even that it is JSON is checked here.
        output = from_json(within_limit(job.node.draft, result.output, "it"))
        check_nesting(output, job.node.draft.rules.limits.nesting, "it")
        checked(callee.tool.output_schema, output, secret=has_secrets)
    except InvalidError as error:
        return Outcome(
            "invalid", failure=job.failure("output", f"{subject} gave an invalid output: {error}"), log=result.log
        )
    return Outcome("succeeded", result.output, log=result.log, state=result.state)
