"""Calls whose answers come over time, as server-sent events."""

from collections.abc import AsyncGenerator
from typing import Annotated, Generic, get_args

from msgspec import Meta

from toolfleet.api.calls.base import Message, Route, T
from toolfleet.api.calls.reads import Offset
from toolfleet.api.feeds import Feeds
from toolfleet_scheduler.views import Ending, RunEvent

MOST_PER_WAIT = 10_000
END = "event: end"
"""The last line of a stream that is complete. One that stops without it can be opened again."""


class Stream(Message, Generic[T], frozen=True):
    def follow(self, feeds: Feeds) -> AsyncGenerator[list[T], None]:
        raise NotImplementedError

    @classmethod
    def answer_type(cls) -> type[T]:
        batch, _ = get_args(cls.follow.__annotations__["return"])
        kind: type[T] = get_args(batch)[0]
        return kind


class FollowEvents(Stream[RunEvent], frozen=True):
    """A run's events until it ends, after the id in `Last-Event-ID` or `after`."""

    route = Route("GET", "/runs/{run}/events")
    run: str
    after: Offset = 0

    def follow(self, feeds: Feeds) -> AsyncGenerator[list[RunEvent], None]:
        return feeds.events(self.run, self.after)


class AwaitEndings(Stream[Ending], frozen=True):
    """One event for each of these runs, when it has ended."""

    route = Route("POST", "/endings")
    runs: Annotated[list[str], Meta(max_length=MOST_PER_WAIT)]

    def follow(self, feeds: Feeds) -> AsyncGenerator[list[Ending], None]:
        return feeds.endings(self.runs)
