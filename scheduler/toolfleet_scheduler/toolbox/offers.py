"""What goes into a toolbox, and what comes out."""

from toolfleet_language.definitions.agents import ToolFormat
from toolfleet_language.definitions.common import Json, Schema, Value
from toolfleet_language.definitions.tools import Usage


class Offer(Value, frozen=True):
    """One tool that an agent may call."""

    id: str
    """A tool's id, or `SERVER.TOOL`."""
    name: str
    """What it should be called: the id, or an MCP tool's own name."""
    description: str = ""
    schema: Schema | None = None
    usage: Usage | None = None
    hidden: tuple[str, ...] = ()
    """Fixed input fields, which the model neither sees nor sets."""
    format: ToolFormat = "json"


class Invocation(Value, frozen=True):
    """A call that names an offer. Its input is not yet checked against the schema."""

    id: str
    input: Json


class Refusal(Value, frozen=True):
    """A call that runs nothing. The message is its result, written for the model."""

    message: str
