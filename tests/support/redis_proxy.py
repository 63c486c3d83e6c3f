"""Stands between a fleet's processes and their Redis, to stage what a network can do."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class Trap:
    marker: bytes
    action: Callable[[], object]
    drops: bool
    sprung: threading.Event = field(default_factory=threading.Event)


class RedisProxy:
    def __init__(self, redis_port):
        self._redis_port = redis_port
        self._traps, self._writers, self._silenced = [], set(), set()
        self._is_cut = self._is_silent = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/0"

    def cut(self):
        """Hang up on every connection, old or new."""
        self._is_cut = True
        self._run(self._hang_up())

    def silence(self):
        """Swallow all traffic, and hang up on nobody. Connections that this meets stay silent for good."""
        self._is_silent = True

    def restore(self):
        if self._is_silent:
            self._silenced |= self._writers.copy()
        self._is_cut = self._is_silent = False

    def before_reply(self, marker, action=lambda: None, *, drops=False):
        """Act once Redis has carried out the next request that holds `marker`. Gives an event that is then set."""
        self._traps.append(trap := Trap(marker, action, drops))
        return trap.sprung

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _hang_up(self):
        for writer in self._writers:
            writer.transport.abort()
        if serving := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(serving, timeout=1)

    async def _serve(self, near_reader, near):
        writers, armed = {near}, []
        with suppress(OSError):
            far_reader, far = await asyncio.open_connection("127.0.0.1", self._redis_port)
            writers.add(far)
            self._writers |= writers
            if not self._is_cut:
                await asyncio.gather(
                    self._pour(near_reader, far, lambda data: self._arm(armed, data)),
                    self._pour(far_reader, near, lambda data: self._spring(armed, data)),
                )
        self._traps += armed
        self._writers -= writers
        for writer in writers:
            writer.close()

    async def _pour(self, reader, writer, passes):
        with suppress(OSError):
            while (data := await reader.read(2**16)) and passes(data):
                if not (self._is_silent or writer in self._silenced):
                    writer.write(data)
                    await writer.drain()
        writer.close()

    def _arm(self, armed, request):
        if not armed and (trap := next((each for each in self._traps if each.marker in request), None)):
            self._traps.remove(trap)
            armed.append(trap)
        return True

    def _spring(self, armed, reply):
        if not armed or reply.startswith(b"-NOSCRIPT"):
            return True
        trap = armed.pop()
        trap.action()
        trap.sprung.set()
        return not trap.drops
