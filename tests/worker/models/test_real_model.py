"""Against a real model at TOOLFLEET_TEST_MODEL_URL. TOOLFLEET_TEST_MODEL names it, if the server has several."""

import os

import pytest

from toolfleet_language.definitions.tools import Usage
from toolfleet_scheduler.conversation import Brief, CallResult, Prompt, Reply, Results
from toolfleet_scheduler.toolbox import Invocation, Offer, Toolbox

URL = os.environ.get("TOOLFLEET_TEST_MODEL_URL")
MODEL = {"model": os.environ.get("TOOLFLEET_TEST_MODEL", "local"), "api_url": URL, "api_key": None}
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}

pytestmark = [pytest.mark.real_model, pytest.mark.skipif(not URL, reason="TOOLFLEET_TEST_MODEL_URL is not set")]


def worked_example(toolbox):
    """Without one, a model of two billion parameters explains bash instead of calling it."""
    call = toolbox.call_for("track", {"order": "B7"})
    result = CallResult('{"city": "Lyon"}')
    return [Prompt("Which city is order B7 in?"), Reply(calls=(call,)), Results((result,)), Reply("It is in Lyon.")]


@pytest.mark.timeout(700)
@pytest.mark.parametrize("format", ["json", "bash"])
def test_a_real_model_calls_a_tool_and_answers_from_its_result(ask, format):
    usage = Usage(examples=({"order": "B7"},))
    toolbox = Toolbox([Offer("track", "track", "Says which city an order is in.", ORDER, usage, format=format)])
    keys = {
        "model": MODEL | {"params": {"temperature": 0}},
        "brief": Brief("Use your tools to answer. Be brief.", toolbox.specs),
        "max_tokens": 96,
    }
    opening = [*(worked_example(toolbox) if format == "bash" else ()), Prompt("Which city is order A1 in?")]

    first = ask("openai-compatible", *opening, tool_choice=toolbox.choice("track"), **keys)
    print(first.text, first.calls, first.spend)
    assert [toolbox.resolve(call) for call in first.calls] == [Invocation("track", {"order": "A1"})]

    pieces = []
    results = Results((CallResult('{"city": "Tromso"}'),))
    second = ask("openai-compatible", *opening, first, results, on_text=pieces.append, **keys)
    print(second.text, second.calls, second.spend)
    assert "Tromso" in second.text and "".join(pieces) == second.text
    assert second.spend.input_tokens > first.spend.input_tokens > 0
