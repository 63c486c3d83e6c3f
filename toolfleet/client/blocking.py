"""The client for programs without asyncio. Each method is `AsyncClient`'s, run on a background thread."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import partial, wraps
from threading import Thread
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from toolfleet.client.asynchronous import AsyncClient
from toolfleet.client.runs import AsyncRun
from toolfleet.settings import Settings
from toolfleet_scheduler.views import RunEvent

A = TypeVar("A")
T = TypeVar("T")
P = ParamSpec("P")
_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process id, since no thread lives on in a fork."""


def _loop() -> asyncio.AbstractEventLoop:
    if (pid := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(pid, loop) is loop:
            Thread(target=loop.run_forever, name="toolfleet-client-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(coroutine, _loop())
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


class _Face(Generic[A]):
    def _inner(self) -> A:
        raise NotImplementedError

    def _handle(self, run: AsyncRun) -> "Run":
        raise NotImplementedError


def _blocking(method: Callable[Concatenate[A, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[_Face[A], P], T]:
    @wraps(method)
    def call(self: _Face[A], /, *arguments: P.args, **options: P.kwargs) -> T:
        return _finish(method(self._inner(), *arguments, **options))

    return call


def _giving_run(
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, AsyncRun]],
) -> Callable[Concatenate[_Face[A], P], "Run"]:
    @wraps(method)
    def call(self: _Face[A], /, *arguments: P.args, **options: P.kwargs) -> "Run":
        return self._handle(_finish(method(self._inner(), *arguments, **options)))

    return call


def _giving_runs(
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, list[AsyncRun]]],
) -> Callable[Concatenate[_Face[A], P], list["Run"]]:
    @wraps(method)
    def call(self: _Face[A], /, *arguments: P.args, **options: P.kwargs) -> list["Run"]:
        return list(map(self._handle, _finish(method(self._inner(), *arguments, **options))))

    return call


class Client(_Face[AsyncClient]):
    """With no `url`, the settings' Redis or else local mode. An `http(s)://` one is the API's, and needs a `token`.

    Threads may share one, and so may processes that fork.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None, settings: Settings | None = None) -> None:
        self._open = partial(AsyncClient, url, token=token, settings=settings)
        self._clients = {os.getpid(): self._open()}

    def _inner(self) -> AsyncClient:
        return self._clients.get(pid := os.getpid()) or self._clients.setdefault(pid, self._open())

    def _handle(self, run: AsyncRun) -> "Run":
        return Run(run.id, self)

    start = _giving_run(AsyncClient.start)
    start_many = _giving_runs(AsyncClient.start_many)
    get = _giving_run(AsyncClient.get)
    run = _blocking(AsyncClient.run)
    runs = _blocking(AsyncClient.runs)
    workflows = _blocking(AsyncClient.workflows)
    asks = _blocking(AsyncClient.asks)
    deploy = _blocking(AsyncClient.deploy)
    generate = _blocking(AsyncClient.generate)
    close = _blocking(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Run(_Face[AsyncRun]):
    """`step` is needed only when several steps wait."""

    def __init__(self, id: str, client: Client) -> None:
        self.id = id
        self._client = client

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def _inner(self) -> AsyncRun:
        return self._client._inner()._handle(self.id)

    def _handle(self, run: AsyncRun) -> "Run":
        return self._client._handle(run)

    result = _blocking(AsyncRun.result)
    wait = _blocking(AsyncRun.wait)
    status = _blocking(AsyncRun.status)
    show = _blocking(AsyncRun.show)
    steps = _blocking(AsyncRun.steps)
    step = _blocking(AsyncRun.step)
    why = _blocking(AsyncRun.why)
    logs = _blocking(AsyncRun.logs)
    signal = _blocking(AsyncRun.signal)
    cancel = _blocking(AsyncRun.cancel)
    pause = _blocking(AsyncRun.pause)
    resume = _blocking(AsyncRun.resume)
    retry = _blocking(AsyncRun.retry)
    fork = _giving_run(AsyncRun.fork)
    approve = _blocking(AsyncRun.approve)
    reject = _blocking(AsyncRun.reject)
    answer = _blocking(AsyncRun.answer)
    resolve = _blocking(AsyncRun.resolve)
    top_up = _blocking(AsyncRun.top_up)

    def events(self, after: int = 0) -> Generator[RunEvent, None, None]:
        """The events after that id, as they happen, until the run ends."""
        # The loop closes an asynchronous generator that is dropped half read.
        events = self._inner().events(after)
        while event := _finish(_next(events)):
            yield event


async def _next(events: AsyncGenerator[RunEvent, None]) -> RunEvent | None:
    return await anext(events, None)
