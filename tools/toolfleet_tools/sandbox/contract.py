"""What every sandbox offers."""

import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Code, Language
from toolfleet_language.limits import Limits

SandboxName: TypeAlias = Literal["docker", "bubblewrap", "none"]


@dataclass(frozen=True)
class SandboxOptions:
    name: SandboxName | None
    """None picks Docker, or else bubblewrap if `local`."""
    local: bool
    cache_dir: Path
    """Holds images, layers, programs and sockets for every worker of this host."""
    installation: str
    worker: str
    runtime: str | None = None
    pool_size: int = 8
    """The most idle containers, over all environments."""
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class Mount:
    """The sandbox `none` has no file tree of its own: there, a tool finds this at `source`."""

    source: Path
    target: str
    read_only: bool = False


@dataclass(frozen=True)
class Layer:
    """A folder of installed packages: a `site-packages` for Python, a `DENO_DIR` with `deno.lock` for TypeScript."""

    path: Path
    preload: tuple[str, ...] = ()
    """Modules to import while the container waits for its call."""


@dataclass(frozen=True)
class Environment:
    """All that is fixed when a container starts. Calls with equal environments draw on one pool."""

    language: Language
    image: str | None = None
    layer: Layer | None = None
    memory: int = 512 * 2**20
    cpus: float = 1.0
    mounts: tuple[Mount, ...] = ()
    network: Literal["none", "listed", "full"] = "none"


@dataclass(frozen=True)
class Request:
    code: Code
    input: str
    """JSON text."""
    timeout: float
    action: Literal["run", "describe", "call"] = "run"
    """`describe` returns what a `ScriptTool` class says of itself; `call` calls `function`, for a callable mock."""
    function: str = ""
    config: Json = None
    env: Mapping[str, str] = field(default_factory=dict)
    idempotency_key: str = ""
    attempt: int = 1
    run_id: str = ""
    resources: Mapping[str, Json] = field(default_factory=dict)
    """`{kind, config}` by name, as seen from inside."""
    state: str | None = None
    """JSON text, for `ctx.state`; None for a tool that keeps none."""
    secrets: tuple[str, ...] = ()
    """Values to blot out of the log and of errors."""
    hosts: tuple[str, ...] = ()
    """What a `listed` network reaches."""
    forwards: tuple[tuple[int, str, int], ...] = ()
    """For a `listed` network: (port on the container's loopback, host, port), for clients that know no proxy.

    The port is 1024 or above, and not 3128. The proxy reaches that host and port too, even at a private address.
    The sandbox `none` shares the host's network, and forwards nothing.
    """
    start_by: float = field(default_factory=lambda: time.monotonic() + 10)
    """On `time.monotonic`'s clock: after this the container refuses to begin, however long its sender was frozen."""


Ending: TypeAlias = Literal[
    "returned",
    "raised",
    "permanent",  # PermanentError
    "retryable",  # RetryableError
    "load_failed",  # the code could not be imported or has no `run`, so `run` was never called
    "bad_output",  # not JSON, or past the limit
    "timeout",
    "memory",
    "exited",
    "killed",  # by `Container.kill`
    "lost",  # it may have begun, and left no result
    "not_started",  # it certainly never began and never will
    "detached",  # it goes on, for another worker to adopt
]


@dataclass(frozen=True)
class Result:
    ending: Ending
    output: str = "null"
    """JSON text."""
    message: str = ""
    traceback: str = ""
    log: str = ""
    state: str | None = None


class Container(Protocol):
    """Serves one call. `kill` and `detach` come from other threads, at any moment."""

    @property
    def id(self) -> str: ...

    def send(self, request: Request) -> None:
        """Hand over the call. A failure shows in `result`."""

    def result(self) -> Result:
        """Wait for the call to end, through an outage of the engine too. The tool's processes are dead by then."""

    def kill(self) -> None: ...

    def detach(self) -> bool:
        """Stop watching, and leave the container to its adopter. False, and no effect, if it cannot outlive us."""

    def discard(self) -> None:
        """Remove it, off the caller's path. Only once its result is committed."""

    def abandon(self) -> None:
        """Let go of it without removing what an adopter needs: its step has passed to another worker."""


@dataclass(frozen=True)
class Program:
    """A long-lived program that talks on stdin and stdout. The other fields are those of a `Request`."""

    argv: tuple[str, ...]
    """The first is `python`, `deno`, a script of the layer, or a program of the image."""
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    forwards: tuple[tuple[int, str, int], ...] = ()


class Command(Protocol):
    @property
    def argv(self) -> list[str]:
        """Run this once on the host, with any environment: its stdin and stdout are the program's."""

    def stop(self) -> Result:
        """End the program. `log` is its stderr, and `message` says why it ended, if it did so by itself."""


class Sandbox(Hashable, Protocol):
    @property
    def name(self) -> SandboxName: ...

    @property
    def engine(self) -> str:
        """The same for all workers that can adopt each other's containers. Letters, digits and hyphens."""

    def take(self, environment: Environment) -> Container:
        """A started, unused container. Raises `UnavailableError`, or `InvalidError` if no engine could start this."""

    def adopt(self, container_id: str, deadline_in: float) -> Container:
        """Take over from a lost worker, and make sure that a request which it has not sent yet never begins."""

    def command(self, environment: Environment, program: Program) -> AbstractContextManager[Command]:
        """Run a program until the block ends or the worker dies. Raises as `take` does."""

    def reap(self, is_wanted: Callable[[str, str], bool]) -> int:
        """Remove this installation's containers that we do not hold, unless `is_wanted(worker, container_id)`."""

    def is_healthy(self) -> bool: ...

    def close(self) -> None:
        """Remove idle containers, and finish removing discarded ones."""
