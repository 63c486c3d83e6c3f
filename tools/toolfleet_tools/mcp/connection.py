"""One live connection to a server, shared by the calls that are in flight."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import Client, MCPError

from toolfleet_tools.mcp.launch import Launch, Remote
from toolfleet_tools.mcp.transports import Exchange, LastWords, Streams, current_exchange, open_transport

_FAREWELL_SECONDS = 5.0


class Connection:
    """The SDK must be entered and left by one task, so each connection has a task of its own."""

    def __init__(self, launch: Launch, message_bytes: int) -> None:
        self.last_words = LastWords()
        self.handshake = Exchange()
        self.error: BaseException | None = None
        """Why it could not be opened, or broke."""
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._ended = asyncio.Event()
        self._scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run(launch, message_bytes))

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    async def client(self) -> Client | None:
        """None if it has ended."""
        await self._settled.wait()
        return None if self.has_ended else self._client

    def close(self) -> None:
        """Begin to close it. `task` ends once the server's process is gone."""
        self._ended.set()
        grace = _FAREWELL_SECONDS if self._settled.is_set() else 0
        self._scope.deadline = min(self._scope.deadline, anyio.current_time() + grace)

    async def _run(self, launch: Launch, message_bytes: int) -> None:
        current_exchange.set(self.handshake)
        # Older stdio and SSE servers die of the SDK's probe for newer protocols, so they get the handshake first.
        may_probe = isinstance(launch, Remote) and not launch.is_sse
        try:
            with self._scope:
                await self._hold(launch, message_bytes, "auto" if may_probe else "legacy")
                if not may_probe and self._refused_handshake():
                    await self._hold(launch, message_bytes, "auto")
        finally:
            self._ended.set()
            self._settled.set()

    async def _hold(self, launch: Launch, message_bytes: int, mode: str) -> None:
        self.error = None
        transport = self._watched(launch, message_bytes)
        try:
            # Checking a result can only fail a call that has already had its effect.
            async with Client(transport, mode=mode, cache=None, validate_tool_results=False) as self._client:
                self._settled.set()
                await self._ended.wait()
        except Exception as error:
            self.error = error
            while isinstance(self.error, BaseExceptionGroup):
                self.error = self.error.exceptions[0]

    def _refused_handshake(self) -> bool:
        return isinstance(self.error, MCPError) and not self._settled.is_set() and not self.has_ended

    @asynccontextmanager
    async def _watched(self, launch: Launch, message_bytes: int) -> AsyncIterator[Streams]:
        """The SDK tells only the next call that a server has gone, and by then that call would be in doubt."""

        async def relay() -> None:
            with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await sender.send(message)
            self._ended.set()

        sender, receiver = anyio.create_memory_object_stream[Any]()
        with sender, receiver:
            async with (
                open_transport(launch, self.last_words, message_bytes) as (incoming, outgoing),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(relay)
                yield receiver, outgoing
                tasks.cancel_scope.cancel()
