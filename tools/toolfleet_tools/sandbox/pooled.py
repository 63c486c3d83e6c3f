"""A `Sandbox` made from any back end."""

import logging
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_tools.network.gates import Gates
from toolfleet_tools.sandbox.backend import Backend
from toolfleet_tools.sandbox.call import Call
from toolfleet_tools.sandbox.chores import Chores
from toolfleet_tools.sandbox.commands import PipedCommand, make_pipes
from toolfleet_tools.sandbox.contract import Command, Container, Environment, Program, SandboxOptions
from toolfleet_tools.sandbox.launch import Plan
from toolfleet_tools.sandbox.pool import Pool

logger = logging.getLogger(__name__)

_REMOVAL_DELAY = 0.1
"""By then the container has exited by itself, and whoever waited for its result has been told."""
_REMOVAL_RETRY = 2.0
_REMOVAL_THREADS = 8
_CLOSE_PATIENCE = 15.0


class PooledSandbox:
    def __init__(self, backend: Backend, options: SandboxOptions) -> None:
        self.name = backend.name
        self.engine = backend.engine
        self._backend = backend
        self._options = options
        self._gates = Gates(options.cache_dir / "gates")
        self._pipes = options.cache_dir / "pipes"
        self._pool: Pool[Call] = Pool(options.pool_size)
        self._removals = Chores("sandbox-removal", _REMOVAL_THREADS)
        soon = partial(self._removals.later, _REMOVAL_DELAY / 2)
        self._call = partial(Call, adoptable=self.name == "docker", let_go=self._let_go, soon=soon)
        self._held: set[str] = set()
        self._closed = threading.Event()

    def take(self, environment: Environment) -> Container:
        return self._pool.take((environment, _sources(environment)), partial(self._launch, environment))

    def adopt(self, container_id: str, deadline_in: float) -> Container:
        self._held.add(container_id)
        self._gates.adopt(container_id)
        deadline = time.monotonic() + max(deadline_in, 0.0)
        return self._call(container_id, self._backend.adopt(container_id), None, deadline=deadline)

    @contextmanager
    def command(self, environment: Environment, program: Program) -> Iterator[Command]:
        _sources(environment)
        call = self._launch(environment, has_pipes=True)
        call.await_ready()
        try:
            command = PipedCommand(call, self._pipes / call.id, program, is_isolated=self.name != "none")
            try:
                yield command
            finally:
                command.stop()
        finally:
            call.discard()

    def reap(self, is_wanted: Callable[[str, str], bool]) -> int:
        strays = [id for worker, id in self._backend.containers() if id not in self._held and not is_wanted(worker, id)]
        for container_id in strays:
            self._remove(container_id)
        return len(strays)

    def is_healthy(self) -> bool:
        return self._backend.is_healthy()

    def close(self) -> None:
        self._closed.set()
        self._pool.close(_CLOSE_PATIENCE)
        self._removals.finish(_CLOSE_PATIENCE)
        self._gates.close()
        self._backend.close()

    def _launch(self, environment: Environment, has_pipes: bool = False) -> Call:
        if self._closed.is_set():
            raise UnavailableError("The sandbox is closed.")
        # Named and held before it exists, so that it is neither reaped as it starts nor leaked if a reply is lost.
        container_id = f"toolfleet-{uuid.uuid4().hex}"
        self._held.add(container_id)
        try:
            gate = self._gates.create(container_id) if environment.network == "listed" and self.name != "none" else None
            pipes = make_pipes(self._pipes / container_id) if has_pipes else None
            box = self._backend.launch(Plan(container_id, environment, gate.door if gate else None, pipes))
        except BaseException as error:
            self._let_go(container_id, remove=True)
            if isinstance(error, OSError):
                raise UnavailableError(f"The sandbox did not start: {error}") from error
            raise
        return self._call(container_id, box, gate)

    def _let_go(self, container_id: str, remove: bool) -> None:
        if remove:
            self._removals.later(_REMOVAL_DELAY, partial(self._keep_removing, container_id))
        else:
            self._held.discard(container_id)
            self._gates.leave(container_id)

    def _keep_removing(self, container_id: str) -> None:
        try:
            self._remove(container_id)
        except UnavailableError as error:
            logger.debug("%s could not be removed yet: %s", container_id, error)
            if not self._closed.is_set():
                self._removals.later(_REMOVAL_RETRY, partial(self._keep_removing, container_id))

    def _remove(self, container_id: str) -> None:
        self._backend.remove(container_id)
        self._gates.remove(container_id)
        shutil.rmtree(self._pipes / container_id, ignore_errors=True)
        self._held.discard(container_id)


def _sources(environment: Environment) -> tuple[tuple[int, int, int], ...]:
    """What the mounts are at this moment. A spare keeps those that it started with, even if they are replaced."""
    paths: list[Path] = [mount.source for mount in environment.mounts]
    paths += [environment.layer.path] if environment.layer else []
    try:
        return tuple((status.st_dev, status.st_ino, status.st_uid) for status in map(Path.stat, paths))
    except OSError as error:
        raise InvalidError(f"{error.filename} cannot be given to the tool: {error.strerror}.") from error
