"""What a worker does before each call: find or build its libraries, and open its way to the resources it declares."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Binding, Code, Network, Tool
from toolfleet_tools.packages.layers import ensure_layer
from toolfleet_tools.resources import grant_all, sqlite
from toolfleet_tools.resources.access import Site, run_folder
from toolfleet_tools.sandbox.contract import Environment, Sandbox

_WORKSPACES = "workspaces"


@dataclass(frozen=True)
class PreparationOptions:
    cache_dir: Path
    data_dir: Path
    """Holds what lasts for one run: `:memory:` databases and default workspaces."""


@dataclass(frozen=True)
class Prepared:
    """The environment to take a container from, and the fields of the same names for its `Request`."""

    environment: Environment
    resources: Mapping[str, Json] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()
    forwards: tuple[tuple[int, str, int], ...] = ()
    secrets: tuple[str, ...] = ()
    """To add to the request's own: secrets that had to be respelt to work from inside."""


def prepare(
    subject: Tool | Code | McpServer,
    *,
    sandbox: Sandbox,
    options: PreparationOptions,
    bindings: Mapping[str, Binding] | None = None,
    run_id: str = "",
    on_progress: Callable[[str], None] = lambda message: None,
) -> Prepared:
    """Get ready to run a tool, a callable mock's code or a sandboxed MCP server. A first time may take minutes.

    `bindings` have their configs rendered; only those that the subject declares are used.
    Raises `InvalidError`, or `UnavailableError` if trying later may help.
    """
    environment = environment_of(_code_of(subject), sandbox, options.cache_dir, on_progress)
    if isinstance(subject, Code):
        return Prepared(environment)
    if isinstance(subject, Tool):
        environment = replace(environment, memory=subject.memory, cpus=subject.cpus)
    site = Site(run_id, options.data_dir, sandbox.name, has_full_network=subject.network == "full")
    return _with_access(environment, subject.network, subject.resources, bindings or {}, site)


def environment_of(code: Code, sandbox: Sandbox, cache_dir: Path, on_progress: Callable[[str], None]) -> Environment:
    """An environment that has the code's image and libraries, and access to nothing."""
    return Environment(code.language, code.image, ensure_layer(code, sandbox, cache_dir, on_progress))


def default_workspace(options: PreparationOptions) -> Binding:
    """What `workspace` is bound to in local mode, unless the profile binds it."""
    return Binding("directory", {"path": str(options.data_dir.absolute() / _WORKSPACES), "per_run": True})


def forget_run(run_id: str, options: PreparationOptions) -> None:
    """Remove a run's default workspace and `:memory:` databases. Folders that the user bound are left alone."""
    for parent in (_WORKSPACES, sqlite.SCRATCH):
        shutil.rmtree(run_folder(options.data_dir / parent, run_id), ignore_errors=True)


def _code_of(subject: Tool | Code | McpServer) -> Code:
    if isinstance(subject, Code):
        return subject
    if isinstance(subject, McpServer):
        return Code("python", "", {}, requirements=subject.requirements, lock=subject.lock, image=subject.image)
    if subject.code is None:
        raise ValueError(f'tool "{subject.id}" has no code to run')
    return subject.code


def _with_access(
    environment: Environment, network: Network, names: tuple[str, ...], bindings: Mapping[str, Binding], site: Site
) -> Prepared:
    granted = grant_all(names, bindings, site)
    mounts = tuple(mount for access in granted.values() for mount in access.mounts)
    resources = {name: {"kind": bindings[name].kind, "config": access.config} for name, access in granted.items()}
    if network == "full":
        return Prepared(replace(environment, mounts=mounts, network="full"), resources)
    hosts = () if network == "none" else network
    forwards = tuple(forward for access in granted.values() for forward in access.forwards)
    secrets = tuple(secret for access in granted.values() for secret in access.secrets)
    environment = replace(environment, mounts=mounts, network="listed" if hosts or forwards else "none")
    return Prepared(environment, resources, hosts, forwards, secrets)
