"""Straight to Redis: a fleet's, or local mode's."""

import asyncio
import weakref
from collections.abc import AsyncGenerator, Sequence
from contextlib import ExitStack, aclosing, closing
from functools import cached_property
from pathlib import Path

import msgspec

from toolfleet.api.calls.base import Call, Caller, T
from toolfleet.api.calls.streams import Stream
from toolfleet.api.feeds import Feeds
from toolfleet.api.threads import Threads
from toolfleet.identity import user_name
from toolfleet.session import Session
from toolfleet.settings import Settings
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_language.values import to_json
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.store.connection import RedisUnavailableError
from toolfleet_scheduler.views import Ending

_THREADS = 8
_SERVE_EVERY_SECONDS = 1.5


class Direct:
    def __init__(self, settings: Settings) -> None:
        self._caller = Caller(user_name(), "admin")
        self._closing = ExitStack()
        self._session = self._closing.enter_context(Session(settings))
        self._threads = self._closing.enter_context(closing(Threads(_THREADS, "toolfleet-client")))
        # One thread connects and starts local mode's processes, so that each happens once.
        self._steward = self._closing.enter_context(closing(Threads(1, "toolfleet-steward")))
        self._operations: Operations | None = None
        # This also runs when the program exits, or drops a client that it never closed.
        self._finish = weakref.finalize(self, self._closing.close)

    async def _connect(self) -> Operations:
        if not self._finish.alive:
            raise InvalidError("This client is closed.")
        if self._operations is None:
            self._operations = await self._steward.run(lambda: self._session.operations)
        return self._operations

    @cached_property
    def _feeds(self) -> Feeds:
        return self._closing.enter_context(closing(Feeds(self._session.operations)))

    async def ask(self, call: Call[T]) -> T:
        operations = await self._connect()
        return await self._threads.run(lambda: _as_if_sent(call).perform(operations, self._caller))

    async def follow(self, stream: Stream[T]) -> AsyncGenerator[T, None]:
        await self._connect()
        async with aclosing(stream.follow(self._feeds)) as batches:
            async for batch in batches:
                for item in batch:
                    yield item
                await self._connect()

    async def glance(self, run: str) -> Ending | None:
        try:
            endings = await self._threads.run((await self._connect()).endings, [run])
        except UnavailableError:
            return None
        return next((ending for ending in endings if ending.run), None)

    def batches(self, inputs: Sequence[Json]) -> list[slice]:
        return [slice(0, len(inputs))]

    async def attend(self, run: str) -> None:
        while self._session.is_local:
            await self._steward.run(self._serve, await self._connect(), run)
            await asyncio.sleep(_SERVE_EVERY_SECONDS)

    def _serve(self, operations: Operations, run: str) -> None:
        try:
            if operations.run(run).status not in ENDED:
                self._session.serve(run)
        except RedisUnavailableError:
            self._session.revive()

    async def remember_project(self, bundle: Bundle, root: Path) -> None:
        await self._steward.run(self._session.remember_project, bundle, root)

    async def close(self) -> None:
        if self._finish.alive:
            await self._steward.run(self._finish)


def _as_if_sent(call: Call[T]) -> Call[T]:
    """So that dates, tuples and wrong types fare as they do over HTTP."""
    try:
        return msgspec.json.decode(to_json(call), type=type(call))
    except msgspec.ValidationError as error:
        raise InvalidError(f"{error}.") from None
