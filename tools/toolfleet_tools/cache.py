"""Folders that are built once per host, however many processes want them."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec


def digest(*parts: object) -> str:
    """A name for whatever is made from these values."""
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:32]


def built_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """`folder`, which `build` fills if it does not exist. It appears whole or not at all."""
    if folder.exists():
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)  # A builder that was killed leaves one.
            draft.mkdir()
            try:
                build(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder


def remembered(folder: Path, compute: Callable[[], str]) -> str:
    """Text that is computed once, and then kept in `folder`."""

    def build(draft: Path) -> None:
        (draft / "value").write_text(compute(), encoding="utf-8")

    return (built_once(folder, build) / "value").read_text(encoding="utf-8")
