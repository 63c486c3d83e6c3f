"""What the planner and a model say to each other, in no provider's terms."""

from typing import Literal, TypeAlias

from toolfleet_language.definitions.common import Schema, Value


class ToolSpec(Value, frozen=True):
    """A tool as the model sees it."""

    name: str
    description: str
    schema: Schema


class Brief(Value, frozen=True):
    """Frozen when an agent step begins, because thinking signatures hold only while it stays the same."""

    instructions: str
    tools: tuple[ToolSpec, ...] = ()


class Call(Value, frozen=True):
    id: str
    """The provider's. It may be empty, and may repeat."""
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


class CallResult(Value, frozen=True):
    content: str
    failed: bool = False


class Spend(Value, frozen=True):
    input_tokens: int = 0
    """Cached ones included."""
    output_tokens: int = 0
    usd: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Prompt(Value, frozen=True, tag_field="role", tag="user"):
    text: str


class Reply(Value, frozen=True, tag_field="role", tag="model"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    finish: Literal["stop", "length", "filtered"] = "stop"
    spend: Spend | None = None
    """None if the provider did not say."""
    model: str = ""
    """As the definition writes it, since a template may read a secret."""
    native: str = ""
    """The provider's own message, with its thinking and signatures. Only the worker reads it."""


class Results(Value, frozen=True, tag_field="role", tag="tools"):
    results: tuple[CallResult, ...]
    """One for each call of the reply before, in its order."""


Entry: TypeAlias = Prompt | Reply | Results


class Turn(Value, frozen=True):
    """All that one model call needs."""

    brief: Brief
    transcript: tuple[Entry, ...]
    tool_choice: str = "auto"
    """`auto`, `none`, `required`, or `tool:NAME`."""
    max_tokens: int = 4096
    timeout: float = 300.0
