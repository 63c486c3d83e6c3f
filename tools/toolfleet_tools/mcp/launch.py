"""How one server is reached: at a URL, as a program on the host, or as a program in a sandbox."""

import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import as_text
from toolfleet_tools.mcp.contract import McpContext
from toolfleet_tools.preparation import PreparationOptions, prepare
from toolfleet_tools.sandbox.contract import Environment, Program, Sandbox


@dataclass(frozen=True)
class Remote:
    url: str
    headers: Mapping[str, str]
    is_sse: bool


@dataclass(frozen=True)
class Sandboxed:
    sandbox: Sandbox
    environment: Environment
    program: Program


Launch: TypeAlias = Remote | Program | Sandboxed


@dataclass(frozen=True)
class Launcher:
    host_commands: frozenset[str] | None
    sandbox: Callable[[], Sandbox]
    options: PreparationOptions

    def plan(self, server: McpServer, context: McpContext) -> Launch:
        """Blocks, for minutes if it has requirements to install. Raises `InvalidError` or `UnavailableError`."""
        if server.transport != "stdio":
            return _remote(server)
        program = Program((server.command, *map(as_text, server.args)), _texts(server.env))
        if server.requirements or server.image:
            return self._in_sandbox(server, program, context)
        return self._on_host(program)

    def _on_host(self, program: Program) -> Program:
        command, allowed = program.argv[0], self.host_commands
        if allowed is not None and command not in allowed and shlex.join(program.argv) not in allowed:
            raise InvalidError(
                f'"{command}" may not run on the worker\'s host. Give the server `requirements` or an `image`, so that '
                "it runs in a sandbox, or add the command to TOOLFLEET_HOST_MCP_COMMANDS on the workers."
            )
        # On a fleet, a declared PATH must not lead an allowed name to another program.
        path = shutil.which(command, path=program.env.get("PATH") if allowed is None else None)
        if path is None:
            hint = "Its arguments go in `args`." if " " in command else "Install it, or give the server `requirements`."
            raise InvalidError(f'The worker has no command "{command}". {hint}')
        return replace(program, argv=(path, *program.argv[1:]))

    def _in_sandbox(self, server: McpServer, program: Program, context: McpContext) -> Sandboxed:
        sandbox = self.sandbox()
        ready = prepare(server, sandbox=sandbox, options=self.options, bindings=context.bindings, run_id=context.run_id)
        resources = {"TOOLFLEET_RESOURCES_JSON": as_text(ready.resources)} if ready.resources else {}
        secrets = (*context.secrets, *ready.secrets)
        inside = Program(program.argv, {**program.env, **resources}, secrets, ready.hosts, ready.forwards)
        return Sandboxed(sandbox, ready.environment, inside)


def _remote(server: McpServer) -> Remote:
    url = as_text(server.url).strip()
    if not url.lower().startswith(("http://", "https://")):
        raise InvalidError("Its url must begin with http:// or https://.")
    headers = {name: value.strip() for name, value in _texts(server.headers).items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise InvalidError(f'Its header "{name}" has a character that HTTP forbids.')
    return Remote(url, headers, server.transport == "sse")


def _texts(values: Mapping[str, Json]) -> dict[str, str]:
    return {name: as_text(value) for name, value in values.items()}
