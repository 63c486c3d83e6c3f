"""The scheduler process: fires timers, plans what dead processes left, expires leases and re-sends lost messages.

Any number may run. All that they do is checked by its commit, so two that do the same thing do it once.
"""

import logging
import os
import secrets
import socket
import time
from collections.abc import Callable
from functools import partial
from threading import Event as Flag

from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.lanes import Lane, free_dead_lanes
from toolfleet_scheduler.planner import attempts
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Ref
from toolfleet_scheduler.store import keys, leases, members
from toolfleet_scheduler.store.messages import sent_at
from toolfleet_scheduler.store.store import Store

log = logging.getLogger("toolfleet.scheduler")

_BATCH = 256
_LONGEST_SLEEP = 0.1
_ROUND_SECONDS = 1.0
_UNCLAIMED_SECONDS = 3.0
"""How long a message that has left its queue may take to become a claim."""


class Scheduler:
    """With a `lane`, it serves only the runs of that lane, and fires no schedule."""

    def __init__(self, store: Store, lease_seconds: float, lane: Lane | None = None) -> None:
        self._store = store
        self._lease_seconds = lease_seconds
        self._lane = lane
        identity = f"scheduler-{secrets.token_hex(4)}"
        self._member = members.Member(identity, "scheduler", socket.gethostname(), os.getpid(), store.connection.now())
        self._next_round = 0.0
        self._last_answer = time.monotonic()
        uptime = store.connection.call("INFO", "server")["uptime_in_seconds"] if store.rules.fleet else lease_seconds
        self._quiet_until = time.monotonic() + lease_seconds - uptime

    def run(self, stop: Flag) -> None:
        outage = False
        while not stop.is_set():
            try:
                pause, outage = self.tick(), False
            except UnavailableError as error:
                if not outage:
                    log.warning("%s Trying again.", error)
                pause, outage = 0.5, True
                self._stay_quiet()
            except Exception:
                log.exception("A round failed. Trying again.")
                pause = 1.0
            stop.wait(pause)
        if not outage:
            members.leave(self._store.connection, self._member.id)

    def tick(self) -> float:
        """Do what is due. Gives the seconds until it is worth looking again."""
        store = self._store
        timers, left, expired, next_timer = store.connection.run("due", {"most": -1 if self._lane else _BATCH})
        # A Redis that hangs and then answers raises nothing, whichever request it was that waited.
        if time.monotonic() - self._last_answer > self._lease_seconds / 2:
            self._stay_quiet()
        self._last_answer = time.monotonic()
        timers, left = self._mine(timers, _run_of_event), self._mine(left, _run_of_event)
        store.fire(timers, "timers")
        store.fire(left, "continuations")
        if not self._is_quiet() and (expired := self._mine(expired, lambda ref: Ref.parse(ref).run)):
            log.warning("Recovering %d steps whose workers stopped answering.", len(expired))
            leases.expire(store, map(Ref.parse, expired))
        if time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + min(_ROUND_SECONDS, self._lease_seconds / 3)
            self._round()
        if timers or left:
            return 0.0
        return min(_LONGEST_SLEEP, max(0.0, float(next_timer or "inf") - store.connection.now()))

    def _stay_quiet(self) -> None:
        """Workers could not renew their leases while Redis was away, so they get one lease period to do it."""
        self._quiet_until = time.monotonic() + self._lease_seconds

    def _is_quiet(self) -> bool:
        return time.monotonic() < self._quiet_until

    def _mine(self, texts: list[str], run_of: Callable[[str], str | None]) -> list[str]:
        if self._lane is None or not texts:
            return texts
        runs = {text: run_of(text) for text in texts}
        served = self._lane.served({run for run in runs.values() if run}) | {FLEET}
        return [text for text, run in runs.items() if run in served]

    def _round(self) -> None:
        store = self._store
        members.beat(store.connection, self._member, self._lease_seconds)
        if not self._is_quiet():
            members.forget_dead(store.connection)
        if self._lane is not None:
            self._lane.take_on_holders()
            self._resend(self._lane.queue)
            return
        if not store.rules.fleet:
            free_dead_lanes(store)
        for queue in store.connection.call("SMEMBERS", keys.QUEUES):
            self._resend(queue)

    def _resend(self, queue: str) -> None:
        """A lost message looks like a backlog, unless the queue is empty or its oldest message is newer."""
        connection = self._store.connection
        cutoff = connection.now() - _UNCLAIMED_SECONDS
        if not connection.call("ZRANGEBYSCORE", keys.ready(queue), "-inf", cutoff, "LIMIT", 0, 1):
            return
        try:
            oldest = connection.call("LINDEX", queue, -1)
        except UnicodeDecodeError:  # Another producer's. As with any such item, a worker must take it first.
            return
        if oldest:
            cutoff = min(cutoff, (sent_at(oldest) or 0.0) - _UNCLAIMED_SECONDS)
        if lost := connection.call("ZRANGEBYSCORE", keys.ready(queue), "-inf", cutoff, "LIMIT", 0, _BATCH):
            log.warning("Sending %d lost messages to the queue %s again.", len(lost), queue)
        for ref in lost:
            self._store.transact(partial(_resend, Ref.parse(ref)))


def _resend(ref: Ref, draft: Draft) -> None:
    attempts.resend(Node(draft, ref))


def _run_of_event(text: str) -> str | None:
    event = decode(text, Event)
    return None if event.run == FLEET and event.kind == "schedule" else event.run
