"""What a worker gives to an MCP call, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toolfleet_language.definitions.common import Json, Schema, Value
from toolfleet_language.definitions.tools import Binding
from toolfleet_tools.redaction import redact


@dataclass(frozen=True)
class McpContext:
    secrets: tuple[str, ...] = field(repr=False)
    """What the server's templates read from the worker's environment. It is blotted out of every error."""
    scope: str = ""
    """Calls share a connection only within one scope, such as a project, since a server may keep state."""
    bindings: Mapping[str, Binding] = field(default_factory=dict, repr=False)
    """Rendered. With `run_id`, they give a sandboxed server its `resources`."""
    run_id: str = ""

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)


class McpTool(Value, frozen=True):
    name: str
    description: str = ""
    schema: Schema | None = None
    repeatable: bool = False
    """The server marks it read-only or idempotent."""


class McpResult(Value, frozen=True):
    output: Json
    """Text, if it is an error."""
    is_error: bool = False


class McpFailure(Exception):
    """A server gave no result. The message is for the user, and holds no secret."""

    def __init__(
        self, message: str, *, may_have_sent: bool = False, retryable: bool = True, timed_out: bool = False
    ) -> None:
        super().__init__(message)
        self.message = message
        self.may_have_sent = may_have_sent
        """False only if the tool surely did not run. True puts the call in doubt."""
        self.retryable = retryable
        self.timed_out = timed_out
