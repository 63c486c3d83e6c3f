"""Celery's pool of threads, in which a thread can go on to another task without giving up its slot."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import local
from typing import Any

from celery.concurrency.base import apply_target
from celery.concurrency.thread import TaskPool


class _Thread(local):
    when_free: list[Callable[[], object]] | None = None
    """None unless this is a thread of the pool, at work."""


class Slots(TaskPool):
    executor: ThreadPoolExecutor
    go_on: Callable[[], None]
    """Called after each task from the broker. A task that it hands to Celery runs at once, on the same thread."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._thread = _Thread()
        self._in_hand: set[object] = set()
        self._is_stopping = False

    def may_go_on(self) -> bool:
        """Not while a task waits for a thread, as when a new connection has made Celery forget what it holds."""
        return not self._is_stopping and len(self._in_hand) <= (self.limit or 0)

    def on_stop(self) -> None:
        self._is_stopping = True
        super().on_stop()

    def on_apply(  # type: ignore[override]
        self, target: Any, args: Any, kwargs: Any, callback: Any, accept_callback: Any, **_: Any
    ) -> Future[None] | None:
        task = partial(apply_target, target, args, kwargs, callback, accept_callback)
        if self._thread.when_free is None:
            self._in_hand.add(task)
            return self.executor.submit(self._serve, task)
        task()
        return None

    def when_free(self, action: Callable[[], object]) -> None:
        """Do this once the calling thread holds no slot."""
        if self._thread.when_free is None:
            action()
        else:
            self._thread.when_free.append(action)

    def _serve(self, task: Callable[[], None]) -> None:
        actions: list[Callable[[], object]] = []
        self._thread.when_free = actions
        try:
            try:
                task()
            finally:
                self.go_on()
        finally:
            self._thread.when_free = None
            self._in_hand.remove(task)
            for action in actions:
                action()
