"""Starts that arrive while a commit is under way share the next one, which costs little more than each would alone."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from toolfleet.api.calls.starts import StartRun
from toolfleet.api.threads import Threads
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.views import RunView

_Line: TypeAlias = list[tuple[StartRun, asyncio.Future[RunView | None]]]
_MOST_PER_COMMIT = 100


class Intake:
    def __init__(self, operations: Operations, threads: Threads) -> None:
        self._operations = operations
        self._threads = threads
        self._lines: dict[object, _Line] = {}
        self._clerks: set[asyncio.Task[None]] = set()

    async def start(self, call: StartRun, credentials: str, admit: Callable[[], object]) -> RunView | None:
        """None if any start of the commit failed. The call must have its id, so that it can then be tried alone."""
        alike = (credentials, call.workflow, call.mock, call.scenario, call.traceparent)
        if alike not in self._lines:
            self._lines[alike] = []
            self._clerks.add(clerk := asyncio.create_task(self._serve(alike, admit)))
            clerk.add_done_callback(self._clerks.discard)
        answer: asyncio.Future[RunView | None] = asyncio.get_running_loop().create_future()
        self._lines[alike].append((call, answer))
        return await answer

    async def _serve(self, alike: object, admit: Callable[[], object]) -> None:
        line = self._lines[alike]
        while batch := line[:_MOST_PER_COMMIT]:
            del line[:_MOST_PER_COMMIT]
            views: dict[str | None, RunView] = {}
            with suppress(Exception):  # Tried alone, each gets its own error.
                views = await self._threads.run(self._commit, [call for call, _ in batch], admit)
            for call, answer in batch:
                if not answer.cancelled():
                    answer.set_result(views.get(call.id))
        del self._lines[alike]

    def _commit(self, calls: list[StartRun], admit: Callable[[], object]) -> dict[str | None, RunView]:
        admit()
        ids = calls[0].start(self._operations, [call.input for call in calls], [call.id or "" for call in calls])
        return {view.id: view for view in self._operations.views(ids)}
