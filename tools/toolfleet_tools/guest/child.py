"""The supervisor's hold on the process in which the tool runs."""

import os
import signal
import sys
from contextlib import suppress

from .wire import PROCESS_LIMIT, REPLY_FD, Settings, write_all

_LARGEST_PIPE = 2**20


class Child:
    """A harness, which reads its call on stdin and replies on `REPLY_FD`. All that it prints is the log."""

    def __init__(self, settings: Settings) -> None:
        call, self._call = os.pipe()
        self.replies, replies = os.pipe()
        self.log, log = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            _become_harness(settings, call, log, replies)
        with suppress(OSError):  # whichever of the two comes first makes the group
            os.setpgid(self.pid, self.pid)
        for fd in (call, log, replies):
            os.close(fd)
        os.set_blocking(self.log, False)
        self.status: int | None = None
        """Its exit code, or a signal's number negated, once it has ended."""

    def send(self, message: bytes) -> None:
        with suppress(BrokenPipeError):  # its exit status will say why
            write_all(self._call, message)
        os.close(self._call)

    def read_log(self) -> bytes:
        """What is in the pipe now."""
        try:
            return os.read(self.log, _LARGEST_PIPE)
        except BlockingIOError:
            return b""

    def reap(self, wait: bool = False) -> None:
        """Collect the harness and the orphans that have ended."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, 0 if wait else os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    self.status = os.waitstatus_to_exitcode(ended[1])

    def signal(self, number: int) -> None:
        """Signal every process of the tool. As PID 1, that is every other process that we can see."""
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.kill(-1 if os.getpid() == 1 else -self.pid, number)


def _become_harness(settings: Settings, call: int, log: int, replies: int) -> None:
    try:
        os.setpgid(0, 0)
        os.chdir(settings.scratch)
        for fd, number in ((call, 0), (log, 1), (log, 2), (replies, REPLY_FD)):
            os.dup2(fd, number)
        os.closerange(REPLY_FD + 1, max(log, settings.record or 0) + 1)
        if sys.platform == "linux":
            _yield_to_supervisor(settings)
        if settings.deno:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execvp(settings.deno[0], settings.deno)

        from . import harness

        harness.serve(settings)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)


def _yield_to_supervisor(settings: Settings) -> None:
    from . import privileges

    privileges.die_with_parent()
    if not settings.needs_watchdog:
        # When memory runs out, the supervisor must live to say so.
        with open("/proc/self/oom_score_adj", "wb") as file:
            file.write(b"1000")
    elif settings.is_isolated:
        import resource

        # A backstop for forks that outrun the watchdog. It is loose because all of a user's sandboxes may share it.
        _, ceiling = resource.getrlimit(resource.RLIMIT_NPROC)
        limit = 16 * PROCESS_LIMIT if ceiling == resource.RLIM_INFINITY else min(16 * PROCESS_LIMIT, ceiling)
        resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))
