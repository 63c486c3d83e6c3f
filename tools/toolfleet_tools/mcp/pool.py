"""Keeps one connection for each server that is in use."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from toolfleet_tools.mcp.connection import Connection
from toolfleet_tools.mcp.launch import Launch

_MOST_IDLE = 16
"""A server with a folder per run is a container per run, and those must not pile up."""


class Pool:
    def __init__(self, idle_seconds: float, message_bytes: int) -> None:
        self._idle_seconds = idle_seconds
        self._message_bytes = message_bytes
        self._current: dict[str, Connection] = {}
        self._open: set[Connection] = set()
        self._users: Counter[Connection] = Counter()
        self._idle: dict[Connection, asyncio.TimerHandle] = {}

    @contextmanager
    def lease(self, scope: str, launch: Launch) -> Iterator[Connection]:
        key = repr((scope, launch))
        connection = self._current.get(key)
        if connection is None or connection.has_ended:
            connection = self._current[key] = Connection(launch, self._message_bytes)
            self._open.add(connection)
            connection.task.add_done_callback(lambda _: self._forget(connection))
        self._wake(connection)
        self._users[connection] += 1
        try:
            yield connection
        finally:
            self._users[connection] -= 1
            if not self._users[connection]:
                del self._users[connection]
                self._rest(connection, is_current=self._current.get(key) is connection)

    def retire(self, connection: Connection) -> None:
        """Give it no new calls, and close it after those that it has."""
        self._current = {key: kept for key, kept in self._current.items() if kept is not connection}

    async def close(self) -> None:
        for connection in self._open:
            connection.close()
        await asyncio.gather(*(connection.task for connection in self._open))

    def _rest(self, connection: Connection, is_current: bool) -> None:
        if not is_current:
            connection.close()
            return
        self._idle[connection] = asyncio.get_running_loop().call_later(self._idle_seconds, connection.close)
        if len(self._idle) > _MOST_IDLE:
            self._wake(oldest := next(iter(self._idle)))
            oldest.close()

    def _wake(self, connection: Connection) -> None:
        if timer := self._idle.pop(connection, None):
            timer.cancel()

    def _forget(self, connection: Connection) -> None:
        self._wake(connection)
        self.retire(connection)
        self._open.discard(connection)
