"""Any number of waits for runs to end, on a few streams."""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from itertools import islice
from typing import TypeAlias

from toolfleet.api.calls.streams import MOST_PER_WAIT, AwaitEndings
from toolfleet.client.transport import Patience, Transport
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_scheduler.planner.draft import NotFoundError
from toolfleet_scheduler.views import Ending

_Batch: TypeAlias = dict[asyncio.Future[Ending], str]
_MOST_STREAMS = 16
_MERGE_AFTER_SECONDS = 0.5


class Waits:
    """Waits that begin together share a stream. When there are too many streams, they are merged."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._new: _Batch = {}
        self._streams: dict[asyncio.Task[None], _Batch] = {}
        self._dispatcher: asyncio.Task[None] | None = None

    async def ending(self, run: str) -> Ending:
        future: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._new[future] = run
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = asyncio.create_task(self._dispatch())
        try:
            return await future
        finally:
            self._new.pop(future, None)
            for stream, batch in self._streams.items():
                # A stream that has given its last ending finishes by itself, which keeps its connection.
                if batch.pop(future, None) is not None and not batch and future.cancelled():
                    stream.cancel()

    async def _dispatch(self) -> None:
        while self._new:
            if len(self._streams) >= _MOST_STREAMS:
                await self._make_room()
            batch = dict(islice(self._new.items(), MOST_PER_WAIT))
            for future in batch:
                del self._new[future]
            stream = asyncio.create_task(self._follow(batch))
            self._streams[stream] = batch
            stream.add_done_callback(lambda ended: self._streams.pop(ended, None))

    async def _make_room(self) -> None:
        ended, _ = await asyncio.wait(self._streams, timeout=_MERGE_AFTER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not ended:
            for stream in [stream for stream, batch in self._streams.items() if len(batch) < MOST_PER_WAIT]:
                self._new |= self._streams.pop(stream)
                stream.cancel()

    async def _follow(self, batch: _Batch) -> None:
        patience = Patience()
        while waiting := _by_run(batch):
            try:
                async with aclosing(self._transport.follow(AwaitEndings(list(waiting)))) as endings:
                    async for ending in endings:
                        patience.renew()
                        _settle(
                            waiting[ending.id],
                            ending if ending.run else NotFoundError(f'There is no run "{ending.id}".'),
                        )
            except UnavailableError as outage:
                await patience.endure(outage)
            except Exception as error:
                _settle(list(batch), error)

    async def close(self) -> None:
        for batch in (self._new, *self._streams.values()):
            _settle(list(batch), InvalidError("This client is closed."))
        tasks = [task for task in (self._dispatcher, *self._streams) if task and task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)


def _by_run(batch: _Batch) -> dict[str, list[asyncio.Future[Ending]]]:
    futures = defaultdict(list)
    for future, run in batch.items():
        if not future.done():
            futures[run].append(future)
    return futures


def _settle(futures: list[asyncio.Future[Ending]], outcome: Ending | Exception) -> None:
    for future in futures:
        if future.done():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
