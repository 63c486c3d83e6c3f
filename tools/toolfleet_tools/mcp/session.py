"""One listing or call, from its connection to its outcome, and what a failure says about its effect."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx2
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError
from toolfleet_tools.mcp.connection import Connection
from toolfleet_tools.mcp.contract import McpContext, McpFailure, McpResult, McpTool
from toolfleet_tools.mcp.launch import Launch
from toolfleet_tools.mcp.pool import Pool
from toolfleet_tools.mcp.results import list_all, read_result
from toolfleet_tools.mcp.transports import Exchange, current_exchange

T = TypeVar("T")

_SHOWN_CHARACTERS = 2000
_NOT_THE_TOOLS_ANSWER = (types.INVALID_REQUEST, types.PARSE_ERROR, types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)
"""The SDK makes these up itself when a response is missing or unreadable."""
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout)


class Session:
    def __init__(self, pool: Pool, server_id: str, launch: Launch, context: McpContext, timeout: float) -> None:
        self._pool = pool
        self._server_id = server_id
        self._launch = launch
        self._context = context
        self._timeout = timeout
        self._exchange = Exchange()
        self._may_have_sent = False

    async def list_tools(self) -> list[McpTool]:
        return await self._run(list_all)

    async def call_tool(self, name: str, input: Json) -> McpResult:
        async def call(client: Client) -> McpResult:
            self._may_have_sent = True
            try:
                return read_result(await client.call_tool(name, input))
            except MCPError as error:
                if not self._is_answer(error):
                    raise
                return McpResult(error.message, is_error=True)

        result = await self._run(call)
        return McpResult(self._context.redact(result.output), is_error=True) if result.is_error else result

    async def _run(self, action: Callable[[Client], Awaitable[T]]) -> T:
        deadline = asyncio.get_running_loop().time() + self._timeout
        token = current_exchange.set(self._exchange)
        try:
            outcome, is_stale = await self._try(action, deadline)
            if is_stale:
                outcome, _ = await self._try(action, deadline)
        finally:
            current_exchange.reset(token)
        # Raised here, it has no cause attached that could quote a secret.
        if isinstance(outcome, McpFailure):
            raise outcome
        return outcome

    async def _try(self, action: Callable[[Client], Awaitable[T]], deadline: float) -> tuple[T | McpFailure, bool]:
        """The outcome, and whether the server had only forgotten us, so that a new connection may do."""
        self._exchange.status, self._may_have_sent = None, False
        with self._pool.lease(self._context.scope, self._launch) as connection:
            try:
                async with asyncio.timeout_at(deadline):
                    if (client := await connection.client()) is not None:
                        return await action(client), False
            except TimeoutError:
                # It may be stuck for good, and closing it ends a stdio server's work on the call.
                self._pool.retire(connection)
                problem = f"did not answer within {self._timeout:g}s"
                return self._failure(problem, connection, retryable=True, timed_out=True), False
            except Exception as error:
                return await self._diagnose(error, self._exchange, connection), isinstance(error, SessionNotFoundError)
            return await self._diagnose(connection.error, connection.handshake, connection), False

    def _is_answer(self, error: MCPError) -> bool:
        """Whether the server itself says that this call failed, as it does for bad arguments."""
        if isinstance(error, ConnectionClosedError | RequestTimeoutError | SessionNotFoundError):
            return False
        status = self._exchange.status or 200
        is_usual = status < 300 or (status == 400 and error.code == types.INVALID_PARAMS)
        return is_usual and error.code not in _NOT_THE_TOOLS_ANSWER

    async def _diagnose(self, error: BaseException | None, exchange: Exchange, connection: Connection) -> McpFailure:
        self._pool.retire(connection)
        if connection.has_ended:
            # Its last words are whole only then.
            await asyncio.wait([connection.task])
        status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else exchange.status
        if status is not None and status >= 300:
            self._may_have_sent &= status >= 500 or status == 408
            advice = {401: "headers", 403: "headers", 404: "url", 405: "url and transport"}.get(status)
            problem = f"answered HTTP {status}" + (f". Check its {advice}" if advice else "")
            return self._failure(problem, connection, retryable=status >= 500 or status in (404, 408, 429))
        if error and (isinstance(error, _NOT_CONNECTED) or isinstance(error.__cause__, _NOT_CONNECTED)):
            self._may_have_sent = False
            return self._failure(f"cannot be reached at its url ({error.__cause__ or error})", connection)
        if error is None or isinstance(error, ConnectionClosedError):
            moment = "during the call" if self._may_have_sent else "before it was ready"
            return self._failure(f"closed the connection {moment}", connection)
        is_lasting = isinstance(error, InvalidError | httpx2.InvalidURL)
        return self._failure(f"failed: {str(error).rstrip('.') or repr(error)}", connection, retryable=not is_lasting)

    def _failure(
        self, problem: str, connection: Connection, *, retryable: bool = True, timed_out: bool = False
    ) -> McpFailure:
        message = self._context.redact(f'MCP server "{self._server_id}" {problem}.')[:_SHOWN_CHARACTERS]
        if words := self._context.redact(connection.last_words.tail.decode(errors="replace")).strip():
            message += f" It wrote:\n{words[-_SHOWN_CHARACTERS:]}"
        return McpFailure(message, may_have_sent=self._may_have_sent, retryable=retryable, timed_out=timed_out)
