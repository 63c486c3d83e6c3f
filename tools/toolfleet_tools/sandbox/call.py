"""One container, from its start to its removal."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from toolfleet_tools.network.gates import Gate
from toolfleet_tools.sandbox.backend import DETACHED, LOST, Box
from toolfleet_tools.sandbox.contract import Request, Result
from toolfleet_tools.sandbox.frames import encode_request

_NEVER_SENT = Result("not_started", message="The sandbox was gone before its call could be sent.")


class Call:
    """A `Container` of any back end."""

    def __init__(
        self,
        id: str,
        box: Box,
        gate: Gate | None,
        *,
        adoptable: bool,
        let_go: Callable[[str, bool], None],
        soon: Callable[[Callable[[], None]], None],
        deadline: float = math.inf,
    ) -> None:
        """`let_go(id, remove)` is called once, when we are done with it. `soon` does something off the call's path."""
        self.id = id
        self._box = box
        self._gate = gate
        self._adoptable = adoptable
        self._let_go = let_go
        self._soon = soon
        self._deadline = deadline
        self._clock_offset = 0.0
        self._result: Result | None = None
        self._is_killed = False
        self._last_word = threading.Lock()

    def await_ready(self) -> None:
        try:
            # The engine may run in a virtual machine, whose clock is not ours.
            self._clock_offset = self._box.await_ready() - time.monotonic()
        except BaseException:
            self.discard()
            raise

    def is_waiting(self) -> bool:
        return self._box.is_waiting()

    def send(self, request: Request) -> None:
        self._deadline = request.start_by + request.timeout
        if self._is_killed or not self._box.is_waiting():
            self._result = _NEVER_SENT
            return
        try:
            if self._gate:
                self._gate.open(request.hosts, request.forwards, self._deadline - time.monotonic())
        except OSError as error:
            self._result = Result("not_started", message=f"The tool's host list could not be set up: {error}")
            return
        if not self._box.write(encode_request(request, request.start_by + self._clock_offset)):
            self._result = _NEVER_SENT

    def result(self) -> Result:
        result = self._result or self._box.wait(self._deadline)
        if result.ending == "killed" and not self._is_killed:  # by an engine that shut down, say
            result = replace(LOST, log=result.log)
        elif result.ending == "detached" and not self._adoptable:
            result = LOST
        elif result.ending == "lost" and self._is_killed:
            result = replace(result, ending="killed", message="The tool was stopped.")
        self._result = None if result is DETACHED else result
        return result

    def kill(self) -> None:
        self._is_killed = True
        if self._result is None:
            self._box.stop()

    def detach(self) -> bool:
        if self._adoptable:
            self._box.release()
        return self._adoptable

    def discard(self) -> None:
        self._finish(remove=True)

    def abandon(self) -> None:
        self._finish(remove=False)

    def _finish(self, remove: bool) -> None:
        if self._last_word.acquire(blocking=False):
            if remove and self._result is None and self._deadline < math.inf:
                self._box.stop()  # Its tool may be running, and the removal waits a while for it to end.
            self._soon(self._box.release) if remove and self._result else self._box.release()
            self._let_go(self.id, remove)
