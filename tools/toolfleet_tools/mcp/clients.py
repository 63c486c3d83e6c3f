"""The worker's way to every MCP server."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

import msgspec

from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import ToolfleetError, UnavailableError, did_you_mean
from toolfleet_language.limits import Limits
from toolfleet_tools.mcp.contract import McpContext, McpFailure, McpResult, McpTool
from toolfleet_tools.mcp.launch import Launch, Launcher
from toolfleet_tools.preparation import PreparationOptions
from toolfleet_tools.sandbox.contract import Sandbox

if TYPE_CHECKING:
    from toolfleet_tools.mcp.pool import Pool
    from toolfleet_tools.mcp.session import Session

_WIRE_OVERHEAD = 3
"""A result may travel twice in its message: as an object, and escaped as text."""


class McpClients:
    """Use it from one event loop. Servers arrive rendered, and every failure is an `McpFailure`.

    `host_commands` may run outside a sandbox; None allows any. `sandbox` is called only for a server that needs one.
    A `timeout` covers connecting and the request, but not installing a server's requirements.
    """

    def __init__(
        self,
        *,
        host_commands: frozenset[str] | None,
        sandbox: Callable[[], Sandbox],
        options: PreparationOptions,
        value_bytes: int = Limits.value_bytes,
        idle_seconds: float = 120.0,
    ) -> None:
        self._launcher = Launcher(host_commands, sandbox, options)
        self._value_bytes = value_bytes
        self._idle_seconds = idle_seconds
        self._pool: Pool | None = None

    async def list_tools(self, server: McpServer, timeout: float, context: McpContext) -> list[McpTool]:
        """Those on the server's allow-list, in the server's order."""
        tools = await (await self._session(server, timeout, context)).list_tools()
        names = [tool.name for tool in tools]
        for name in server.tools or ():
            if name not in names:
                problem = f'has no tool "{name}".{did_you_mean(name, names)} It has: {", ".join(names) or "none"}.'
                raise McpFailure(f'MCP server "{server.id}" {problem}', retryable=False)
        return [tool for tool in tools if _allows(server, tool.name)]

    async def call_tool(
        self, server: McpServer, name: str, input: Json, timeout: float, context: McpContext
    ) -> McpResult:
        if not _allows(server, name):
            raise McpFailure(f'"{name}" is not in the `tools` of MCP server "{server.id}".', retryable=False)
        if not isinstance(input, dict | None):
            raise McpFailure(f'The input of MCP tool "{server.id}.{name}" must be an object.', retryable=False)
        result = await (await self._session(server, timeout, context)).call_tool(name, input or {})
        if (size := len(msgspec.json.encode(result.output))) > self._value_bytes:
            message = f'MCP tool "{server.id}.{name}" returned {size:,} bytes; the limit is {self._value_bytes:,}.'
            raise McpFailure(message, may_have_sent=True, retryable=False)
        return result

    async def close(self) -> None:
        """End every connection, and with it every server that we started. Call it before the loop closes."""
        if self._pool is not None:
            await self._pool.close()

    async def _session(self, server: McpServer, timeout: float, context: McpContext) -> "Session":
        launch = await asyncio.to_thread(self._get_ready, server, context)
        if isinstance(launch, McpFailure):
            raise launch
        from toolfleet_tools.mcp.pool import Pool
        from toolfleet_tools.mcp.session import Session

        self._pool = self._pool or Pool(self._idle_seconds, _WIRE_OVERHEAD * self._value_bytes)
        return Session(self._pool, server.id, launch, context, timeout)

    def _get_ready(self, server: McpServer, context: McpContext) -> Launch | McpFailure:
        """All that blocks, the SDK's import included, which the other calls on the loop cannot wait for."""
        import_module("toolfleet_tools.mcp.session")
        try:
            return self._launcher.plan(server, context)
        except ToolfleetError as error:
            message = f'MCP server "{server.id}" cannot be used. {error}'
            return McpFailure(context.redact(message), retryable=isinstance(error, UnavailableError))


def _allows(server: McpServer, name: str) -> bool:
    return server.tools is None or name in server.tools
