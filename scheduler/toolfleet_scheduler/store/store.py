"""Decide, then write: runs the planner on a snapshot, and commits if what it read still holds."""

import logging
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal, TypeVar

from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler import cells
from toolfleet_scheduler.cells import Cell
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.planner.changes import FLEET, Changes, Event
from toolfleet_scheduler.planner.draft import Draft, Rules
from toolfleet_scheduler.planner.engine import conclude, plan
from toolfleet_scheduler.store import commits, keys
from toolfleet_scheduler.store.connection import Connection
from toolfleet_scheduler.store.snapshot import Bundles, RedisSnapshot

T = TypeVar("T")
Source = Literal["timers", "continuations"]
log = logging.getLogger("toolfleet.store")

FORMAT_VERSION = 1
_FOLLOW_SECONDS = 0.5
"""How long a committer plans its own continuations before it leaves them to a scheduler."""
_EVENTS_PER_COMMIT = 32
_BROKEN_EVENT_SECONDS = 60


class Store:
    def __init__(self, url: str, rules: Rules) -> None:
        self.connection = Connection(url)
        self.rules = rules
        self.bundles = Bundles(self.connection)
        self._check_format()

    def _check_format(self) -> None:
        version = self.connection.call("GET", keys.FORMAT)
        if version is None:
            self.connection.call("SET", keys.FORMAT, FORMAT_VERSION, "NX")
        elif int(version) > FORMAT_VERSION:
            raise UnavailableError(
                f"This Redis holds storage format {version}, and this Toolfleet reads up to {FORMAT_VERSION}. "
                "Upgrade Toolfleet. Nothing was changed."
            )

    @cached_property
    def installation(self) -> str:
        if self.connection.call("GET", keys.INSTALLATION) is None:
            self.connection.call("SET", keys.INSTALLATION, secrets.token_hex(8), "NX")
        return str(self.connection.call("GET", keys.INSTALLATION))

    def snapshot(self, known: Mapping[Cell, str | None] | None = None) -> RedisSnapshot:
        return RedisSnapshot(self.connection, self.bundles, known or {})

    def view(self, snapshot: RedisSnapshot | None = None) -> Draft:
        """A draft to read from, which is never committed."""
        return Draft(snapshot or self.snapshot(), self.connection.now(), self.rules)

    def transact(
        self,
        decide: Callable[[Draft], T],
        snapshot: RedisSnapshot | None = None,
        *,
        new_work: bool = False,
        receipt: Cell | None = None,
        pickup: commits.Pickup | None = None,
    ) -> T:
        """Commit a decision, making it again until what it read still holds, then plan what follows from it.

        `snapshot` may hold guesses, since they are checked. `receipt` is a cell that is set
        for a decision that cannot tell by itself that it was applied and its reply lost.
        """
        while True:
            snapshot = snapshot or self.snapshot()
            draft = self.view(snapshot)
            try:
                value = decide(draft)
                changes = conclude(draft)
            except UnavailableError:
                raise
            except Exception:
                if not snapshot.is_stale():
                    raise
            else:
                if (following := self._commit(changes, draft.now, snapshot, receipt, new_work, pickup)) is not None:
                    snapshot.known.update(changes.cells)
                    self.follow(following)
                    return value
            snapshot = None

    def follow(self, continuations: list[str]) -> None:
        """Plan continuations, and theirs. Whatever is left undone here, a scheduler does."""
        deadline = time.monotonic() + _FOLLOW_SECONDS
        try:
            while continuations and time.monotonic() < deadline:
                batch, continuations = continuations[:_EVENTS_PER_COMMIT], continuations[_EVENTS_PER_COMMIT:]
                continuations += self._plan_stored(batch, "continuations")
            if continuations:
                self._reschedule("continuations", continuations, 0)
        except UnavailableError as error:
            log.warning("Left to the scheduler: %s", error)

    def fire(self, events: list[str], source: Source) -> None:
        following = []
        for first in range(0, len(events), _EVENTS_PER_COMMIT):
            following += self._plan_stored(events[first : first + _EVENTS_PER_COMMIT], source)
        self.follow(following)

    def _plan_stored(self, texts: list[str], source: Source) -> list[str]:
        """Plan stored events in one commit, or one by one if that fails. Gives the continuations that follow."""
        events = [decode(text, Event) for text in texts]
        while True:
            snapshot = self.snapshot()
            try:
                following = self._try_events(events, source, snapshot)
            except UnavailableError:
                raise
            except Exception as error:
                if len(events) == 1 and not snapshot.is_stale() and self._is_pending(texts[0], source):
                    return self._give_up(events[0], source, error)
                following = None
            if following is not None:
                return following
            if len(texts) > 1:
                return [text for one in texts for text in self._plan_stored([one], source)]
            if not self._is_pending(texts[0], source):
                return []

    def _try_events(self, events: Sequence[Event], source: Source, snapshot: RedisSnapshot) -> list[str] | None:
        draft = self.view(snapshot)
        for event in events:
            if event.kind == "drain":
                snapshot.inbox(event.ref)  # It brings the cells below with it.
        refs = [event.ref for event in events if event.run != FLEET]
        of_runs = (cell(ref.run) for ref in refs for cell in (cells.spec, cells.paused, cells.lane))
        draft.peek_all((*of_runs, *(cells.step(above) for ref in refs for above in ref.lineage())))
        (draft.changes.fired if source == "timers" else draft.changes.continued).extend(events)
        for event in events:
            # An earlier event of this commit may have cleared or moved the timer.
            if event not in draft.changes.timers:
                plan(draft, event)
        return self._commit(conclude(draft), draft.now, snapshot)

    def _give_up(self, event: Event, source: Source, error: Exception) -> list[str]:
        """A fault of ours. Its step fails and says so, so that the run is not stuck without a reason."""
        log.error("Cannot plan %s", event, exc_info=error)
        self._reschedule(source, [encode(event)], self.connection.now() + _BROKEN_EVENT_SECONDS)
        if event.run != FLEET:
            message = f"Toolfleet could not plan this step ({type(error).__name__}). Its log has the traceback."
            try:
                self.transact(lambda draft: draft.then(event.ref, "break", message))
            except Exception:
                log.exception("Cannot fail %s", event.ref)
        return []

    def _is_pending(self, text: str, source: Source) -> bool:
        due = self.connection.call("ZSCORE", keys.table(source), text)
        return due is not None and (source == "continuations" or float(due) <= self.connection.now())

    def _reschedule(self, source: Source, texts: list[str], due: float) -> None:
        command = ("ZADD", keys.table(source), "XX")
        request = commits.Commit(commands=[(*command, due, text) for text in texts])
        self.connection.run("commit", request)

    def _commit(
        self,
        changes: Changes,
        now: float,
        snapshot: RedisSnapshot,
        receipt: Cell | None = None,
        new_work: bool = False,
        pickup: commits.Pickup | None = None,
    ) -> list[str] | None:
        """The continuations that follow; None on a conflict."""
        texts: dict[str, str] = {}
        large = commits.large_cells(changes).values()
        while True:
            request = commits.build(changes, now, receipt, texts, pickup)
            verdict, *details = self.connection.run("commit", request, large=large, needs_memory=new_work)
            if verdict == "done":
                following: list[str] = details[0]
                if pickup:
                    pickup.found = details[1]
                return following
            if verdict != "no-bundle":
                return None if verdict == "conflict" else []
            texts[details[0]] = snapshot.bundle(details[0]).text
