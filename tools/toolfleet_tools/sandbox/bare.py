"""The sandbox `none`: a plain child process, for trusted code."""

import os
import socket
from pathlib import Path

from toolfleet_tools.sandbox import files, launch
from toolfleet_tools.sandbox.contract import SandboxOptions
from toolfleet_tools.sandbox.launch import Places, Plan
from toolfleet_tools.sandbox.processes import Process, ProcessBackend, start_process

_INHERITED = ("SSL_CERT_FILE", "SSL_CERT_DIR")


def open_bare(options: SandboxOptions) -> ProcessBackend:
    def spawn(plan: Plan, folder: Path, record: int, stdio: socket.socket) -> tuple[Process, int]:
        layer, deno, scratch = plan.environment.layer, files.host_deno(), folder / "scratch"
        scratch.mkdir()
        places = Places(
            python=(str(files.host_python()), *launch.BARE_PYTHON_FLAGS),
            deno=str(deno),
            guest=str(files.guest_folder(options.cache_dir)),
            layer=str(layer.path) if layer else "",
            scratch=str(scratch.resolve()),
        )
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env["PATH"] = os.pathsep.join((os.environ.get("PATH", os.defpath), str(deno.parent)))
        argv = launch.command(plan, places, options.limits, is_isolated=False, has_cgroup=False, record=record)
        process = start_process(argv, env | launch.variables(plan, places), scratch, stdio, record)
        return process, process.pid

    return ProcessBackend("none", spawn, options)
