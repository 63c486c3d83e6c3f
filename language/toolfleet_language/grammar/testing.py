"""The keys of a scenario and a test."""

from typing import Any

from toolfleet_language.definitions.testing import Expectation, ScriptedCall, ScriptedTurn, TestApproval, TestSignal
from toolfleet_language.errors import InvalidError
from toolfleet_language.grammar.nodes import Fields
from toolfleet_language.grammar.shapes import (
    EXPRESSION,
    FLAG,
    ID,
    JSON,
    TEXT,
    choice,
    either,
    list_of,
    map_of,
    number,
    record,
    then,
    value_of,
)
from toolfleet_language.grammar.tools import MOCK
from toolfleet_language.values import to_json


def _turn(fields: Fields) -> ScriptedTurn:
    written = fields.nodes.keys() & {"tool_calls", "text", "output"}
    if not written or ("output" in written and len(written) > 1):
        raise InvalidError("a scripted turn needs one of `tool_calls`, `text` and `output`")
    text = to_json(fields["output"]) if "output" in fields else fields.get("text", "")
    return ScriptedTurn(text=text, **fields.pick("tool_calls", "prompt"))


def _call(tool: str, **given: Any) -> ScriptedCall:
    return ScriptedCall(tool, given.get("input", {}))


_CALL = value_of(_call, "a scripted call", {"tool": TEXT, "input": JSON}, "tool")
_TURN = record("a scripted turn", {"tool_calls": list_of(_CALL), "text": TEXT, "output": JSON, "prompt": TEXT})
_SCENARIO = record(
    "a scenario",
    {
        "description": TEXT,
        "tools": map_of(either(scalar=choice("real"), mapping=MOCK)),
        "agents": map_of(list_of(then(_TURN, _turn), or_one=True, at_least_one=True)),
    },
)
SCENARIOS = map_of(_SCENARIO, keys=ID)

_EXPECT = record(
    "`expect`",
    {
        "status": choice("succeeded", "failed", "cancelled", "waiting"),
        "output": JSON,
        "error": TEXT,
        "calls": map_of(number(0, whole=True)),
        "order": list_of(TEXT),
        "assert": list_of(EXPRESSION, or_one=True),
    },
)
_TEST = record(
    "a test",
    {
        "id": TEXT,
        "description": TEXT,
        "scenario": ID,
        "profile": ID,
        "input": JSON,
        "signals": list_of(value_of(TestSignal, "a signal", {"name": TEXT, "payload": JSON}, "name")),
        "approvals": map_of(
            list_of(value_of(TestApproval, "an approval", {"approve": FLAG, "output": JSON}), or_one=True)
        ),
        "expect": then(
            _EXPECT, lambda f: Expectation(**f.pick("status", "output", "error", "calls", "order", asserts="assert"))
        ),
    },
)
TESTS = list_of(_TEST)
