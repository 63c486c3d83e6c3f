"""The one thread on which a worker's asynchronous clients run."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class EventLoop:
    """Starts its thread at the first `submit`, so that a worker which runs only tools never has one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="toolfleet-event-loop", daemon=True)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Run the coroutine. Cancelling the future cancels it."""
        with self._lock:
            if self._closed:
                coroutine.close()
                raise RuntimeError("The event loop is closed.")
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def close(self) -> None:
        """Cancel what still runs, and wait for it to clean up."""
        with self._lock:
            was_closed, self._closed = self._closed, True
        if self._loop is not None and not was_closed:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()

    def _run(self) -> None:
        loop = self._loop
        assert loop is not None
        # Leaving the runner cancels every task and closes the loop.
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_forever()
