"""The way to a fleet, and patience with its outages."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Protocol

from toolfleet.api.calls.base import Call, T
from toolfleet.api.calls.streams import Stream
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.views import Ending

log = logging.getLogger("toolfleet.client")
_BRIEF_SECONDS = 5.0
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2.0


class Transport(Protocol):
    """`ask` and `follow` raise `UnavailableError` in an outage."""

    async def ask(self, call: Call[T]) -> T: ...

    def follow(self, stream: Stream[T]) -> AsyncGenerator[T, None]: ...

    async def glance(self, run: str) -> Ending | None:
        """Its ending, if it has one and looking is far cheaper than waiting: of many runs, most have ended by now."""

    def batches(self, inputs: Sequence[Json]) -> list[slice]:
        """Parts that each fit one call."""

    async def attend(self, run: str) -> None:
        """Keep the run moving, for as long as this is awaited. It returns at once where others see to that."""

    async def remember_project(self, bundle: Bundle, root: Path) -> None: ...

    async def close(self) -> None: ...


class Patience:
    """Pauses between tries. With `seconds`, it gives up once an outage has lasted that long."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._since: float | None = None

    async def endure(self, outage: UnavailableError) -> None:
        if self._since is None:
            self._since = time.monotonic()
            if self._seconds is None:
                log.warning("%s Waiting for it to come back.", outage)
        lasted = time.monotonic() - self._since
        if self._seconds is not None and lasted >= self._seconds:
            raise outage
        await asyncio.sleep(min(_FIRST_PAUSE_SECONDS + lasted / 2, _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1))

    def renew(self) -> None:
        self._since = None


async def insist(transport: Transport, call: Call[T], seconds: float | None = _BRIEF_SECONDS) -> T:
    """Only for a call that is safe to repeat."""
    patience = Patience(seconds)
    while True:
        try:
            return await transport.ask(call)
        except UnavailableError as outage:
            await patience.endure(outage)
