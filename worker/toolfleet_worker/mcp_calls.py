"""Listing and calling the tools of MCP servers."""

from collections.abc import Coroutine
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.values import as_text, to_json
from toolfleet_scheduler.planner.callees import Callee
from toolfleet_scheduler.records import Outcome
from toolfleet_tools.event_loop import EventLoop
from toolfleet_tools.mcp import McpClients, McpContext, McpFailure
from toolfleet_tools.sandbox.contract import Result
from toolfleet_worker.job import Job
from toolfleet_worker.secrets import Vault
from toolfleet_worker.tool_calls import outcome_of
from toolfleet_worker.waiting import Pending

T = TypeVar("T")


class McpCalls:
    def __init__(self, loop: EventLoop, clients: McpClients) -> None:
        self._loop = loop
        self._clients = clients

    def list_tools(self, job: Job, server: McpServer, vault: Vault) -> Outcome:
        rendered, context = _connect(job, server, vault)
        try:
            tools = self._wait(job, self._clients.list_tools(rendered, job.node.step.timeout, context))
        except McpFailure as failure:
            return job.failed("retryable" if failure.retryable else "permanent", "mcp", failure.message)
        return Outcome("succeeded", to_json(tools))

    def call(self, job: Job, callee: Callee, vault: Vault) -> Outcome:
        assert callee.server is not None
        node = job.node
        rendered, context = _connect(job, callee.server, vault)
        if not job.place("", ""):
            return Outcome("postponed")
        call = self._clients.call_tool(rendered, callee.remote_name, node.input, node.step.timeout, context)
        try:
            result = self._wait(job, call)
        except McpFailure as failure:
            kind = "timeout" if failure.timed_out else "mcp"
            if failure.may_have_sent:
                return job.failed("interrupted" if failure.retryable else "invalid", kind, failure.message)
            return job.failed("retryable" if failure.retryable else "permanent", kind, failure.message)
        if result.is_error:
            return outcome_of(job, callee, Result("permanent", message=vault.redact(as_text(result.output))))
        return outcome_of(job, callee, Result("returned", to_json(result.output)))

    def close(self) -> None:
        self._loop.submit(self._clients.close()).result()

    def _wait(self, job: Job, coroutine: Coroutine[Any, Any, T]) -> T:
        future = self._loop.submit(coroutine)
        job.flight.watch(Pending(future))
        try:
            return future.result()
        except CancelledError:
            raise McpFailure("The call was stopped.", may_have_sent=True) from None


def _connect(job: Job, server: McpServer, vault: Vault) -> tuple[McpServer, McpContext]:
    rendered, bindings = vault.server(server), vault.bindings(server.resources)
    return rendered, McpContext(vault.used, job.node.shared_name("mcp"), bindings, job.node.ref.run)
