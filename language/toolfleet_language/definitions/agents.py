"""Agents, their models and their MCP servers."""

from typing import Literal, TypeAlias

from toolfleet_language.definitions.common import Budget, Expression, Json, Policy, Schema, Template, Value
from toolfleet_language.definitions.tools import Network

Provider: TypeAlias = Literal["openai", "anthropic", "google", "groq", "ollama", "openai-compatible"]
ToolFormat: TypeAlias = Literal["json", "bash", "both"]

KEY_VARIABLES: dict[Provider, str] = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GOOGLE_API_KEY",
    "groq": "GROQ_API_KEY",
}
"""Where the worker finds the key of a model with no `api_key`. The other providers need none."""


class Price(Value, frozen=True):
    """Dollars per million tokens."""

    input: float
    output: float


class Model(Value, frozen=True):
    provider: Provider
    model: str
    """This, `api_key` and `api_url` are templates that may read the worker's environment."""
    api_key: str | None = None
    """None means the provider's usual variable."""
    api_url: str | None = None
    params: dict[str, Json] = {}
    price: Price | None = None

    @property
    def max_tokens(self) -> int:
        return int(self.params.get("max_tokens", 4096))

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """In dollars; 0 if its price is unknown."""
        return (input_tokens * self.price.input + output_tokens * self.price.output) / 1e6 if self.price else 0.0


class McpServer(Value, frozen=True):
    id: str
    transport: Literal["stdio", "streamable-http", "sse"]
    command: str = ""
    args: tuple[Template, ...] = ()
    env: dict[str, Template] = {}
    url: Template = None
    headers: dict[str, Template] = {}
    tools: tuple[str, ...] | None = None
    """The allow-list; None allows all."""
    approval: Expression | None = None
    requirements: tuple[str, ...] = ()
    lock: str = ""
    image: str | None = None
    network: Network = "none"
    resources: tuple[str, ...] = ()
    policy: Policy = Policy()
    where: str = ""

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.requirements or self.image)


class AgentTool(Value, frozen=True):
    kind: Literal["tool", "agent", "workflow"]
    id: str
    fixed: dict[str, Template] = {}
    """Input fields that the model neither sees nor sets, rendered as the agent's prompt is."""


class Action(Value, frozen=True):
    id: str
    prompt: str
    input_schema: Schema | None = None
    output_schema: Schema | None = None


class Memory(Value, frozen=True):
    key: Template
    max_messages: int = 50
    ttl: float = 30 * 86400.0


class Agent(Value, frozen=True):
    id: str
    models: tuple[Model, ...] = ()
    """The first choice, then its fallbacks. Empty if the project names none, so that only a script can answer."""
    description: str = ""
    instructions: str = ""
    tools: tuple[AgentTool, ...] = ()
    """Inheritance and order are settled."""
    mcps: tuple[McpServer, ...] = ()
    actions: dict[str, Action] = {}
    tool_choice: str = "auto"
    tool_format: ToolFormat = "json"
    tool_format_overrides: dict[str, ToolFormat] = {}
    max_iterations: int = 20
    budget: Budget | None = None
    memory: Memory | None = None
    policy: Policy = Policy()
    where: str = ""
