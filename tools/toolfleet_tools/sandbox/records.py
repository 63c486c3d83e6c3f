"""How the workers of one host know of each other's sandbox processes.

Each supervisor has a folder with a `record` in it, which it keeps locked for as long as it lives. The record names
its worker and its process, and ends with `unused` if its call never began.
"""

import fcntl
import hashlib
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from toolfleet_tools.sandbox.backend import GRACE_SECONDS


class Records:
    def __init__(self, parent: Path, installation: str) -> None:
        self._parent = parent
        self._prefix = f"{hashlib.sha256(installation.encode()).hexdigest()[:16]}-"

    def folder(self, container_id: str) -> Path:
        return self._parent / f"{self._prefix}{container_id}"

    def create(self, container_id: str, worker: str) -> FileIO:
        """The locked record, for the supervisor to inherit."""
        self.folder(container_id).mkdir(mode=0o700, parents=True)
        record = self._path(container_id).open("ab", buffering=0)
        fcntl.flock(record, fcntl.LOCK_EX)
        record.write(f"{worker.encode().hex()}\n".encode())
        return record

    def owners(self) -> Iterator[tuple[str, str]]:
        for path in self._parent.glob(f"{self._prefix}*"):
            container_id = path.name.removeprefix(self._prefix)
            if lines := self._lines(container_id):
                yield bytes.fromhex(lines[0]).decode(), container_id

    def was_unused(self, container_id: str) -> bool:
        return "unused" in self._lines(container_id)

    def end(self, container_id: str) -> None:
        """Return once the supervisor is dead. While the lock is held, the process id cannot be another's."""
        kill_at = time.monotonic() + GRACE_SECONDS
        with suppress(FileNotFoundError), self._path(container_id).open("rb") as record:
            while not _try_lock(record.fileno()):
                pids = [int(line[4:]) for line in self._lines(container_id) if line.startswith("pid ")]
                is_overdue = time.monotonic() > kill_at
                with suppress(ProcessLookupError):
                    for pid in pids:
                        os.kill(pid, signal.SIGKILL if is_overdue else signal.SIGTERM)
                if is_overdue and not pids:  # its worker froze as it started it, so no call was ever sent
                    return
                time.sleep(0.005)

    def remove(self, container_id: str) -> None:
        self.end(container_id)
        shutil.rmtree(self.folder(container_id), ignore_errors=True)

    def _path(self, container_id: str) -> Path:
        return self.folder(container_id) / "record"

    def _lines(self, container_id: str) -> list[str]:
        try:
            return self._path(container_id).read_text().splitlines()
        except FileNotFoundError:
            return []


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
