"""Creating, finding and removing containers."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from docker.errors import APIError, ImageNotFound, NotFound

from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError
from toolfleet_tools.cache import digest
from toolfleet_tools.guest.wire import GUEST_UID, PROCESS_LIMIT
from toolfleet_tools.sandbox import launch
from toolfleet_tools.sandbox.backend import Box
from toolfleet_tools.sandbox.contract import SandboxName, SandboxOptions
from toolfleet_tools.sandbox.docker import images
from toolfleet_tools.sandbox.docker.box import ContainerBox
from toolfleet_tools.sandbox.docker.engine import ENGINE_ERRORS, Stdin, connect, explain, reaching_engine
from toolfleet_tools.sandbox.launch import Plan

INSTALLATION_LABEL = "toolfleet.installation"
WORKER_LABEL = "toolfleet.worker"

_TO_CHANGE_USER = ["SETUID", "SETGID", "DAC_OVERRIDE"]
_PING_SECONDS = 5
_TURN_SECONDS = 10
_EXIT_SECONDS = 1


class DockerBackend:
    name: SandboxName = "docker"

    def __init__(self, options: SandboxOptions) -> None:
        self._options = options
        with reaching_engine():
            self._api = connect()
            self._info = self._api.info()
        # Cloned machines, and engines that share a key file, have the same ID.
        self.engine = "docker-" + digest(*(self._info[each] for each in ("ID", "Name", "DockerRootDir")))[:24]
        self._turns = threading.Semaphore(2 * self._info["NCPU"])
        # A rootless engine may have none, and then drops limits with only a warning.
        self._has_cgroups = all(self._info.get(each) for each in ("MemoryLimit", "PidsLimit", "CpuCfsQuota"))
        if options.runtime and options.runtime not in (known := self._info["Runtimes"]):
            self._api.close()
            raise UnavailableError(f'The Docker engine has no runtime "{options.runtime}". It has: {", ".join(known)}.')

    def launch(self, plan: Plan) -> Box:
        if (plan.gate or plan.pipes) and sys.platform != "linux":  # sockets and pipes do not cross into its machine
            raise InvalidError(
                "Host lists, `http` and `postgres` resources without `network: full`, and sandboxed MCP servers "
                "are unsupported on Docker unless the worker runs on Linux."
            )
        base = images.base_of(plan.environment, self._options.cache_dir, self._info["Architecture"])
        config = self._config(plan, base)
        with reaching_engine():
            try:
                try:
                    stdin = self._start(plan.id, config)
                except ImageNotFound:
                    images.fetch(self._api, base.image, self._options.cache_dir)
                    stdin = self._start(plan.id, config)
            except APIError as error:
                raise self._refusal(error, plan) from error
        return ContainerBox(self._api, plan.id, stdin, plan.environment.image)

    def adopt(self, container_id: str) -> Box:
        box = ContainerBox(self._api, container_id, None)
        with suppress(*ENGINE_ERRORS):  # waiting for the result tries again
            box.close_stdin()
        return box

    def containers(self) -> Iterable[tuple[str, str]]:
        with reaching_engine():
            ours = {"label": f"{INSTALLATION_LABEL}={self._options.installation}"}
            found = self._api.containers(all=True, filters=ours)
        return [(each["Labels"][WORKER_LABEL], each["Names"][0].lstrip("/")) for each in found if each["Names"]]

    def remove(self, container_id: str) -> None:
        with reaching_engine(), suppress(NotFound):
            with suppress(APIError):
                return self._api.remove_container(container_id, v=True)
            with suppress(*ENGINE_ERRORS):  # It is most likely on its way out, and a kill would cost the engine more.
                self._api.wait(container_id, _EXIT_SECONDS)
            try:
                self._api.remove_container(container_id, v=True, force=True)
            except APIError as error:
                if "already in progress" not in explain(error):
                    raise

    def is_healthy(self) -> bool:
        try:
            return self._api.get(f"{self._api.base_url}/_ping", timeout=_PING_SECONDS).ok
        except ENGINE_ERRORS:
            return False

    def close(self) -> None:
        self._api.close()

    def _start(self, container_id: str, config: dict[str, Any]) -> Stdin:
        create: Callable[..., object] = self._api.create_container_from_config
        with self._turn():
            create(config, container_id)
            stdin = Stdin(self._api, container_id)
            try:
                self._api.start(container_id)
            except BaseException:
                stdin.close()
                raise
        return stdin

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """More starts at once than the engine has cores for all finish later. One that hangs holds up none for long."""
        has_turn = self._turns.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._turns.release()

    def _refusal(self, error: APIError, plan: Plan) -> ToolfleetError:
        reason, cache_dir, image = explain(error), self._options.cache_dir, plan.environment.image
        if str(cache_dir) in reason:
            return UnavailableError(f"The Docker engine must see the folder {cache_dir} at that same path: {reason}")
        if image and "executable file not found" in reason:
            return InvalidError(f'The image "{image}" has no python3 on its PATH, which a Python tool needs.')
        kind = InvalidError if error.status_code == 400 else UnavailableError
        return kind(f"The Docker engine would not start the tool's container: {reason}")

    def _config(self, plan: Plan, base: images.Base) -> dict[str, Any]:
        environment, options = plan.environment, self._options
        variables = base.variables | launch.variables(plan, base.places)
        return {
            "Image": base.image,
            "Entrypoint": launch.command(
                plan, base.places, options.limits, is_isolated=True, has_cgroup=self._has_cgroups
            ),
            "Cmd": [],
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "WorkingDir": "/",
            "Hostname": "sandbox",
            # Only from inside can one see who owns a mount. The supervisor becomes that user before all else.
            "User": "0:0" if environment.mounts else f"{GUEST_UID}:{GUEST_UID}",
            "Labels": {INSTALLATION_LABEL: options.installation, WORKER_LABEL: options.worker},
            "AttachStdin": True,
            "OpenStdin": True,
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            "StopSignal": "SIGTERM",
            # Twice as fast as the network mode "none" alone, and loopback still works.
            "NetworkDisabled": environment.network != "full",
            "HostConfig": self._host_config(plan, base),
        }

    def _host_config(self, plan: Plan, base: images.Base) -> dict[str, Any]:
        environment, options = plan.environment, self._options
        mounts = base.mounts + launch.mounts(plan)
        # Room for the largest result, state and log as base64, so that the log never rotates under its reader.
        log_bytes = 4 * (options.limits.value_bytes + options.limits.log_bytes) + 2**20
        return {
            "Mounts": [
                {
                    "Type": "bind",
                    "Source": str(each.source.absolute()),
                    "Target": each.target,
                    "ReadOnly": each.read_only,
                }
                for each in mounts
            ],
            "Tmpfs": {base.places.scratch: f"exec,mode=1777,size={launch.scratch_bytes(environment)}"},
            "ReadonlyRootfs": True,
            "NetworkMode": "default" if environment.network == "full" else "none",
            "CapDrop": ["ALL"],
            "CapAdd": _TO_CHANGE_USER if environment.mounts else [],
            "SecurityOpt": ["no-new-privileges"],
            "Init": False,
            "Memory": environment.memory,
            "MemorySwap": environment.memory,
            "NanoCpus": int(min(environment.cpus, self._info["NCPU"]) * 1e9) if self._has_cgroups else 0,
            "PidsLimit": PROCESS_LIMIT,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
            "LogConfig": {"Type": "json-file", "Config": {"max-size": str(log_bytes), "max-file": "2"}},
            "Runtime": options.runtime or "",
        }
