"""Limits on memory, processes and CPU, for sandboxes that have no cgroup. Linux only."""

import os
import signal
import time
from collections.abc import Callable

from .wire import PROCESS_LIMIT, Settings

_PAGE = os.sysconf("SC_PAGE_SIZE")
_TICK = 1 / os.sysconf("SC_CLK_TCK")
_CPU_BURST = 0.1
"""Seconds of unused CPU time that a tool may save up, as under a cgroup."""


class _Process:
    def __init__(self, pid: str, status: list[bytes]) -> None:
        """`status` has the fields of its `stat` file that come after its name."""
        self.pid = pid
        self.group = int(status[2])
        self.cpu_seconds = sum(map(int, status[11:15])) * _TICK
        self.threads = int(status[17])
        self.resident = int(status[21]) * _PAGE


class Watchdog:
    def __init__(self, settings: Settings, leader: int, signal_tool: Callable[[int], None]) -> None:
        self._settings = settings
        self._leader = leader
        self._signal_tool = signal_tool
        self._is_alone = os.getpid() == 1
        # Outside a PID namespace, each look reads every process of the host.
        self.interval = 0.02 if self._is_alone else 0.1
        self._looked_at = time.monotonic()
        self._cpu_used: float | None = None
        self._cpu_credit = _CPU_BURST
        self._is_paused = False

    def breach(self) -> str | None:
        """The limit that the tool has passed: "memory" or "processes". One that takes too much CPU is paused."""
        if time.monotonic() - self._looked_at < self.interval:
            return None
        found = (_read_process(name) for name in os.listdir("/proc") if name.isdigit() and name != "1")
        processes = [process for process in found if process and (self._is_alone or process.group == self._leader)]
        if sum(process.threads for process in processes) > PROCESS_LIMIT:
            return "processes"
        if self._is_out_of_memory(processes):
            return "memory"
        self._throttle(sum(process.cpu_seconds for process in processes))
        return None

    def _is_out_of_memory(self, processes: list[_Process]) -> bool:
        folders = map(os.statvfs, ("/tmp", "/dev/shm") if self._is_alone else ())
        room = self._settings.memory - sum((folder.f_blocks - folder.f_bfree) * folder.f_frsize for folder in folders)
        # Resident sizes are cheap to read, but count libraries, and count shared pages once for each process.
        if sum(process.resident for process in processes) <= room:
            return False
        return sum(map(_own_memory, processes)) > room

    def _throttle(self, cpu_used: float) -> None:
        now = time.monotonic()
        spent = 0.0 if self._cpu_used is None else max(0.0, cpu_used - self._cpu_used)
        earned = (now - self._looked_at) * self._settings.cpus
        self._cpu_credit = min(_CPU_BURST, self._cpu_credit + earned - spent)
        self._cpu_used, self._looked_at = cpu_used, now
        if self._is_paused != (self._cpu_credit < 0):
            self._is_paused = not self._is_paused
            self._signal_tool(signal.SIGSTOP if self._is_paused else signal.SIGCONT)


def oom_kills() -> int:
    """How many processes the kernel has killed in this container's cgroup."""
    counters = _read("/sys/fs/cgroup/memory.events") + _read("/sys/fs/cgroup/memory/memory.oom_control")
    return _counter(counters, b"oom_kill") or 0


def _read_process(pid: str) -> _Process | None:
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return _Process(pid, fields) if fields else None


def _own_memory(process: _Process) -> int:
    kibibytes = _counter(_read(f"/proc/{process.pid}/smaps_rollup"), b"Pss_Anon:")
    return process.resident if kibibytes is None else kibibytes * 1024


def _counter(text: bytes, name: bytes) -> int | None:
    words = text.split()
    return int(words[words.index(name) + 1]) if name in words else None


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # a process may end at any moment
        return b""
