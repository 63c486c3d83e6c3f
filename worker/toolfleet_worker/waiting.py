"""A coroutine on the worker's event loop, as work that can be killed."""

from concurrent.futures import Future
from typing import Any


class Pending:
    def __init__(self, future: Future[Any]) -> None:
        self._future = future

    def kill(self) -> None:
        self._future.cancel()

    def detach(self) -> bool:
        return False
