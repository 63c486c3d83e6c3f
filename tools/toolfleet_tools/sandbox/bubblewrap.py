"""The sandbox `bubblewrap`: fresh Linux namespaces, with no daemon."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import msgspec

from toolfleet_language.errors import UnavailableError
from toolfleet_tools.programs import find_program
from toolfleet_tools.sandbox import files, launch
from toolfleet_tools.sandbox.contract import Mount, SandboxOptions
from toolfleet_tools.sandbox.launch import Plan
from toolfleet_tools.sandbox.processes import Process, ProcessBackend, start_process

_NAMESPACES = ("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try")
# In a user namespace, root would still be root to the host. So root makes none, and the supervisor changes user.
_AS_ROOT = ("--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_DAC_OVERRIDE")
_HOST_NAMES = (Path("/etc/hosts"), Path("/etc/resolv.conf"))


def open_bubblewrap(options: SandboxOptions) -> ProcessBackend:
    if sys.platform != "linux":
        raise UnavailableError("bubblewrap runs only on Linux.")
    return ProcessBackend("bubblewrap", _Bubblewrap(options).spawn, options)


class _Bubblewrap:
    def __init__(self, options: SandboxOptions) -> None:
        self._options = options
        program = str(find_program(["bwrap"], "bubblewrap", options.cache_dir))
        self._manual = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
        identity = _AS_ROOT if os.geteuid() == 0 else ("--unshare-user", *self._if_known("--disable-userns"))
        self._base = [program, *_NAMESPACES, *identity, "--as-pid-1", "--hostname", "sandbox"]
        self._check()

    def spawn(self, plan: Plan, folder: Path, record: int, stdio: socket.socket) -> tuple[Process, int]:
        places, runtime = launch.own_runtime(self._options.cache_dir)
        argv = [*self._base, *self._tree(plan, runtime), "--chdir", "/"]
        argv += [] if plan.environment.network == "full" else ["--unshare-net"]
        command = launch.command(plan, places, self._options.limits, is_isolated=True, has_cgroup=False, record=record)
        env = launch.RUNTIME_VARIABLES | launch.variables(plan, places)
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as report:
            with theirs:
                argv += ["--info-fd", str(theirs.fileno()), "--", *command]
                process = start_process(argv, env, folder, stdio, record, theirs.fileno())
            info = report.read()
        return process, msgspec.json.decode(info)["child-pid"] if info else process.pid

    def _tree(self, plan: Plan, mounts: list[Mount]) -> list[str]:
        if plan.environment.network == "full":
            mounts += [Mount(path, str(path), read_only=True) for path in _HOST_NAMES if path.exists()]
        arguments = ["--proc", "/proc", "--dev", "/dev"]
        for name, target in files.ROOT_LINKS.items():
            arguments += ["--symlink", target, f"/{name}"]
        size = self._if_known("--size", str(launch.scratch_bytes(plan.environment)))
        for folder in ("/tmp", "/dev/shm"):
            arguments += [*size, "--perms", "1777", "--tmpfs", folder]
        for mount in mounts + launch.mounts(plan):
            # Left to itself, bwrap makes the folders above a mount private to whoever runs it.
            arguments += ["--dir", str(Path(mount.target).parent)]
            arguments += ["--ro-bind" if mount.read_only else "--bind", str(mount.source.absolute()), mount.target]
        return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/"]

    def _if_known(self, option: str, *values: str) -> tuple[str, ...]:
        """Long-term distributions ship versions from before some options."""
        return (option, *values) if option in self._manual else ()

    def _check(self) -> None:
        """Many hosts have the program and forbid what it does."""
        trial = [*self._base, "--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh", "-c", ":"]
        done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UnavailableError(
                f"bubblewrap cannot make a sandbox here: {done.stderr.strip()}\n"
                "It needs version 0.5 or newer, and a kernel that lets this user make namespaces."
            )
