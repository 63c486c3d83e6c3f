"""News of runs, pushed. Waiting holds no thread and no connection of its own.

Each feed gives a batch at once and then at least every few seconds, if only an empty one.
"""

import time
from collections.abc import AsyncGenerator, Sequence

from toolfleet.api.bells import Bells
from toolfleet.api.threads import Threads
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.views import Ending, RunEvent

_LOOK_ANYWAY_SECONDS = 5.0
"""A connection can die without a word, and a deleted run sends no message."""
_EVENTS_PER_BATCH = 1000


class Feeds:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._bells = Bells(operations.store.connection)
        # Their own threads, so that a crowd of streams never stands in line before a request.
        self.threads = Threads(2, "toolfleet-feeds")

    async def events(self, run: str, after: int) -> AsyncGenerator[list[RunEvent], None]:
        with self._bells.hang([keys.events(run)]) as bell:
            await self.threads.run(self._bells.hurry)
            while True:
                has_ended, events = await self.threads.run(self._events, run, after)
                yield events
                after += len(events)
                if len(events) < _EVENTS_PER_BATCH:
                    if has_ended:
                        return
                    await bell.wait(_LOOK_ANYWAY_SECONDS)

    def _events(self, run: str, after: int) -> tuple[bool, list[RunEvent]]:
        # In this order: an end that is seen first has all its events before it.
        has_ended = self._operations.run(run).status in ENDED
        return has_ended, self._operations.events(run, after, limit=_EVENTS_PER_BATCH)

    async def endings(self, runs: Sequence[str]) -> AsyncGenerator[list[Ending], None]:
        awaited = {keys.status_channel(run): run for run in runs}
        with self._bells.hang(awaited) as bell:
            await self.threads.run(self._bells.hurry)
            rung: set[str] = set()
            look_at_all = 0.0
            while True:
                if time.monotonic() >= look_at_all:
                    rung, look_at_all = set(awaited), time.monotonic() + _LOOK_ANYWAY_SECONDS
                endings = await self.threads.run(
                    self._operations.endings, [awaited[channel] for channel in rung if channel in awaited]
                )
                yield endings
                for ending in endings:
                    del awaited[keys.status_channel(ending.id)]
                if not awaited:
                    return
                rung = await bell.wait(look_at_all - time.monotonic())

    def close(self) -> None:
        self.threads.close()
        self._bells.close()
