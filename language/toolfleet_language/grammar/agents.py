"""The keys of an agent, a model and an MCP server."""

from typing import get_args

from toolfleet_language.definitions.agents import Memory, Price, Provider, ToolFormat
from toolfleet_language.grammar.common import APPROVAL, BUDGET, PERIOD, POLICY, SANDBOX, VARIABLES
from toolfleet_language.grammar.json_schemas import SCHEMA
from toolfleet_language.grammar.shapes import (
    COUNT,
    FLAG,
    ID,
    MAPPING,
    TEXT,
    TEXTS,
    as_key,
    choice,
    either,
    list_of,
    map_of,
    may_be_empty,
    number,
    record,
    value_of,
)
from toolfleet_language.grammar.tools import TOOL_HINTS, TOOL_KEYS

PROVIDER = choice(*get_args(Provider))
_PRICE = value_of(Price, "`price`", {"input": number(0), "output": number(0)}, "input", "output")
MODEL_KEYS = {"provider": PROVIDER, "model": TEXT, "api_key": TEXT, "api_url": TEXT, "params": MAPPING, "price": _PRICE}
_MODEL_HINTS = {
    **dict.fromkeys(("temperature", "max_tokens", "top_p"), "It goes under `params`."),
    **dict.fromkeys(("base_url", "url"), 'Did you mean "api_url"?'),
    "name": 'Did you mean "model"?',
}
MODELS = list_of(record("a model", {"id": ID, **MODEL_KEYS, "default": FLAG}, "provider", "model", hints=_MODEL_HINTS))
MODEL_CHOICE = list_of(
    either(scalar=as_key("id", TEXT), mapping=record("a model", MODEL_KEYS, "provider", "model", hints=_MODEL_HINTS)),
    or_one=True,
    at_least_one=True,
)

_MCP_KEYS = {
    "id": ID,
    "transport": choice("stdio", "streamable-http", "sse"),
    "command": TEXT,
    "args": list_of(TEXT),
    "env": VARIABLES,
    "url": TEXT,
    "headers": map_of(TEXT),
    "tools": may_be_empty(TEXTS),
    "approval": APPROVAL,
    **SANDBOX,
    **POLICY,
}
MCPS = list_of(either(scalar=as_key("id", ID), mapping=record("an MCP server", _MCP_KEYS, "id")))

_FORMAT = choice(*get_args(ToolFormat))
_AGENT_TOOL = record("a tool", {**TOOL_KEYS, "id": TEXT, "with": MAPPING}, hints=TOOL_HINTS)
_ACTION = record("an action", {"id": ID, "prompt": TEXT, "input": SCHEMA, "output": SCHEMA}, "id", "prompt")
AGENT = record(
    "an agent",
    {
        "resource": choice("agent"),
        "id": ID,
        "description": TEXT,
        "model": MODEL_CHOICE,
        "config": record("an agent's `config`", {"tool_choice": TEXT, **MODEL_KEYS}, hints=_MODEL_HINTS),
        "instructions": TEXT,
        "tools": may_be_empty(list_of(either(scalar=as_key("id", TEXT), mapping=_AGENT_TOOL))),
        "mcps": MCPS,
        "actions": list_of(_ACTION),
        "tool_format": _FORMAT,
        "tool_format_overrides": map_of(_FORMAT),
        "max_iterations": COUNT,
        "budget": BUDGET,
        "memory": value_of(
            Memory, "`memory`", {"key": TEXT, "max_messages": number(2, whole=True), "ttl": PERIOD}, "key"
        ),
        **POLICY,
    },
    hints={
        "tool_choice": "It goes under `config`.",
        "name": 'Did you mean "id"?',
        **dict.fromkeys(("prompt", "system", "system_prompt"), 'Did you mean "instructions"?'),
    },
)
AGENTS = list_of(either(scalar=as_key("id", ID), mapping=AGENT))
