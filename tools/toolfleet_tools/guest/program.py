"""The tool that runs a long-lived program, with two named pipes as its stdin and stdout."""

import os
import subprocess
import sys
from typing import Any


class ProgramError(Exception):
    pass


def run(input: dict[str, Any]) -> None:
    # Left open, so that the other side sees their end only once the call has a result to give.
    stdin = os.open(f"{input['pipes']}/stdin", os.O_RDONLY)
    stdout = os.open(f"{input['pipes']}/stdout", os.O_WRONLY)
    if status := subprocess.call(_resolve(*input["argv"]), stdin=stdin, stdout=stdout):
        raise ProgramError(f"{input['argv'][0]} exited with code {status}.")


def _resolve(name: str, *arguments: str) -> list[str]:
    if name in ("python", "python3"):
        return [sys.executable, *arguments]
    layer = os.environ.get("PYTHONPATH", "").split(os.pathsep)[0]
    script = f"{layer}/bin/{name}"
    if not layer or not os.path.isfile(script):
        return [name, *arguments]
    with open(script, "rb") as file:
        # It names the interpreter that installed it, which is not in here.
        is_python = file.read(2) == b"#!" and b"python" in file.readline() + file.readline()
    return [sys.executable, script, *arguments] if is_python else [script, *arguments]
