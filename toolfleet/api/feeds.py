"""News of runs, pushed. Waiting holds no thread and no connection of its own.

Each feed gives a batch at once and then at least every few seconds, if only an empty one.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from toolfleet.api.bells import Bells
from toolfleet_scheduler import reports
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.views import RunEvent, RunView, View

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_LOOK_ANYWAY_SECONDS = 5.0
"""A connection can die without a word, and a deleted run sends no message."""
_EVENTS_PER_BATCH = 1000


class Ending(View, frozen=True):
    id: str
    run: RunView | None
    """None if there is no such run."""


class Feeds:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._bells = Bells(operations.store.connection)
        # Their own threads, so that a crowd of streams never stands in line before a request.
        self._threads = ThreadPoolExecutor(2, "toolfleet-feeds")

    async def look(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def events(self, run: str, after: int) -> AsyncGenerator[list[RunEvent], None]:
        with self._bells.hang([keys.events(run)]) as bell:
            await self.look(self._bells.hurry)
            while True:
                has_ended, events = await self.look(self._events, run, after)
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
            await self.look(self._bells.hurry)
            rung: set[str] = set()
            look_at_all = 0.0
            while True:
                if time.monotonic() >= look_at_all:
                    rung, look_at_all = set(awaited), time.monotonic() + _LOOK_ANYWAY_SECONDS
                endings = await self.look(self._endings, [awaited[channel] for channel in rung if channel in awaited])
                yield endings
                for ending in endings:
                    del awaited[keys.status_channel(ending.id)]
                if not awaited:
                    return
                rung = await bell.wait(look_at_all - time.monotonic())

    def _endings(self, runs: list[str]) -> list[Ending]:
        views = {view.id: view for view in reports.run_views(self._operations.store.view(), runs)}
        return [Ending(run, views.get(run)) for run in runs if run not in views or views[run].status in ENDED]

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._bells.close()
