"""Opens the SDK's transport for a launch."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from toolfleet_tools.mcp.launch import Launch, Remote, Sandboxed
from toolfleet_tools.sandbox.contract import Program

Streams = tuple[Any, Any]

_KEPT_BYTES = 2**16
_CONNECT_SECONDS = 10.0
_KEEP_ALIVE_SECONDS = 2.0
"""Less than servers allow. A call sent just as the server hangs up would be in doubt."""


@dataclass
class Exchange:
    """The SDK reports every HTTP error alike, though a 401 and a 504 say opposite things about a call's effect."""

    status: int | None = None


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")


class LastWords:
    """The end of what a server wrote to stderr. It may hold secrets."""

    def __init__(self) -> None:
        self.tail = b""

    def add(self, data: bytes) -> None:
        self.tail = (self.tail + data)[-_KEPT_BYTES:]


@asynccontextmanager
async def open_transport(launch: Launch, last_words: LastWords, message_bytes: int) -> AsyncIterator[Streams]:
    _silence_logs()
    match launch:
        case Remote():
            transport = _over_http(launch, message_bytes)
        case Sandboxed():
            transport = _in_sandbox(launch, last_words)
        case Program():
            transport = _on_host(launch, last_words)
    async with transport as streams:
        yield streams


def _silence_logs() -> None:
    """The SDK and its HTTP client log URLs and a server's stray output, either of which may hold a secret."""
    for name in ("mcp.client", "mcp.shared", "client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.getLogger("httpx2").setLevel(logging.WARNING)


@asynccontextmanager
async def _over_http(remote: Remote, message_bytes: int) -> AsyncIterator[Streams]:
    async def forget_status(request: httpx2.Request) -> None:
        # Or a redirect's status would pass for that of the request which follows it.
        if request.method == "POST" and (exchange := current_exchange.get(None)):
            exchange.status = None

    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST" and (exchange := current_exchange.get(None)):
            exchange.status = response.status_code
            if remote.is_sse and response.is_error:
                # The one public error that fails a single request. After any other, the SDK stops sending, and leaves
                # every call to wait for its time-out.
                raise OAuthError(f"HTTP {response.status_code}")

    def new_client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=remote.headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
            event_hooks={"request": [forget_status], "response": [note_status]},
        )

    if remote.is_sse:
        async with sse_client(remote.url, httpx_client_factory=new_client, max_sse_event_size=message_bytes) as streams:
            yield streams
        return
    # Kept open, so that one call's network error does not put all the others in doubt.
    async with (
        new_client() as http,
        streamable_http_client(
            remote.url, http_client=http, max_sse_event_size=message_bytes, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def _on_host(program: Program, last_words: LastWords) -> AsyncIterator[Streams]:
    """The SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER to the declared environment."""
    parameters = StdioServerParameters(command=program.argv[0], args=list(program.argv[1:]), env=dict(program.env))
    with _captured(last_words) as stderr:
        async with stdio_client(parameters, stderr) as streams:
            yield streams


@asynccontextmanager
async def _in_sandbox(launch: Sandboxed, last_words: LastWords) -> AsyncIterator[Streams]:
    def leave() -> None:
        with stack:
            result = command.stop()
            last_words.add(f"{result.log}\n{result.message}".encode())

    stack = ExitStack()
    command = await anyio.to_thread.run_sync(
        lambda: stack.enter_context(launch.sandbox.command(launch.environment, launch.program))
    )
    try:
        async with _on_host(Program(tuple(command.argv)), last_words) as streams:
            yield streams
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(leave)


@contextmanager
def _captured(last_words: LastWords) -> Iterator[TextIO]:
    def drain() -> None:
        with suppress(BlockingIOError):
            last_words.add(os.read(reader, _KEPT_BYTES))

    loop = asyncio.get_running_loop()
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    loop.add_reader(reader, drain)
    with os.fdopen(writer, "w") as stderr:
        try:
            yield stderr
        finally:
            loop.remove_reader(reader)
            drain()
            os.close(reader)
