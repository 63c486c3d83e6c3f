"""Folders that are built once per host, however many processes want them."""

import shutil
from collections.abc import Callable
from pathlib import Path

from toolfleet_language import values


def digest(*parts: object) -> str:
    """A name for whatever is made from these values."""
    return values.digest(parts)[:32]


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


def open_to_all(folder: Path) -> None:
    """Sandboxes read what they mount as another user, whatever the worker's umask."""
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
