"""Threads on which coroutines make blocking calls."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeAlias, TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_Job: TypeAlias = tuple[Callable[[], Any], asyncio.Future[Any]]


class Threads:
    """Unlike `ThreadPoolExecutor`, these neither hold up a program's exit nor refuse work once `main` has returned."""

    def __init__(self, most: int, name: str) -> None:
        self._most, self._name, self._started = most, name, 0
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()

    async def run(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        if self._started < self._most:
            self._started += 1
            Thread(target=_work, args=(self._jobs,), name=self._name, daemon=True).start()
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put((partial(function, *arguments), future))
        return await future

    def close(self) -> None:
        started, self._started = self._started, 0
        for _ in range(started):
            self._jobs.put(None)


def _work(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        _do(*job)
        del job  # Or an idle thread would keep its owner from being collected.


def _do(function: Callable[[], T], future: asyncio.Future[T]) -> None:
    if future.cancelled():
        return
    try:
        settle = partial(future.set_result, function())
    except Exception as error:
        settle = partial(future.set_exception, error)
    with suppress(RuntimeError):  # Its loop has closed.
        future.get_loop().call_soon_threadsafe(lambda: future.cancelled() or settle())
