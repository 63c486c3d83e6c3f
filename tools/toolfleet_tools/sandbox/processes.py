"""Sandboxes that are child processes of the worker: what `bubblewrap` and `none` share."""

import hashlib
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from toolfleet_language.errors import InvalidError
from toolfleet_tools.sandbox.backend import DETACHED, GRACE_SECONDS, LOST, OVERDUE, START_SECONDS, Box, start_failure
from toolfleet_tools.sandbox.contract import Result, SandboxName, SandboxOptions
from toolfleet_tools.sandbox.frames import Transcript
from toolfleet_tools.sandbox.launch import Plan
from toolfleet_tools.sandbox.records import Records
from toolfleet_tools.sandbox.sockets import hang_up, is_quiet

Process: TypeAlias = subprocess.Popen[bytes]
Spawn: TypeAlias = Callable[[Plan, Path, int, socket.socket], tuple[Process, int]]
"""Given a folder of its own, its record and its stdio: start a supervisor, and return our child and its pid."""


def start_process(argv: list[str], env: dict[str, str], cwd: Path, stdio: socket.socket, *fds: int) -> Process:
    fd = stdio.fileno()
    # A session of its own, so that Ctrl-C reaches only the worker.
    return subprocess.Popen(
        argv, env=env, cwd=cwd, stdin=fd, stdout=fd, stderr=fd, pass_fds=fds, start_new_session=True
    )


class ProcessBackend:
    def __init__(self, name: SandboxName, spawn: Spawn, options: SandboxOptions) -> None:
        self.name = name
        self.engine = _host_id(options.cache_dir)
        self._spawn = spawn
        self._worker = options.worker
        self._records = Records(options.cache_dir / "processes", options.installation)

    def launch(self, plan: Plan) -> Box:
        if plan.environment.image:
            raise InvalidError(f"`image: {plan.environment.image}` needs Docker, and the sandbox is {self.name}.")
        ours, theirs = socket.socketpair()
        try:
            with theirs, self._records.create(plan.id, self._worker) as record:
                process, pid = self._spawn(plan, self._records.folder(plan.id), record.fileno(), theirs)
                record.write(b"pid %d\n" % pid)
        except BaseException:
            ours.close()
            raise
        threading.Thread(target=process.wait, name="sandbox-wait", daemon=True).start()
        return _ChildBox(ours, partial(self._records.end, plan.id))

    def adopt(self, container_id: str) -> Box:
        self._records.end(container_id)
        if self._records.was_unused(container_id):
            return _EndedBox(Result("not_started", message="The worker was lost before the call began."))
        return _EndedBox(Result("lost", message=f"The worker was lost, and a {self.name} sandbox ends with it."))

    def containers(self) -> Iterable[tuple[str, str]]:
        return self._records.owners()

    def remove(self, container_id: str) -> None:
        self._records.remove(container_id)

    def is_healthy(self) -> bool:
        return True

    def close(self) -> None:
        """Nothing is shared between its sandboxes."""


class _ChildBox:
    """Stdin and stdout are one socket, which unlike a pipe can be shut while another thread reads it."""

    def __init__(self, stdio: socket.socket, end: Callable[[], None]) -> None:
        self._stdio = stdio
        self._end = end
        self._transcript = Transcript()
        self._is_released = False

    def await_ready(self) -> float:
        transcript = self._transcript
        in_time = self._read_until(lambda: transcript.clock is not None, time.monotonic() + START_SECONDS)
        if transcript.clock is None:
            raise start_failure(transcript, "" if in_time else f"it was not ready after {START_SECONDS:g}s")
        return transcript.clock

    def is_waiting(self) -> bool:
        return is_quiet(self._stdio)

    def write(self, request: bytes) -> bool:
        try:
            self._stdio.settimeout(START_SECONDS)
            self._stdio.sendall(request)
        except OSError:
            return False
        return True

    def wait(self, deadline: float) -> Result:
        in_time = self._read_until(lambda: self._transcript.result is not None, deadline + GRACE_SECONDS)
        if self._transcript.result:
            return self._transcript.result
        self._end()
        return DETACHED if self._is_released else LOST if in_time else OVERDUE

    def stop(self) -> None:
        with suppress(OSError):
            self._stdio.shutdown(socket.SHUT_WR)

    def release(self) -> None:
        self._is_released = True
        hang_up(self._stdio)

    def _read_until(self, is_done: Callable[[], bool], deadline: float) -> bool:
        """False if the deadline came first."""
        with suppress(OSError):
            while not is_done():
                self._stdio.settimeout(min(max(deadline - time.monotonic(), 0.001), 3600))
                try:
                    data = self._stdio.recv(2**18)
                except TimeoutError:
                    if time.monotonic() >= deadline:
                        return False
                    continue
                if not data:
                    break
                self._transcript.feed(data)
        return True


class _EndedBox:
    def __init__(self, result: Result) -> None:
        self._result = result

    def await_ready(self) -> float:
        raise start_failure(Transcript(), "it has ended")

    def is_waiting(self) -> bool:
        return False

    def write(self, request: bytes) -> bool:
        return False

    def wait(self, deadline: float) -> Result:
        return self._result

    def stop(self) -> None:
        """It has ended."""

    def release(self) -> None:
        """Nothing is open."""


def _host_id(cache_dir: Path) -> str:
    """The same for workers that see the same records and the same process ids."""
    machine, namespace = Path("/etc/machine-id"), Path("/proc/self/ns/pid")
    facts = (
        socket.gethostname(),
        str(cache_dir),
        machine.exists() and machine.read_text(),
        namespace.exists() and namespace.stat().st_ino,
    )
    return f"host-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"
