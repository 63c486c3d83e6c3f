"""Picks the sandbox. Each back end is imported only if it is tried."""

from dataclasses import replace

from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_tools.sandbox.backend import Backend
from toolfleet_tools.sandbox.contract import Sandbox, SandboxName, SandboxOptions
from toolfleet_tools.sandbox.pooled import PooledSandbox

_ON_A_FLEET = "Install and start Docker, or set TOOLFLEET_SANDBOX=bubblewrap."
_LOCALLY = "Install and start Docker, or on Linux install bubblewrap."
_LAST_RESORT = "TOOLFLEET_SANDBOX=none runs tools with no isolation, for code that you trust."


def open_sandbox(options: SandboxOptions) -> Sandbox:
    """Raises `UnavailableError` that says what to install. `none` is never a fallback."""
    options = replace(options, cache_dir=options.cache_dir.absolute())
    if options.name:
        return PooledSandbox(_open(options.name, options), options)
    candidates: list[SandboxName] = ["docker", "bubblewrap"] if options.local and not options.runtime else ["docker"]
    reasons = []
    for name in candidates:
        try:
            return PooledSandbox(_open(name, options), options)
        except UnavailableError as error:
            reasons.append(f"- {error}")
    advice = _LOCALLY if options.local else _ON_A_FLEET
    raise UnavailableError("\n".join(["There is no sandbox to run tools in.", *reasons, advice, _LAST_RESORT]))


def _open(name: SandboxName, options: SandboxOptions) -> Backend:
    if name == "docker":
        from toolfleet_tools.sandbox.docker.backend import DockerBackend

        return DockerBackend(options)
    if options.runtime:
        raise InvalidError(f'The container runtime "{options.runtime}" needs Docker, and the sandbox is {name}.')
    if name == "bubblewrap":
        from toolfleet_tools.sandbox.bubblewrap import open_bubblewrap

        return open_bubblewrap(options)

    from toolfleet_tools.sandbox.bare import open_bare

    return open_bare(options)
