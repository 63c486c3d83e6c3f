"""Plain Celery canvas, on a Redis that syncs every write."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from celery import Celery, chain, chord
from celery.canvas import Signature
from celery.result import AsyncResult, denied_join_result

from benchmarks.measure import celery_workers
from benchmarks.peers.celery_app import make_app
from tests.support.fleet import RedisServer

_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 300


class Canvas:
    """Its producer polls for the last result.

    By default it would subscribe to every task's result. That halves a fan-out's speed, and now and then hangs.
    """

    def __init__(self, app: Celery, task: str, *extra: object, records_steps: bool = True) -> None:
        self._app, self._task, self._extra = app, app.tasks[task], extra
        self._options = {} if records_steps else {"ignore_result": True}

    def chains(self, runs: int, length: int) -> list[int]:
        with denied_join_result():
            results = [self._chain(length)(n) for n in range(runs)]
        return [_value(result) - length for result in results]

    def fan_out(self, width: int) -> list[int]:
        header = (self._task.s(n, *self._extra).set(**self._options) for n in range(width))
        with denied_join_result():
            result = chord(header, app=self._app)(self._app.tasks["gather"].s())
        return [value - 1 for value in _value(result)]

    def _chain(self, length: int) -> Signature:
        earlier = (self._task.s(*self._extra).set(**self._options) for _ in range(length - 1))
        return chain(*earlier, self._task.s(*self._extra), app=self._app)


def _value(result: AsyncResult) -> Any:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not result.ready():
        if time.monotonic() > deadline:
            raise SystemExit("Celery gave no result.")
        time.sleep(_POLL_SECONDS)
    return result.result


@contextmanager
def celery(folder: Path, count: int, *options: str) -> Iterator[Celery]:
    with (
        closing(RedisServer(folder)) as redis,
        celery_workers("benchmarks.peers.celery_app", redis.url, count, *options),
        make_app(redis.url) as app,
    ):
        yield app
        # Or results that are collected later would wait for this Redis, in the middle of another measurement.
        app.backend.result_consumer.subscribed_to.clear()


@contextmanager
def prefork(folder: Path) -> Iterator[Canvas]:
    with celery(folder, 1, "--pool=prefork", "--concurrency=2") as app:
        yield Canvas(app, "step")


@contextmanager
def solo(folder: Path, *, records_steps: bool = True) -> Iterator[Canvas]:
    with celery(folder, 2, "--pool=solo") as app:
        yield Canvas(app, "step", records_steps=records_steps)
