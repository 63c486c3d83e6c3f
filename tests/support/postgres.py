"""A real PostgreSQL on loopback, for the length of a `with` block."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolfleet_tools.programs import find_program

PASSWORD = "p@ss w/rd'"
_NOBODY = 65534


@contextmanager
def postgres(*, fsync: bool = False) -> Iterator[int]:
    """Yields the port. The user is `notes`, and the database `postgres`."""
    user = _NOBODY if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = _programs(folder)
        (folder / "password").write_text(PASSWORD)
        if user:
            os.chown(folder, user, user)
        options = {"user": user, "cwd": folder, "env": {**os.environ, "LC_ALL": "C"}}
        initdb = [programs / "initdb", "-D", "data", "-U", "notes", "-A", "scram-sha-256", "--pwfile=password"]
        subprocess.run([*initdb, "--no-sync", "--encoding=UTF8"], check=True, stdout=subprocess.DEVNULL, **options)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        command += [] if fsync else ["-F"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
            try:
                assert any("ready to accept connections" in line for line in server.stderr), "PostgreSQL did not start"
                yield port
            finally:
                server.terminate()


def _programs(cache_dir: Path) -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return (debian[-1] if debian else find_program(["initdb"], "postgresql", cache_dir).resolve()).parent
