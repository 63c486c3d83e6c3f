"""What the kinds of resource share."""

import hashlib
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.sandbox.contract import Mount

# Elsewhere, file systems tend to take two names that differ only in case for one.
_PLAIN_NAME = re.compile(r"(?!\.)[\w.:@+=-]{1,200}" if sys.platform == "linux" else r"[a-z0-9_-]{1,200}", re.ASCII)


@dataclass(frozen=True)
class Site:
    """Where a call runs."""

    run_id: str
    data_dir: Path
    has_own_files: bool
    """False where it sees the host's file tree."""
    has_direct_network: bool
    """True where it connects by itself, with no proxy between."""
    next_port: int = 15432
    """The first unused port of its loopback."""


@dataclass(frozen=True)
class Access:
    config: Mapping[str, Json]
    """As it works from inside."""
    mounts: tuple[Mount, ...] = ()
    hosts: tuple[str, ...] = ()
    forwards: tuple[tuple[int, str, int], ...] = ()
    secrets: tuple[str, ...] = ()


def run_folder(parent: Path, run_id: str) -> Path:
    """A run's own folder in `parent`. It is named after the run, unless that name is unsafe, as `..` is."""
    if _PLAIN_NAME.fullmatch(run_id):
        return parent / run_id
    readable = re.sub(r"[^A-Za-z0-9-]", "_", run_id)[:100]
    return parent / f"{readable}~{hashlib.sha256(run_id.encode()).hexdigest()[:32]}"


def ensure_folder(folder: Path) -> None:
    if not folder.exists():
        ensure_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        hand_over(folder)


def hand_over(path: Path) -> None:
    """Give what a root worker made to the owner of its folder, since a tool writes as the owner of its mounts."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        with suppress(PermissionError):  # NFS may not take us for root.
            os.lchown(path, owner.st_uid, owner.st_gid)


def text_of(binding: Binding, key: str) -> str:
    value = binding.config.get(key)
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InvalidError(f"`{key}` must be text, and not empty.")
    return value


def flag_of(binding: Binding, key: str) -> bool:
    """A flag that is rendered from the environment arrives as text."""
    value = str(binding.config.get(key, False)).strip().lower()
    if value not in ("true", "false"):
        raise InvalidError(f"`{key}` must be true or false.")
    return value == "true"


def path_of(binding: Binding) -> Path:
    return Path(text_of(binding, "path")).expanduser().resolve()


def mount_point(name: str) -> str:
    return f"/resources/{name}"
