"""Running uv, Deno and git."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from toolfleet_language.errors import InvalidError, UnavailableError

_TIMEOUT_SECONDS = 1800
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_OUTAGE = re.compile(
    r"error sending request|failed to connect|could not resolve host|dns error|connection (refused|reset)|timed out"
    r"|no space left|server error|\b(429 too many|502 bad|503 service|504 gateway)|returned error: (429|5\d\d)",
    re.IGNORECASE,
)


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)


def run(
    command: Sequence[str | Path], *, cwd: Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, "NO_COLOR": "1", "RUST_BACKTRACE": "0", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{Path(command[0]).name} did not finish in {_TIMEOUT_SECONDS} seconds") from None


def output_of(command: Sequence[str | Path], *, failure: str, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    """What a command prints. Raises `UnavailableError` if trying later may help, and else `InvalidError`."""
    done = run(command, cwd=cwd, env=env)
    if done.returncode == 0:
        return done.stdout
    is_passing = done.returncode < 0 or _OUTAGE.search(done.stderr)
    message = without_credentials(f"{failure}:\n{done.stderr.strip()}")
    raise UnavailableError(message) if is_passing else InvalidError(message)
