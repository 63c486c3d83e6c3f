"""What the kinds of resource share."""

import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.sandbox.contract import Mount, SandboxName

# Elsewhere, file systems tend to take two names that differ only in case for one.
_PLAIN_NAME = re.compile(r"(?!\.)[\w.:@+=-]{1,200}" if sys.platform == "linux" else r"[a-z0-9_-]{1,200}", re.ASCII)
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1", re.IGNORECASE)


@dataclass(frozen=True)
class Site:
    """Where a call runs."""

    run_id: str
    data_dir: Path
    sandbox: SandboxName
    has_full_network: bool
    writable: tuple[str, ...] = ()
    """The paths of all directories that tools may write to."""
    next_port: int = 15432
    """The first unused port of its loopback."""

    @property
    def has_own_files(self) -> bool:
        return self.sandbox != "none"

    @property
    def has_proxy(self) -> bool:
        return self.sandbox != "none" and not self.has_full_network

    def forwards_to(self, servers: Sequence[tuple[str, int]]) -> tuple[tuple[int, str, int], ...]:
        """Unlike a listed host, the end of a forward may have a private address, as most bound servers do."""
        if self.has_proxy:
            return tuple((self.next_port + index, host, port) for index, (host, port) in enumerate(servers))
        if self.sandbox == "docker" and any(_LOOPBACK.fullmatch(host) for host, _ in servers):
            raise InvalidError(
                "it is on this host's loopback, which a container with `network: full` cannot reach. "
                "List the tool's hosts under `network` instead, or bind another address."
            )
        return ()


@dataclass(frozen=True)
class Access:
    config: Mapping[str, Json]
    """As it works from inside."""
    mounts: tuple[Mount, ...] = ()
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


def path_of(binding: Binding, site: Site) -> Path:
    path = Path(text_of(binding, "path")).expanduser()
    # A literal path has none by now, so this came from a template, and perhaps from a call's input.
    if ".." in path.parts:
        raise InvalidError('`path` rendered to a path with "..", which is refused.')
    # A mount follows links on the host, so one that a tool may have made must not lead out of that tool's folder.
    real = path.resolve()
    for folder in (Path(text).expanduser() for text in site.writable):
        if path.is_relative_to(folder) and not real.is_relative_to(folder.resolve()):
            raise InvalidError(f"{path} is reached by a link that leads out of {folder}, where tools can write.")
    return real


def mount_point(name: str) -> str:
    return f"/resources/{name}"
