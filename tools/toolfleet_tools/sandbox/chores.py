"""Work that is kept off a call's path."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)


class Chores:
    """Threads, started as they are needed, that run each chore once its delay has passed."""

    def __init__(self, name: str, most_threads: int) -> None:
        self._name = name
        self._most_threads = most_threads
        self._changed = threading.Condition()
        self._queue: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._threads: list[threading.Thread] = []
        self._busy = 0
        self._is_closing = False

    def later(self, delay: float, chore: Callable[[], None]) -> None:
        with self._changed:
            heapq.heappush(self._queue, (time.monotonic() + delay, next(self._order), chore))
            if len(self._threads) < min(self._most_threads, self._busy + len(self._queue)):
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                self._threads.append(thread)
                thread.start()
            self._changed.notify()

    def finish(self, patience: float) -> None:
        """Run what is left without its delays, and wait for that."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._threads, patience)

    def _work(self) -> None:
        while chore := self._next():
            try:
                chore()
            except Exception:
                logger.exception("A chore of %s failed", self._name)
            del chore  # or what it refers to would live for as long as this thread is idle
            with self._changed:
                self._busy -= 1

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while self._queue or not self._is_closing:
                delay = self._queue[0][0] - time.monotonic() if self._queue else None
                if delay is not None and (delay <= 0 or self._is_closing):
                    self._busy += 1
                    self._changed.notify()  # another thread must mind the time now
                    return heapq.heappop(self._queue)[2]
                self._changed.wait(delay)
            self._threads.remove(threading.current_thread())
            self._changed.notify_all()
            return None
