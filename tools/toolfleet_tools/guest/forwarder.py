"""Leads connections from the sandbox's loopback, through the gate's socket, to the proxy outside."""

import asyncio
import socket
import threading
from contextlib import closing, suppress

from .relay import Stream, relay
from .wire import GATE_REFUSALS, GATE_SOCKET, PROXY_PORT

_PATIENCE = 60.0
"""Seconds to wait for a proxy. If it died with its worker, the adopter starts another."""


class Forwarder:
    def __init__(self, gate: str) -> None:
        self._gate = gate
        self._loop = asyncio.new_event_loop()
        self._listen(PROXY_PORT, b"")
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def forward(self, ports: list[int]) -> None:
        for port in ports:
            self._listen(port, b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % port)

    def refusals(self) -> str:
        with open(f"{self._gate}/{GATE_REFUSALS}", encoding="utf-8") as file:
            return file.read()

    def _listen(self, port: int, greeting: bytes) -> None:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError, EOFError):
                await self._lead_out((reader, writer), greeting)

        listener = socket.create_server(("127.0.0.1", port))
        asyncio.run_coroutine_threadsafe(asyncio.start_server(serve, sock=listener), self._loop)

    async def _lead_out(self, tool: Stream, greeting: bytes) -> None:
        reader, writer = await self._connect()
        with closing(writer):
            if greeting:
                writer.write(greeting)
                if not (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
                    return
            await relay(tool, (reader, writer))

    async def _connect(self) -> Stream:
        deadline = self._loop.time() + _PATIENCE
        while True:
            try:
                return await asyncio.open_unix_connection(f"{self._gate}/{GATE_SOCKET}")
            except (FileNotFoundError, ConnectionRefusedError):
                if self._loop.time() > deadline:
                    raise
            await asyncio.sleep(0.02)
