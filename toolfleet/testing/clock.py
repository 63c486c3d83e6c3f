"""Skipping time on a private Redis."""

from dataclasses import dataclass

from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.store import Store


@dataclass(frozen=True)
class Lull:
    """A moment at which nothing was queued, claimed or being planned."""

    next_timer: float | None
    has_asks: bool
    """Whether any step waited for a person."""


class Clock:
    """All runs share it. It moves only in a lull, and only to the earliest timer of any run, so each run sees its own
    timers fire in order, and none is timed out by another's wait."""

    def __init__(self, store: Store, queue: str) -> None:
        self._store = store
        self._work = (keys.ready(queue), keys.LEASES, keys.CONTINUATIONS)
        self._ahead = 0.0

    def lull(self) -> Lull | None:
        connection = self._store.connection
        if connection.call("EXISTS", *self._work):
            return None
        with connection.translating(), connection.redis.pipeline(transaction=True) as at_once:
            at_once.exists(*self._work).exists(keys.ASKS).zrange(keys.TIMERS, 0, -1, withscores=True)
            is_busy, has_asks, timers = at_once.execute()
        return (
            None if is_busy else Lull(next((due for text, due in timers if _moves_a_run(text)), None), bool(has_asks))
        )

    def skip_to(self, instant: float) -> None:
        """And fire what is due then."""
        self._set(self._ahead + max(0.0, instant - self._read()[0]))
        self._store.fire(self._read()[1], "timers")

    def start_over(self, ahead: float) -> None:
        """Forget the timers of earlier runs, and be this many seconds ahead of the real time."""
        self._store.connection.call("DEL", keys.TIMERS, keys.ASKS)
        self._set(ahead)
        self._read()

    def _read(self) -> tuple[float, list[str]]:
        """The time and the timers that are due. Only a script tells this process that the time has changed."""
        due, *_ = self._store.connection.run("due", {"most": -1})
        return self._store.connection.now(), due

    def _set(self, ahead: float) -> None:
        connection, step = self._store.connection, ahead - self._ahead
        if step:
            # Or else the worker would count as dead until its next heartbeat.
            members = connection.call("ZRANGE", keys.HEARTBEATS, 0, -1) if step > 0 else []
            beats: list[tuple[object, ...]] = [("ZINCRBY", keys.HEARTBEATS, step, member) for member in members]
            connection.call_all([*beats, ("SET", keys.CLOCK, ahead)])
            self._ahead = ahead


def _moves_a_run(timer: str) -> bool:
    """The others only forget things."""
    event = decode(timer, Event)
    return event.run != FLEET or event.kind == "release"
