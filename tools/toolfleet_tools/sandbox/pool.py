"""Containers that are started ahead of their calls."""

import logging
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Protocol, TypeVar

from toolfleet_language.errors import ToolfleetError
from toolfleet_tools.sandbox.chores import Chores

logger = logging.getLogger(__name__)

_REFILL_DELAY = 0.03
"""Starting a container takes every core that it can get, so a short call is left to finish first."""
_BUSY_STARTS = (os.cpu_count() or 1) + 1
"""With this many containers starting, a spare would only slow the calls that wait for theirs."""
_STALE_SECONDS = 30.0
_REMEMBERED_KINDS = 256


class Spare(Protocol):
    def await_ready(self) -> None: ...

    def is_waiting(self) -> bool: ...

    def discard(self) -> None: ...


S = TypeVar("S", bound=Spare)


@dataclass(eq=False)
class _Stock(Generic[S]):
    """The spares of one kind."""

    launch: Callable[[], S]
    idle: deque[S] = field(default_factory=deque)
    starting: int = 0
    takers: int = 0
    """Callers who wait for one of those that are starting."""
    wanted: int = 0
    last_use: float = 0.0
    use_before: float = 0.0

    @property
    def spare(self) -> int:
        return max(0, len(self.idle) + self.starting - self.takers)


class Pool(Generic[S]):
    """Each time a kind runs out, it keeps one more spare, up to `size` over all kinds."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._changed = threading.Condition()
        self._stocks: OrderedDict[Hashable, _Stock[S]] = OrderedDict()
        self._warming: set[S] = set()
        self._short: dict[_Stock[S], None] = {}
        """Those that are due a refill, longest due first."""
        self._starts = 0
        self._is_closed = False
        self._chores = Chores("sandbox-refill", size + 1)

    def take(self, kind: Hashable, launch: Callable[[], S]) -> S:
        with self._changed:
            stock = self._note_use(kind, launch)
            spare = self._pop(stock)
            if spare is None:
                stock.wanted = min(self._size, stock.wanted + 1)
                spare = self._await_spare(stock)
            self._starts += spare is None
        if spare is None:
            try:
                spare = launch()
                spare.await_ready()
            finally:
                with self._changed:
                    self._starts -= 1
        self._chores.later(_REFILL_DELAY, partial(self._refill, stock))
        return spare

    def close(self, patience: float) -> None:
        with self._changed:
            self._is_closed = True
            for stock in self._stocks.values():
                while stock.idle:
                    stock.idle.pop().discard()
            for spare in self._warming:
                spare.discard()
        self._chores.finish(patience)

    def _note_use(self, kind: Hashable, launch: Callable[[], S]) -> _Stock[S]:
        stock = self._stocks.pop(kind, None) or _Stock(launch)
        stock.use_before, stock.last_use = stock.last_use, time.monotonic()
        self._stocks[kind] = stock
        if len(self._stocks) > _REMEMBERED_KINDS:
            _, forgotten = self._stocks.popitem(last=False)
            forgotten.wanted = 0
            while forgotten.idle:
                forgotten.idle.pop().discard()
        return stock

    def _pop(self, stock: _Stock[S]) -> S | None:
        while stock.idle:
            spare = stock.idle.popleft()
            if spare.is_waiting():
                return spare
            spare.discard()
        return None

    def _await_spare(self, stock: _Stock[S]) -> S | None:
        """One that is half started is nearer than a new one."""
        while stock.starting > stock.takers:
            stock.takers += 1
            self._changed.wait()
            stock.takers -= 1
            if spare := self._pop(stock):
                return spare
        return None

    def _refill(self, stock: _Stock[S]) -> None:
        with self._changed:
            self._short[stock] = None
            self._start_spares()

    def _start_spares(self) -> None:
        while self._short and not self._is_closed and self._starts < _BUSY_STARTS:
            stock = next(iter(self._short))
            del self._short[stock]
            if stock.spare < stock.wanted and self._make_room(stock):
                self._short[stock] = None
                self._starts += 1
                stock.starting += 1
                self._chores.later(0, partial(self._add_spare, stock))

    def _make_room(self, stock: _Stock[S]) -> bool:
        if sum(other.spare for other in self._stocks.values()) < self._size:
            return True
        others = (other for other in self._stocks.values() if other is not stock and other.idle)
        victim = next((other for other in others if _should_yield(other, stock)), None)
        if victim:
            victim.idle.pop().discard()
            victim.wanted = victim.spare
        return victim is not None

    def _add_spare(self, stock: _Stock[S]) -> None:
        spare = None
        try:
            spare = None if self._is_closed else self._warm(stock.launch())
        except ToolfleetError as error:
            logger.debug("No spare container: %s", error)  # the next call meets this itself, and reports it
        finally:
            with self._changed:
                self._starts -= 1
                stock.starting -= 1
                if spare and (self._is_closed or not stock.wanted):
                    spare.discard()
                elif spare:
                    stock.idle.append(spare)
                else:
                    self._short.pop(stock, None)  # or a kind that cannot start would be tried for ever
                self._changed.notify_all()
                self._start_spares()

    def _warm(self, spare: S) -> S:
        """Importing a tool's libraries can take seconds, which `close` must be able to cut short."""
        with self._changed:
            if self._is_closed:
                return spare
            self._warming.add(spare)
        try:
            spare.await_ready()
        finally:
            with self._changed:
                self._warming.discard(spare)
        return spare


def _should_yield(holder: _Stock[S], claimant: _Stock[S]) -> bool:
    """Kinds that merely take turns must not evict each other, or every call would pay for two starts."""
    is_stale = claimant.last_use - holder.last_use > _STALE_SECONDS
    was_lapped = holder.last_use < claimant.use_before
    return is_stale or holder.spare > claimant.spare + 1 or (was_lapped and claimant.spare == 0)
