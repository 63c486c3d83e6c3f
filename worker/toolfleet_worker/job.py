"""One claimed attempt, as the code that performs it sees it."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Failure, Outcome, Placement, Verdict
from toolfleet_scheduler.store.connection import RedisUnavailableError
from toolfleet_scheduler.store.leases import Lease
from toolfleet_tools.sandbox.contract import Container
from toolfleet_worker.flights import Flight

T = TypeVar("T")
log = logging.getLogger("toolfleet.worker")

START_SECONDS = 10.0
"""How long after its placement was recorded a call may still begin."""
_RETRY_SECONDS = 0.25


def through_outages(action: Callable[[], T], give_up: Event) -> T:
    """Whatever is in hand is kept until Redis is back."""
    while True:
        try:
            return action()
        except RedisUnavailableError:
            if give_up.wait(_RETRY_SECONDS):
                raise


@dataclass
class Job:
    lease: Lease
    flight: Flight
    node: Node
    give_up: Event
    container: Container | None = field(default=None, init=False)
    """Removed only once the outcome is committed."""
    has_begun: bool = field(default=False, init=False)
    start_by: float = field(default=0.0, init=False)
    """By `time.monotonic`, once it is placed."""

    def place(self, engine: str, container: str) -> bool:
        """Record that the call is about to begin. It may only if this is true, and only until `start_by`."""

        def attempt() -> bool:
            self.start_by, now = time.monotonic() + START_SECONDS, self.lease.store.connection.now()
            placed = self.lease.place(Placement(engine, container, now + START_SECONDS + self.node.step.timeout))
            # A worker that was frozen here must not begin late.
            return placed and time.monotonic() < self.start_by

        self.has_begun = through_outages(attempt, self.give_up)
        return self.has_begun

    def report(self, kind: str, text: str) -> None:
        with suppress(RedisUnavailableError):
            self.lease.report(kind, text)

    def failure(self, kind: str, message: str, traceback: str = "") -> Failure:
        return Failure(kind, message, self.node.task_name, traceback)

    def failed(self, verdict: Verdict, kind: str, message: str) -> Outcome:
        return Outcome(verdict, failure=self.failure(kind, message))
