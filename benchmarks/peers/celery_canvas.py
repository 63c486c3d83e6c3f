"""Plain Celery canvas, on a Redis that syncs every write."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from celery import Celery, chain, chord

from benchmarks.measure import celery_workers
from benchmarks.peers.celery_app import make_app
from tests.support.fleet import RedisServer


class Canvas:
    def __init__(self, app: Celery, task: str, *extra: object) -> None:
        self._app, self._task, self._extra = app, app.tasks[task], extra

    def chains(self, runs: int, length: int) -> list[int]:
        steps = [self._task.s(*self._extra)] * (length - 1)
        results = [chain(self._task.s(n, *self._extra), *steps, app=self._app)() for n in range(runs)]
        return [result.get(timeout=300) - length for result in results]

    def fan_out(self, width: int) -> list[int]:
        header = (self._task.s(n, *self._extra) for n in range(width))
        return [value - 1 for value in chord(header, app=self._app)(self._app.tasks["gather"].s()).get(timeout=300)]


@contextmanager
def celery(folder: Path, count: int, *options: str) -> Iterator[Celery]:
    with (
        closing(RedisServer(folder)) as redis,
        celery_workers("benchmarks.peers.celery_app", redis.url, count, *options),
        make_app(redis.url) as app,
    ):
        yield app


@contextmanager
def prefork(folder: Path) -> Iterator[Canvas]:
    with celery(folder, 1, "--pool=prefork", "--concurrency=2") as app:
        yield Canvas(app, "step")


@contextmanager
def solo(folder: Path) -> Iterator[Canvas]:
    with celery(folder, 2, "--pool=solo") as app:
        yield Canvas(app, "step")
