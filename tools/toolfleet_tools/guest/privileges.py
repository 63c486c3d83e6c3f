"""Giving up root, and keeping the tool away from its supervisor. Linux only."""

import ctypes
import os
import signal

from .wire import GUEST_UID

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_KEEPCAPS = 8
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_RAISE = 2
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1

_libc = ctypes.CDLL(None, use_errno=True)


def shed_root(writable: list[str], readable: list[str]) -> None:
    """Become the owner of the mounts, so that what the tool writes there is theirs.

    A tool is never root. If root owns a mount, or the mounts have several owners, it keeps the one capability that
    overrides file modes. That opens the mounts and nothing else, since the rest of its tree is public and read-only.
    """
    owners = [(status.st_uid, status.st_gid) for status in map(os.stat, writable + readable)]
    users = [owner for owner in owners if owner[0] != 0]
    uid, gid = users[0] if users else (GUEST_UID, GUEST_UID)
    overrides_modes = any(owner != uid for owner, _ in owners)
    host_roots = (0,) if _root_is_the_hosts() else ()
    if any(owner not in (uid, *host_roots) for owner, _ in owners[: len(writable)]):
        os.umask(0)  # or that owner could not change the tool's files
    _prctl(_PR_SET_KEEPCAPS, overrides_modes)
    os.setgroups([])
    os.setgid(gid or GUEST_UID)
    os.setuid(uid)
    _keep_only(1 << _CAP_DAC_OVERRIDE if overrides_modes else 0)
    if overrides_modes:
        _prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, _CAP_DAC_OVERRIDE)
    _prctl(_PR_SET_DUMPABLE, 1)  # changing user cleared it, and the tool needs its own /proc/self


def hide_from_children() -> None:
    """Close this process's /proc entry, so that `> /proc/1/fd/1` cannot reach the frames or skip redaction."""
    _prctl(_PR_SET_DUMPABLE, 0)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _root_is_the_hosts() -> bool:
    """Under a rootless engine, it stands for an ordinary user."""
    try:
        with open("/proc/self/uid_map", "rb") as file:
            return file.read().split()[:2] == [b"0", b"0"]
    except FileNotFoundError:  # a kernel with no user namespaces
        return True


def _keep_only(capabilities: int) -> None:
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    effective_permitted_inheritable = (ctypes.c_uint32 * 6)(capabilities, capabilities, capabilities)
    _check(_libc.capset(header, effective_permitted_inheritable))


def _prctl(option: int, first: int, second: int = 0) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
