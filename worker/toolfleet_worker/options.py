"""How a worker is set up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from toolfleet_language.definitions.common import DEFAULT_QUEUE
from toolfleet_tools.sandbox.contract import SandboxName


@dataclass(frozen=True)
class WorkerOptions:
    cache_dir: Path
    data_dir: Path
    secrets: Callable[[str], Mapping[str, str]]
    """The environment that a project's templates read."""
    queues: tuple[str, ...] = (DEFAULT_QUEUE,)
    lane: str | None = None
    """In local mode, the one queue to serve in place of `queues`."""
    concurrency: int = 16
    lease_seconds: float = 15.0
    shutdown_seconds: float = 5.0
    """How long calls may go on after SIGTERM before those that can be adopted are handed over."""
    sandbox: SandboxName | None = None
    runtime: str | None = None
    pool_size: int = 8
    host_mcp_commands: frozenset[str] | None = None
    """None allows any."""
