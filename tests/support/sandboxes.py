"""Real sandboxes for tests."""

import asyncio
import os
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from textwrap import dedent

import msgspec
import platformdirs
import psutil
import pytest

from toolfleet_language.definitions.tools import Code
from toolfleet_language.errors import UnavailableError
from toolfleet_tools.guest.relay import relay
from toolfleet_tools.sandbox.choose import open_sandbox
from toolfleet_tools.sandbox.contract import Environment, Request, Result, Sandbox, SandboxOptions

SANDBOX_NAMES = ("docker", "bubblewrap", "none")
ISOLATING_NAMES = ("docker", "bubblewrap")
CACHE_DIR = Path(platformdirs.user_cache_dir("toolfleet"))
"""Shared by all tests, so that the runtime is put together once."""


def sandbox_options(name, **overrides) -> SandboxOptions:
    """Options for an installation of its own."""
    defaults = {"local": True, "cache_dir": CACHE_DIR, "installation": f"test-{uuid.uuid4().hex}", "worker": "worker"}
    return SandboxOptions(name, **{"pool_size": 2, **defaults, **overrides})


def require_sandbox(name: str) -> None:
    """Skip with the reason if this machine cannot run that sandbox; under CI=true, fail."""
    if reason := _why_unavailable(name):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs the sandbox {name}: {reason}")


def require_docker() -> None:
    require_sandbox("docker")


@contextmanager
def opened_sandbox(name: str, **overrides) -> Iterator[Sandbox]:
    require_sandbox(name)
    with closing(open_sandbox(sandbox_options(name, **overrides))) as sandbox:
        yield sandbox


def remove_containers(name: str, installation: str, **overrides) -> int:
    """Remove all that an installation has left, and say how many that was."""
    with opened_sandbox(name, installation=installation, **overrides) as sandbox:
        return sandbox.reap(lambda worker, container_id: False)


def python(source: str, **fields) -> Code:
    return Code("python", "tool.py", {"tool.py": dedent(source).lstrip("\n")}, **fields)


def typescript(source: str, **fields) -> Code:
    return Code("typescript", "tool.ts", {"tool.ts": dedent(source).lstrip("\n")}, **fields)


def request_for(code: Code, input=None, **fields) -> Request:
    return Request(
        code, msgspec.json.encode(input).decode(), **{"timeout": 60, "start_by": time.monotonic() + 60, **fields}
    )


def call(sandbox: Sandbox, code: Code, input=None, environment: Environment | None = None, **fields) -> Result:
    """One whole call. `fields` are those of its `Request`."""
    container = sandbox.take(environment or Environment(code.language))
    try:
        container.send(request_for(code, input, **fields))
        return container.result()
    finally:
        container.discard()


def output_of(result: Result):
    assert result.ending == "returned", result
    return msgspec.json.decode(result.output)


def until(condition, seconds: float = 60):
    """Wait for something in another process, which can only be looked for."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
    return value


def freeze(process):
    """A signal takes a while to stop a process, and its other threads run on until then."""
    stopping = psutil.Process(process.pid)
    stopping.suspend()
    until(lambda: stopping.status() == psutil.STATUS_STOPPED)


class EngineProxy:
    """Stands in front of the Docker engine's socket, to stage an outage. Point DOCKER_HOST at `url`."""

    def __init__(self) -> None:
        self._engine = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")
        self._folder = tempfile.TemporaryDirectory()
        self._path = Path(self._folder.name, "engine.sock")
        self.url = f"unix://{self._path}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._writers = set()
        self.restore()

    def restore(self) -> None:
        self._server = self._run(asyncio.start_unix_server(self._serve, self._path))

    def cut(self) -> None:
        """Refuse new connections, and drop those that are open."""
        self._run(self._cut())

    def close(self) -> None:
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._folder.cleanup()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cut(self) -> None:
        self._server.close()
        while serving := asyncio.all_tasks() - {asyncio.current_task()}:
            for writer in self._writers:
                writer.transport.abort()
            await asyncio.wait(serving, timeout=0.05)

    async def _serve(self, reader, writer) -> None:
        far = await asyncio.open_unix_connection(self._engine)
        self._writers |= {writer, far[1]}
        with closing(writer), closing(far[1]):
            await relay((reader, writer), far)
        self._writers -= {writer, far[1]}


@cache
def _why_unavailable(name: str) -> str:
    try:
        open_sandbox(sandbox_options(name)).close()
    except UnavailableError as error:
        return str(error)
    return ""
