"""One Redis subscription and one thread, for any number of coroutines that wait for news."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread, current_thread
from typing import Any

from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.connection import Connection

_RECONNECT_SECONDS = 0.25
_REST_SECONDS = 1.0


class Bell:
    """Says which channels have news. A message only says when to look; the keys hold the truth."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()
        self._channels: set[str] = set()

    def ring(self, channel: str) -> None:
        with suppress(RuntimeError):  # Its loop has closed.
            self._loop.call_soon_threadsafe(self._note, channel)

    def _note(self, channel: str) -> None:
        self._channels.add(channel)
        self._rung.set()

    async def wait(self, seconds: float) -> set[str]:
        """Empty if the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        self._rung.clear()
        channels, self._channels = self._channels, set()
        return channels


class Bells:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._bells: dict[str, set[Bell]] = {}
        self._changed: set[str] = set()
        self._lock = Lock()
        self._closed = Event()
        self._own_channel = keys.listener_channel(secrets.token_hex(8))
        self._thread: Thread | None = None

    @contextmanager
    def hang(self, channels: Iterable[str]) -> Iterator[Bell]:
        """A channel also rings when its subscription begins, or begins again, so no news falls in a gap."""
        bell, channels = Bell(), set(channels)
        with self._lock:
            for channel in channels:
                self._bells.setdefault(channel, set()).add(bell)
            self._changed |= channels
            if self._thread is None:
                self._thread = Thread(target=self._listen_forever, name="toolfleet-bells", daemon=True)
                self._thread.start()
        try:
            yield bell
        finally:
            with self._lock:
                for channel in channels:
                    self._bells[channel].remove(bell)
                    if not self._bells[channel]:
                        del self._bells[channel]
                self._changed |= channels

    def hurry(self) -> None:
        """Wake the thread, which alone may touch the subscription, so that new bells work at once. This blocks."""
        self._connection.call("PUBLISH", self._own_channel, "")

    def close(self) -> None:
        self._closed.set()
        if self._thread is not None and self._thread is not current_thread():
            with suppress(UnavailableError):
                self.hurry()
            self._thread.join(2 * _REST_SECONDS)

    def _listen_forever(self) -> None:
        while not self._closed.is_set():
            try:
                with self._connection.translating(), self._connection.redis.pubsub() as subscription:
                    self._listen(subscription)
            except UnavailableError:
                self._closed.wait(_RECONNECT_SECONDS)

    def _listen(self, subscription: Any) -> None:
        subscription.subscribe(self._own_channel)
        subscribed: set[str] = set()
        with self._lock:
            self._changed = set(self._bells)
        while not self._closed.is_set():
            with self._lock:
                changed, self._changed = self._changed, set()
                wanted = {channel for channel in changed if channel in self._bells}
            if new := wanted - subscribed:
                subscription.subscribe(*new)
            if old := (changed - wanted) & subscribed:
                subscription.unsubscribe(*old)
            subscribed |= new
            subscribed -= old
            if message := subscription.get_message(timeout=_REST_SECONDS):
                with self._lock:
                    bells = tuple(self._bells.get(message["channel"], ()))
                for bell in bells:
                    bell.ring(message["channel"])
