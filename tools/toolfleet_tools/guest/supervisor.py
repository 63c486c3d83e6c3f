"""The first process of a sandbox. It takes one call on stdin, watches the tool, and writes frames on stdout.

The frames are `ready`, `started` and `result`. No tool code runs before `started` is written.
"""

from __future__ import annotations

import gc
import json
import os
import select
import signal
import sys
import time
from contextlib import suppress

from . import explanations, wire
from .child import Child
from .redaction import Redactor
from .watchdog import Watchdog
from .wire import Outcome, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STDIN, _STDOUT = 0, 1
_CHUNK = 2**16
_ERROR_BYTES = 2**15
_LONGEST_WAIT = 3600.0
_HARNESS_ENDINGS = ("returned", "raised", "permanent", "retryable", "load_failed", "bad_output", "memory", "exited")
_LINGER = 0.05
"""A container's exit keeps the engine busy, so it waits until the worker has had time to commit the result."""


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._child = Child(settings)
        self._signals = _signal_pipe()
        self._sources = [self._signals, self._child.log, self._child.replies, _STDIN]
        self._request = bytearray()
        self._reply = bytearray()
        self._log = bytearray()
        self._log_room = settings.log_bytes
        self._is_stopped = False
        self._redactor = Redactor([])
        self._forwarder = None
        if settings.gate:
            from .forwarder import Forwarder

            self._forwarder = Forwarder(settings.gate)

    def serve(self) -> None:
        outcome = self._await_harness() or self._serve_call()
        # Tearing processes down would slow the result on its way. Only what holds nothing outside may wait for that.
        self._child.signal(signal.SIGSTOP if self._settings.adoptable and self._is_sealed() else signal.SIGKILL)
        self._keep_log(self._child.read_log())
        if outcome.ending == "not_started" and self._settings.record is not None:
            os.write(self._settings.record, b"unused\n")
        _emit(self._result_frame(outcome))
        if self._settings.adoptable:
            time.sleep(_LINGER)
        else:
            self._child.reap(wait=True)

    def _is_sealed(self) -> bool:
        settings = self._settings
        return settings.network == "none" and not (settings.writable or settings.readable)

    def _await_harness(self) -> Outcome | None:
        while not self._reply:
            if self._child.status is not None:
                return Outcome("not_started", explanations.death(self._child.status, self._settings).message)
            if self._is_stopped or _STDIN not in self._sources:
                return Outcome("not_started", "The sandbox was closed while it started.")
            self._wait(None)
        self._reply.clear()
        self._child.read_log()
        self._log.clear()
        _emit(wire.frame("ready", {"clock": time.monotonic()}))
        return None

    def _serve_call(self) -> Outcome:
        while not (request := wire.unpack(self._request)):
            if self._is_stopped or _STDIN not in self._sources or self._child.status is not None:
                return Outcome("not_started", "The sandbox was closed before its call arrived.")
            self._wait(None)
        self._request.clear()
        call, values = request
        if time.monotonic() > call["start_by"]:
            return Outcome("not_started", "The call reached its sandbox too late.")

        self._redactor = Redactor(call.pop("secrets"))
        self._log_room += self._redactor.margin + 1
        try:
            self._prepare(call)
        except (OSError, ValueError) as error:
            return Outcome("load_failed", f"The sandbox could not be prepared for the tool: {error}")
        _emit(wire.frame("started", {}))
        self._child.send(wire.pack(call, *values))
        return self._watch(call["timeout"])

    def _prepare(self, call: dict[str, Any]) -> None:
        call["folder"] = folder = f"{self._settings.scratch}/.tool"
        for name, source in call.pop("files").items():
            path = os.path.normpath(f"{folder}/{name}")
            if not path.startswith(f"{folder}/"):
                raise ValueError(f"{name} lies outside the tool's folder")
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(source.encode())
        if self._forwarder:
            self._forwarder.forward(call["ports"])

    def _watch(self, timeout: float) -> Outcome:
        deadline = time.monotonic() + timeout
        is_watched = self._settings.needs_watchdog and sys.platform == "linux"
        watchdog = Watchdog(self._settings, self._child.pid, self._child.signal) if is_watched else None
        while True:
            had_ended = self._child.status is not None
            left = 0.0 if had_ended else max(0.0, deadline - time.monotonic())
            heard_from = self._wait(min(left, watchdog.interval if watchdog else _LONGEST_WAIT))
            if outcome := self._replied():
                return outcome
            if self._child.status is not None:
                if had_ended and self._child.replies not in heard_from:
                    return explanations.death(self._child.status, self._settings)
            elif self._is_stopped or not (self._settings.adoptable or _STDIN in self._sources):
                return Outcome("killed", "The tool was stopped.")
            elif time.monotonic() >= deadline:
                return explanations.timeout(timeout)
            elif watchdog and (limit := watchdog.breach()):
                return explanations.breach(limit, self._settings)

    def _replied(self) -> Outcome | None:
        try:
            if len(self._reply) > 2 * self._settings.value_bytes + 2**20:
                raise ValueError("it is too long")
            if not (reply := wire.unpack(self._reply)):
                return None
            header, (output, state) = reply
            if header["ending"] not in _HARNESS_ENDINGS:
                raise ValueError("only the supervisor may say that")
            return Outcome(header["ending"], header["message"], header["traceback"], output, state)
        except (ValueError, LookupError, TypeError):
            return Outcome("bad_output", "The tool wrote to file descriptor 3, which carries its result.")

    def _wait(self, seconds: float | None) -> list[int]:
        """Take in whatever happens next, and return where it came from."""
        readable = select.select(self._sources, [], [], seconds)[0]
        for fd in readable:
            data = os.read(fd, _CHUNK)
            if not data:
                self._sources.remove(fd)
            elif fd == self._signals:
                self._is_stopped |= signal.SIGTERM in data
                self._child.reap()
            elif fd == self._child.log:
                self._keep_log(data)
            else:
                (self._request if fd == _STDIN else self._reply).extend(data)
        return readable

    def _keep_log(self, data: bytes) -> None:
        self._log += data[: self._log_room - len(self._log)]

    def _result_frame(self, outcome: Outcome) -> bytes:
        refusals = self._forwarder.refusals() if self._forwarder else ""
        outcome = explanations.with_advice(outcome, refusals, self._settings)
        log = self._shorten(bytes(self._log), self._settings.log_bytes)
        if refusals and outcome.ending == "returned":
            log += self._shorten(f"\n{refusals}".encode(), _ERROR_BYTES)
        message, traceback = (
            self._shorten(text.encode(errors="replace"), _ERROR_BYTES) for text in (outcome.message, outcome.traceback)
        )
        return wire.frame("result", {"ending": outcome.ending}, outcome.output, outcome.state, message, traceback, log)

    def _shorten(self, text: bytes, limit: int) -> bytes:
        mark = b"\n[cut after %d bytes]\n" % limit if len(text) > limit else b""
        return self._redactor.blot(text, limit) + mark


def _emit(frame: bytes) -> None:
    with suppress(BrokenPipeError):  # the worker is dead, and the end of stdin will say so
        wire.write_all(_STDOUT, frame)


def _signal_pipe() -> int:
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    for number in (signal.SIGTERM, signal.SIGCHLD, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    os.write(writable, bytes([signal.SIGCHLD]))  # the child may have ended already
    return readable


def main() -> None:
    gc.freeze()  # or the collector of the forked harness would touch, and so copy, every page
    gc.enable()
    settings = Settings(**json.loads(sys.argv[1]))
    if sys.platform == "linux":
        from . import privileges

        if settings.is_isolated and os.geteuid() == 0:
            privileges.shed_root(settings.writable, settings.readable)
    supervisor = Supervisor(settings)
    if settings.is_isolated:
        privileges.hide_from_children()
    supervisor.serve()
    os._exit(0)
