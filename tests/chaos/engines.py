"""Docker engines, each of which stands for a host."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker
from docker.errors import APIError, DockerException

from tests.support.sandboxes import until
from toolfleet_tools.sandbox.docker.backend import INSTALLATION_LABEL, WORKER_LABEL


class NoEngineError(Exception):
    pass


class Engine:
    """Sees and touches only one installation's containers."""

    def __init__(self, installation, url=None):
        self.env = {"DOCKER_HOST": url} if url else {}
        self._api = docker.from_env(environment={**os.environ, **self.env}).api
        self._ours = {"label": f"{INSTALLATION_LABEL}={installation}"}

    def containers(self):
        """The worker of each, by name."""
        found = self._api.containers(all=True, filters=self._ours)
        return {each["Names"][0].lstrip("/"): each["Labels"][WORKER_LABEL] for each in found if each["Names"]}

    def kill(self, container):
        with suppress(APIError):  # It has ended.
            self._api.kill(container)

    def remove(self, container):
        with suppress(APIError):  # It is gone, or going.
            self._api.remove_container(container, force=True)

    def close(self):
        for container in self.containers():
            self.remove(container)
        self._api.close()


@contextmanager
def own_engine(installation):
    """A `dockerd` with its own folders and socket, no bridge and no iptables."""
    if os.geteuid() != 0 or not (shutil.which("dockerd") and shutil.which("unshare")):
        raise NoEngineError("a second Docker engine needs root, dockerd and unshare")
    with tempfile.TemporaryDirectory(prefix="engine-") as name:  # Short, for the sockets' sake.
        folder = Path(name)
        url, log = f"unix://{folder}/docker.sock", folder / "log"
        (folder / "daemon.json").write_text(json.dumps(_config(folder, url)))
        # In the machine's own network namespace, an engine with no bridge would delete the first engine's `docker0`.
        command = ["unshare", "--net", "--mount", "dockerd", "--config-file", folder / "daemon.json"]
        with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as daemon:
            try:
                engine = until(lambda: daemon.poll() is not None or _connected(installation, url), 120)
                if not isinstance(engine, Engine):
                    raise NoEngineError(f"a second Docker engine did not start: {log.read_text()[-500:]}")
                with closing(engine):
                    yield engine
            finally:
                daemon.terminate()


def _connected(installation, url):
    with suppress(DockerException):
        return Engine(installation, url)
    return None


def _config(folder, url):
    config = {
        "hosts": [url],
        "data-root": f"{folder}/data",
        "exec-root": f"{folder}/run",
        "pidfile": f"{folder}/pid",
        "containerd-namespace": folder.name.replace("_", "x"),
        "storage-driver": "vfs",
        "bridge": "none",
        "iptables": False,
        "ip-forward": False,
        "ip-masq": False,
    }
    version = subprocess.run(["dockerd", "--version"], capture_output=True, text=True, check=True).stdout.split()[2]
    if int(version.split(".")[0]) < 23:  # These take their identity from a file in /etc/docker.
        config["deprecated-key-path"] = f"{folder}/key.json"
    return config
