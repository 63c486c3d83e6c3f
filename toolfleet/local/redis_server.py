"""The private Redis that the commands of one state folder share.

Each command holds a shared lock on `users.lock`. A keeper process runs the server, and stops it once it can have that
lock to itself, so the server ends with its last user even if that one is killed.
"""

import fcntl
import hashlib
import os
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from toolfleet_language.errors import UnavailableError
from toolfleet_tools.programs import find_program

_START_SECONDS = 120.0


@contextmanager
def private_redis(state_dir: Path, cache_dir: Path, *, durable: bool = True) -> Iterator[str]:
    """Gives its URL. Only a test, whose data is thrown away, goes without `durable`."""
    folder = state_dir.resolve() / "redis"
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        (state_dir / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UnavailableError(
            f"Cannot keep state in {state_dir}: {error.strerror}. Set TOOLFLEET_STATE_DIR."
        ) from None
    path = _socket_path(folder)
    with keep_running(state_dir):
        with (folder / "start.lock").open("a") as starting:
            fcntl.flock(starting, fcntl.LOCK_EX)
            if not _answers(path):
                _start(folder, path, server_program(cache_dir), durable)
        yield f"unix://{path}"


def server_program(cache_dir: Path) -> Path:
    return find_program(("redis-server", "valkey-server"), "redis-server", cache_dir)


@contextmanager
def keep_running(state_dir: Path) -> Iterator[None]:
    with (state_dir / "redis" / "users.lock").open("a") as users:
        # This waits while a keeper is stopping the server.
        fcntl.flock(users, fcntl.LOCK_SH)
        yield


def _socket_path(folder: Path) -> Path:
    """A socket's path must be short, which that of a project need not be."""
    # The inode tells a state folder that was deleted and made again from the old one, whose server may linger.
    name = hashlib.sha256(os.fsencode(f"{folder}:{folder.stat().st_ino}")).hexdigest()[:16]
    private = Path("/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()) / f"toolfleet-{os.getuid()}"
    private.mkdir(mode=0o700, exist_ok=True)
    status = private.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise UnavailableError(f"{private} must be a folder that only you can enter. Remove it, or `chmod 700` it.")
    return private / f"{name}.sock"


def _answers(path: Path) -> bool:
    with closing(socket.socket(socket.AF_UNIX)) as client:
        try:
            client.connect(str(path))
            client.sendall(b"PING\r\n")
            return client.recv(64).startswith(b"+PONG")
        except OSError:
            return False


def _start(folder: Path, path: Path, program: Path, durable: bool) -> None:
    options = {"port": "0", "unixsocket": str(path), "unixsocketperm": "600", "save": "", "dir": str(folder)}
    options |= {"appendonly": "yes" if durable else "no", "appendfsync": "always", "loglevel": "warning"}
    command = [str(program), *(word for name, value in options.items() for word in (f"--{name}", value))]
    log = folder / "redis.log"
    with log.open("w") as output:
        keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("redis_keeper.py")), str(folder), *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            start_new_session=True,
        )
    deadline = time.monotonic() + _START_SECONDS
    while not _answers(path):
        if keeper.poll() is not None or time.monotonic() > deadline:
            raise UnavailableError(f"The private Redis did not start. {log} says:\n{log.read_text()[-2000:]}")
        time.sleep(0.002)
    keeper.returncode = 0  # It outlives us on purpose, so Python need not warn that it still runs.
