"""Tools, their mocks, and the outside systems that they are bound to."""

from typing import Literal, TypeAlias

from toolfleet_language.definitions.common import Concurrency, Expression, Json, Policy, Schema, Template, Value

Language: TypeAlias = Literal["python", "typescript"]
Network: TypeAlias = Literal["none", "full"] | tuple[str, ...]

PATH_KINDS = ("directory", "sqlite")
"""The kinds of binding that name a path on the worker's host."""


class Code(Value, frozen=True):
    language: Language
    entry: str
    files: dict[str, str]
    """Source by relative path: the entry and its local imports."""
    origin: str = ""
    """For inline code, the YAML file that holds it. Tracebacks name this file."""
    first_line: int = 1
    """The line of `origin` on which inline code begins."""
    class_name: str | None = None
    """The `ScriptTool` class to call, in place of a `run` function."""
    requirements: tuple[str, ...] = ()
    """Python requirements, or `npm:` and `jsr:` specifiers, as declared."""
    lock: str = ""
    """What `requirements` resolved to: pinned requirements, or Deno's lock file."""
    image: str | None = None


class RecordedCall(Value, frozen=True):
    input: Json
    output: Json = None
    error: str | None = None


class Mock(Value, frozen=True):
    kind: Literal["fixed", "echo", "sequence", "error", "callable", "stateful_callable", "recorded"]
    outputs: tuple[Json, ...] = ()
    """`fixed` has exactly one."""
    message: str = ""
    code: Code | None = None
    function: str = ""
    """The function of `code` that a callable mock calls."""
    calls: tuple[RecordedCall, ...] = ()


class RateLimit(Value, frozen=True):
    calls: int
    per: float
    key: Template = None


class Usage(Value, frozen=True):
    rules: tuple[str, ...] = ()
    examples: tuple[Json, ...] = ()
    counter_examples: tuple[Json, ...] = ()


class Tool(Value, frozen=True):
    id: str
    code: Code | None = None
    """None for `ask-human`, which a person answers."""
    description: str = ""
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    config_schema: Schema | None = None
    config: dict[str, Template] = {}
    env: dict[str, Template] = {}
    """The tool's own; the workflow's and the project's are in `Workflow.env`."""
    policy: Policy = Policy()
    sets_retry: bool = False
    """The tool itself has `retry`, so an error that it raises leaves no doubt."""
    memory: int = 512 * 2**20
    cpus: float = 1.0
    network: Network = "none"
    resources: tuple[str, ...] = ()
    idempotency_key: Template = None
    idempotency_ttl: float = 7 * 86400.0
    on_conflict: Literal["reuse", "error"] = "reuse"
    on_doubt: Literal["retry", "hold", "reconcile"] = "retry"
    sets_on_doubt: bool = False
    """The tool itself has `on_doubt`, so its author has thought about a repeat."""
    reconcile: str | None = None
    concurrency: Concurrency | None = None
    rate_limit: RateLimit | None = None
    approval: Expression | None = None
    usage: Usage | None = None
    mock: Mock | None = None
    stateful: bool = False
    """Its calls in one run take turns, and each gets the `ctx.state` that the last one left."""
    where: str = ""
    """`file:line`, for messages."""


class Binding(Value, frozen=True):
    kind: Literal["directory", "sqlite", "postgres", "http", "custom"]
    config: dict[str, Template] = {}
    """A literal `path` is absolute."""
    mock_only: bool = False
    shared: bool = False
    where: str = ""
