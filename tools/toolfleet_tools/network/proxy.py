"""An HTTP proxy for one container, which lets through what its rules allow."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any, TypeAlias

import msgspec

from toolfleet_tools.guest.relay import Stream, pour, relay
from toolfleet_tools.network.layout import Layout
from toolfleet_tools.network.rules import Rules, join_authority, split_authority

Resolve: TypeAlias = Callable[[str, int], Awaitable[list[str]]]

_END_OF_HEAD = b"\r\n\r\n"
_CONNECT_SECONDS = 10.0
_MOST_CONNECTIONS = 128
_MOST_REFUSALS = 5
_REQUEST_LINE = re.compile(
    rb"CONNECT (?P<tunnel>[!-~]+) HTTP/1\.[01]"
    rb"|(?P<method>[A-Z-]+) http://(?:[^/?#@ ]*@)?(?P<authority>[^/?#@\x00- ]+)(?P<rest>[/?]\S*)?"
    rb" (?P<version>HTTP/1\.[01])"
)
_HOP_HEADERS = (b"connection:", b"keep-alive:", b"proxy-")


class _Refusal(Exception):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def read_rules(layout: Layout) -> Rules | None:
    try:
        return msgspec.json.decode(layout.rules.read_bytes(), type=Rules)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


async def _resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class Proxy:
    def __init__(self, layout: Layout, resolve: Resolve = _resolve) -> None:
        self._layout = layout
        self._resolve = resolve
        self._told: set[str] = set()
        self._connections: set[asyncio.Task[Any] | None] = set()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(asyncio.current_task())
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            try:
                await self._serve((reader, writer))
            except _Refusal as refusal:
                await self._refuse((reader, writer), refusal)
            finally:
                self._connections.discard(asyncio.current_task())

    def hang_up(self) -> None:
        """For servers that would keep a connection for ever."""
        for connection in filter(None, self._connections):
            connection.cancel()

    async def _serve(self, tool: Stream) -> None:
        if len(self._connections) > _MOST_CONNECTIONS:  # other tools share this process's open files
            raise _Refusal("503 Service Unavailable", f"A tool may have {_MOST_CONNECTIONS} connections at a time.")
        first, *headers = _lines(await tool[0].readuntil(_END_OF_HEAD))
        request = _REQUEST_LINE.fullmatch(first)
        try:
            if not request:
                raise ValueError
            host, port = split_authority((request["tunnel"] or request["authority"]).decode())
        except ValueError:
            raise _Refusal("400 Bad Request", "The tool sent its proxy something that is not a request.") from None
        far = await self._connect(host, port or 80)
        with closing(far[1]):
            if request["tunnel"]:
                tool[1].write(b"HTTP/1.1 200 Connected" + _END_OF_HEAD)
                await relay(tool, far)
            else:
                path = b"/" + (request["rest"] or b"").removeprefix(b"/")
                far[1].write(_last_on_connection(b" ".join((request["method"], path, request["version"])), headers))
                await _exchange(tool, far)

    async def _connect(self, host: str, port: int) -> Stream:
        rules = read_rules(self._layout) or Rules((), (), 0)
        forward = rules.forward(host, port)
        place = join_authority(host, port)
        if not forward and not rules.lists(host, port):
            entry = host if port in (80, 443) else place
            raise _Refusal("403 Forbidden", f'The tool may not reach {place}. Add "{entry}" to its `network` list.')
        try:
            if forward:
                return await _open([forward[0]], forward[1])
            # The addresses that are checked are those that are dialled: a second look-up could give others.
            addresses = await self._resolve(host, port)
            if allowed := [address for address in addresses if rules.allows(address, port)]:
                return await _open(allowed, port)
        except (OSError, UnicodeError) as error:
            place = join_authority(*forward) if forward else place
            raise _Refusal("502 Bad Gateway", f"{place} could not be reached: {str(error) or 'timed out'}") from error
        raise _Refusal(
            "403 Forbidden",
            f"The tool may not reach {place}, because that is the private address {addresses[0]}. "
            f'If you mean it to, add "{join_authority(addresses[0], port)}" to its `network` list.',
        )

    async def _refuse(self, tool: Stream, refusal: _Refusal) -> None:
        """Clients seldom show a proxy's answer, so the supervisor adds it to the call's error."""
        body = f"{refusal}\n"
        if body not in self._told and len(self._told) < _MOST_REFUSALS:
            self._told.add(body)
            with self._layout.refusals.open("a", encoding="utf-8") as refusals:
                refusals.write(body)
        headers = [b"Content-Type: text/plain", b"Content-Length: %d" % len(body.encode())]
        tool[1].write(_last_on_connection(f"HTTP/1.1 {refusal.status}".encode(), headers) + body.encode())
        tool[1].write_eof()
        # Closing with a body unread would reset the connection, and lose the answer.
        async with asyncio.timeout(1):
            while await tool[0].read(2**16):
                pass


async def _open(addresses: list[str], port: int) -> Stream:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await _open([address], port)
    return await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), _CONNECT_SECONDS)


async def _exchange(tool: Stream, far: Stream) -> None:
    """One request and its response. A client would send its next request, for any host, down the same connection."""
    upload = asyncio.create_task(pour(tool[0], far[1]))
    try:
        while re.match(rb"HTTP/\S+ 1", head := await far[0].readuntil(_END_OF_HEAD)):
            tool[1].write(head)
        status, *headers = _lines(head)
        tool[1].write(_last_on_connection(status, headers))
        await pour(far[0], tool[1])
    finally:
        upload.cancel()


def _lines(head: bytes) -> list[bytes]:
    return head.removesuffix(_END_OF_HEAD).split(b"\r\n")


def _last_on_connection(first: bytes, headers: list[bytes]) -> bytes:
    kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
    return b"\r\n".join((first, *kept, b"Connection: close")) + _END_OF_HEAD
