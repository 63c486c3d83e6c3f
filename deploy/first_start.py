"""Makes the Compose stack's Redis password and first admin token. Those that exist are kept."""

import os
import secrets
import sys
from pathlib import Path


def write(path: Path, line: str) -> None:
    """Whole or not at all, and readable by the users of the stack's other containers."""
    draft = path.with_suffix(".draft")
    with draft.open("w", encoding="utf-8") as file:
        print(line, file=file, flush=True)
        os.fsync(file.fileno())
    draft.chmod(0o644)
    draft.replace(path)


def secret(path: Path) -> str:
    if not path.exists():
        write(path, secrets.token_hex(32))
        print(f"Made {path}.")
    return path.read_text(encoding="utf-8").strip()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    secret(folder / "admin-token")
    password = secret(folder / "redis-password")
    write(folder / "redis-password.conf", f"requirepass {password}")
    write(folder / "redis-url", f"redis://:{password}@redis:6379/0")
