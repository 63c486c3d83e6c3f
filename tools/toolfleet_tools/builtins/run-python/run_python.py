"""Runs a script in a process of its own, so that whatever it does comes back as a result."""

import os
import re
import selectors
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from toolfleet import PermanentError

MAX_BYTES = 2**20
MAX_FILES = 1000


def run(input: dict[str, str], config: Any, ctx: Any) -> dict[str, Any]:
    workspace = next((resource.path for resource in ctx.resources.values() if resource.kind == "directory"), None)
    if workspace is None:
        raise PermanentError("a code tool needs a resource that is bound as a directory")
    before = _snapshot(workspace)
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "script.py")
        script.write_text(input["code"], encoding="utf-8")
        status, stdout, stderr = _execute(script, workspace)
    changed = sorted(name for name, stamp in _snapshot(workspace).items() if before.get(name) != stamp)
    return {"stdout": stdout, "stderr": stderr, "error": _error(status, stderr), "files": changed[:MAX_FILES]}


def _snapshot(workspace: Path) -> dict[str, tuple[int, int, int]]:
    stamps = {}
    for folder, _, names in os.walk(workspace):
        for path in (Path(folder, name) for name in names):
            try:
                stat = path.lstat()
            except OSError:  # Another call of the run removed it.
                continue
            name = os.fsencode(path.relative_to(workspace)).decode(errors="replace")
            stamps[name] = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
    return stamps


def _execute(script: Path, workspace: Path) -> tuple[int, str, str]:
    # Our own path holds the tool's `requirements`.
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([*filter(None, sys.path), str(workspace)])}
    command = [sys.executable, "-B", "-u", "-X", "utf8", str(script)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=workspace, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as child:
        stdout, stderr = _collect(child)
        return child.wait(), stdout, stderr


def _collect(child: "subprocess.Popen[bytes]") -> list[str]:
    """What it prints until it ends. A process that it leaves behind may hold the pipes open for longer."""
    outputs = [bytearray(), bytearray()]
    with selectors.DefaultSelector() as selector:
        for pipe, output in zip((child.stdout, child.stderr), outputs, strict=True):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, output)
        has_ended = False
        while selector.get_map() and not has_ended:
            has_ended = child.poll() is not None
            for key, _ in selector.select(0 if has_ended else 0.1):
                if chunk := os.read(key.fd, MAX_BYTES):
                    _keep(key.data, chunk)
                else:
                    selector.unregister(key.fileobj)
    return [output.decode(errors="replace") for output in outputs]


def _keep(output: bytearray, chunk: bytes) -> None:
    """Past the limit the middle goes, since an error is at the end."""
    output += chunk
    if len(output) > MAX_BYTES:
        output[MAX_BYTES // 2 : -MAX_BYTES // 2] = b"\n[... cut ...]\n"


def _error(status: int, stderr: str) -> str | None:
    if status == 0:
        return None
    if status < 0:
        return f"killed by signal {-status}" + (", probably for lack of memory" if status == -9 else "")
    exceptions = re.findall(r"^  File .*\n(?: .*\n)*(\S.*)", stderr, re.MULTILINE)
    return exceptions[-1] if exceptions and status == 1 else f"exit code {status}"
