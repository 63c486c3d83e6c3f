"""The worker's side of host lists: a gate for each container, and a proxy process that serves them."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from toolfleet_tools.network.layout import Layout
from toolfleet_tools.network.rules import Rules


class Gate:
    def __init__(self, layout: Layout, revive_proxy: Callable[[], None]) -> None:
        self.door = layout.door
        self._layout = layout
        self._revive_proxy = revive_proxy

    def open(self, hosts: tuple[str, ...], forwards: tuple[tuple[int, str, int], ...], seconds: float) -> None:
        self._layout.rules.write_bytes(msgspec.json.encode(Rules(hosts, forwards, time.time() + seconds)))
        self._revive_proxy()


class Gates:
    """The proxy starts with the first gate. It outlives us for as long as any of our calls may still need it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._served: set[str] = set()
        self._proxy: subprocess.Popen[bytes] | None = None

    def create(self, container_id: str) -> Gate:
        layout = Layout(self._folder / container_id)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        layout.door.mkdir(parents=True)
        layout.door.chmod(0o755)
        layout.refusals.touch()
        layout.refusals.chmod(0o644)
        self._serve(container_id)
        return Gate(layout, self._serve)

    def adopt(self, container_id: str) -> None:
        """Serve it ourselves from now on, in case its proxy went down with its worker."""
        if (self._folder / container_id).exists():
            self._serve(container_id)

    def leave(self, container_id: str) -> None:
        """Its adopter or a reaper will remove it."""
        with self._lock:
            self._served.discard(container_id)

    def remove(self, container_id: str) -> None:
        self.leave(container_id)
        shutil.rmtree(self._folder / container_id, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._dismiss_proxy()

    def _serve(self, *container_ids: str) -> None:
        with self._lock:
            self._served.update(container_ids)
            if not self._tell_host_proxy(*container_ids) and not self._tell(*container_ids):
                self._dismiss_proxy()
                self._proxy = subprocess.Popen(
                    [sys.executable, "-P", "-m", "toolfleet_tools.network.server", self._folder],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    # Not ours, or whoever reads our output would wait for the proxy too.
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                threading.Thread(target=self._proxy.wait, name="proxy-wait", daemon=True).start()
                self._tell(*self._served)

    def _tell_host_proxy(self, *container_ids: str) -> bool:
        """`toolfleet proxy` serves workers whose own proxy would die with their container. It reads this pipe."""
        try:
            orders = os.open(self._folder / "orders", os.O_WRONLY | os.O_NONBLOCK)  # fails if nobody reads
            try:
                os.write(orders, "".join(f"{each}\n" for each in container_ids).encode())
            finally:
                os.close(orders)
        except OSError:
            return False
        return True

    def _tell(self, *container_ids: str) -> bool:
        if self._proxy and self._proxy.stdin and self._proxy.returncode is None:
            with suppress(BrokenPipeError):
                self._proxy.stdin.writelines(f"{each}\n".encode() for each in container_ids)
                return True
        return False

    def _dismiss_proxy(self) -> None:
        if self._proxy and self._proxy.stdin:
            self._proxy.stdin.close()
        self._proxy = None
