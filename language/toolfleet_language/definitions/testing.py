"""Scenarios and tests."""

from typing import Literal

from msgspec import UNSET, UnsetType

from toolfleet_language.definitions.common import Expression, Json, Value
from toolfleet_language.definitions.tools import Mock


class ScriptedCall(Value, frozen=True):
    tool: str
    input: Json = None


class ScriptedTurn(Value, frozen=True):
    """One reply of a scripted model: tool calls, or else an answer. The file's `output` is its JSON as `text`."""

    tool_calls: tuple[ScriptedCall, ...] = ()
    text: str = ""
    prompt: str | None = None
    """On a conversation's first turn: it answers this prompt only."""


class Scenario(Value, frozen=True):
    tools: dict[str, Mock | Literal["real"]] = {}
    """By tool id; a tool of an MCP server is `SERVER.TOOL`."""
    agents: dict[str, tuple[ScriptedTurn, ...]] = {}


class Mode(Value, frozen=True):
    """Whether a run is real or mocked. Its child runs share it."""

    mock: bool = False
    """True under a scenario too."""
    scenario: str | None = None
    interrupt: str | None = None
    """For crash tests: the first attempt of the call at `RUN/PATH` loses its host after its effect.

    The path goes on through child runs, whose ids are not known ahead.
    """


class TestSignal(Value, frozen=True):
    name: str
    payload: Json = None


class TestApproval(Value, frozen=True):
    approve: bool = True
    output: Json = None


class Expectation(Value, frozen=True):
    status: str | None = None
    """None is `failed` if `error` is given, and else `succeeded`."""
    output: Json | UnsetType = UNSET
    error: str | None = None
    calls: dict[str, int] = {}
    order: tuple[str, ...] = ()
    asserts: tuple[Expression, ...] = ()


class Test(Value, frozen=True):
    id: str
    scenario: str | None = None
    profile: str | None = None
    input: Json = None
    signals: tuple[TestSignal, ...] = ()
    approvals: dict[str, tuple[TestApproval, ...]] = {}
    expect: Expectation = Expectation()
    where: str = ""
