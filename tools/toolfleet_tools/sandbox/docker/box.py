"""Following one container, through outages of its engine."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from docker import APIClient
from docker.errors import APIError, NotFound

from toolfleet_language.errors import InvalidError
from toolfleet_tools.sandbox.backend import DETACHED, GRACE_SECONDS, LOST, OVERDUE, START_SECONDS, start_failure
from toolfleet_tools.sandbox.contract import Result
from toolfleet_tools.sandbox.docker.engine import ENGINE_ERRORS, Log, Stdin, reaching_engine
from toolfleet_tools.sandbox.frames import Transcript
from toolfleet_tools.sandbox.sockets import is_quiet

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.5
_GONE = Result("lost", message="The tool's container was removed before its result was read.")
_OUT_OF_MEMORY = Result("memory", message="The tool ran out of memory. Raise its `memory` if it needs more.")


class ContainerBox:
    def __init__(self, api: APIClient, container_id: str, stdin: Stdin | None, image: str | None = None) -> None:
        self._api = api
        self._id = container_id
        self._stdin = stdin
        self._image = image
        self._transcript = Transcript()
        self._log: Log | None = None
        self._reading = threading.Lock()
        self._released = threading.Event()
        self._stopped_at: float | None = None
        self._is_overdue = False

    def await_ready(self) -> float:
        transcript = self._transcript
        deadline = time.monotonic() + START_SECONDS
        state = None
        while transcript.clock is None and not (state or self._released.is_set() or time.monotonic() > deadline):
            self._follow(lambda: transcript.clock is not None)
            with reaching_engine():
                state = self._final_state() if transcript.clock is None else None
        if transcript.clock is not None:
            return transcript.clock
        if state and not transcript.result and state["OOMKilled"]:
            raise InvalidError("The tool's `memory` is too small for its interpreter to start.")
        if state and not transcript.result and self._image:
            raise InvalidError(f'The image "{self._image}" needs python3, version 3.11 or newer:\n{transcript.noise}')
        raise start_failure(transcript, "" if state else f"it was not ready after {START_SECONDS:g}s")

    def is_waiting(self) -> bool:
        return self._stdin is not None and is_quiet(self._stdin.socket)

    def write(self, request: bytes) -> bool:
        if self._stdin is None:
            return False
        try:
            self._stdin.socket.sendall(request)
        except OSError:
            self._stdin.close()
            return False
        return True

    def wait(self, deadline: float) -> Result:
        transcript = self._transcript
        if self._log:  # the stream that was opened while it was idle
            self._follow(lambda: transcript.result is not None)
        pause, next_look = _FIRST_PAUSE, 0.0
        while not (transcript.result or self._released.wait(max(0.0, next_look - time.monotonic()))):
            pause, next_look = min(2 * pause, _LONGEST_PAUSE), time.monotonic() + pause
            with suppress(*ENGINE_ERRORS):
                if result := self._look(deadline):
                    return result
        return transcript.result or DETACHED

    def close_stdin(self) -> None:
        """A request that has not arrived whole by now never will, whoever still means to send it."""
        Stdin(self._api, self._id).close()

    def stop(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()
        threading.Thread(target=self._terminate, name="sandbox-stop", daemon=True).start()  # the engine may hang

    def release(self) -> None:
        self._released.set()
        if self._stdin:
            self._stdin.close()
        if log := self._log:
            log.interrupt()
        with self._reading:
            self._close_log()

    def _look(self, deadline: float) -> Result | None:
        try:
            state = self._final_state()
        except NotFound:
            return _GONE
        if state:
            return self._transcript.result or self._unexplained(state)
        self._enforce(deadline)
        self._follow(lambda: self._transcript.result is not None)
        return self._transcript.result

    def _follow(self, is_done: Callable[[], bool]) -> None:
        """Read the log until then, or until the stream ends, breaks or stays silent."""
        with suppress(*ENGINE_ERRORS):
            if self._log is None:
                self._transcript.rewind()
                self._log = Log(self._api, self._id, follow=True)
        with self._reading:
            with suppress(*ENGINE_ERRORS):
                while not is_done() and not self._released.is_set() and self._log and (piece := self._log.read()):
                    self._transcript.feed(piece)
            if not is_done() or self._released.is_set():
                self._close_log()

    def _close_log(self) -> None:
        log, self._log = self._log, None
        if log:
            log.close()

    def _final_state(self) -> dict[str, Any] | None:
        """None while it runs. A follower can miss a container's last lines, so the log is read once more."""
        state: dict[str, Any] = self._api.inspect_container(self._id)["State"]
        if state["Running"]:
            return None
        if state["Status"] in ("removing", "dead"):  # the engine no longer gives out its log
            return state
        self._transcript.rewind()
        log = Log(self._api, self._id, follow=False)
        try:
            while piece := log.read():
                self._transcript.feed(piece)
        finally:
            log.close()
        return state

    def _enforce(self, deadline: float) -> None:
        now = time.monotonic()
        if now > min(deadline, self._stopped_at or deadline) + GRACE_SECONDS:
            self._is_overdue = not self._stopped_at
            self._signal("SIGKILL")
        elif self._stopped_at:
            self._signal("SIGTERM")
        elif not self._transcript.started:
            self.close_stdin()

    def _terminate(self) -> None:
        with suppress(*ENGINE_ERRORS):  # `wait` tries again
            self._signal("SIGTERM")

    def _signal(self, name: str) -> None:
        try:
            self._api.kill(self._id, name)
        except APIError as error:
            if error.status_code != 409:  # it has ended
                raise

    def _unexplained(self, state: dict[str, Any]) -> Result:
        """Even a missing `started` proves nothing here: an engine that crashes loses the end of its logs."""
        return OVERDUE if self._is_overdue else _OUT_OF_MEMORY if state["OOMKilled"] else LOST
