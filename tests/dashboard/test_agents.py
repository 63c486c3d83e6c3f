"""Agents' transcripts, questions and budgets, with a real worker and a model's server."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support.model_server import Answer, ModelServer, ToolCall

MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


@pytest.fixture(scope="module", autouse=True)
def workers(fleet):
    fleet.up()


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


def start_agent(fleet, model, agent=None, **workflow):
    agent = {"id": "helper", "model": model.model(price={"input": 1000, "output": 1000}), **(agent or {})}
    definition = {
        "tools": [{"id": "ask", "use": "toolfleet/tools:ask-human"}],
        "agents": [{**agent, "instructions": "Help.", "retry": {"interval": "10ms"}}],
        "tasks": [{"id": "help", "agent": "helper", "prompt": "Where is my parcel?"}],
    }
    fleet.deploy(json.dumps(definition | workflow))
    return fleet.start()


def test_a_transcript_grows_live_marks_withdrawn_text_and_keeps_markup_as_text(page, load, visit, act, fleet, model):
    broken, finished = threading.Event(), threading.Event()
    answers = [
        Answer("Let me ask.", [ToolCall("ask", {"question": f"Which one? {MARKUP}"})]),
        Answer(f"It is los {MARKUP}", broken=True, last_gate=broken),
        Answer(f"It has come. {MARKUP}", last_gate=finished),
    ]
    model.respond = lambda request: answers.pop(0)
    run = start_agent(fleet, model)
    visit(f"runs/{run}?step=help")
    expect(page.get_by_role("article")).to_contain_text(f"Which one? {MARKUP}")
    act("Answer", {"Your answer": "The red one"})

    arriving = page.locator('.message[data-role="arriving"]')
    expect(arriving).to_contain_text(f"It is los {MARKUP}")
    broken.set()
    expect(arriving).to_contain_text(f"It has come. {MARKUP}")
    expect(page.get_by_role("deletion")).to_have_text(f"It is los {MARKUP}")
    load(page.url)
    expect(arriving).to_contain_text(f"It has come. {MARKUP}")
    finished.set()
    expect(arriving).to_be_hidden()
    said = ["Where is my parcel?", "Let me ask.", "The red one", "withdrawn", f"It has come. {MARKUP}"]
    expect(page.locator(".message")).to_contain_text(said)
    expect(page.locator(".message")).to_have_count(len(said))

    usage = fleet.ended(run).usage
    head = page.locator(".run-head")
    expect(head).to_contain_text(f"{usage.input_tokens:,} in · {usage.output_tokens:,} out")
    expect(head).to_contain_text(f"${usage.usd:.4f}")
    assert page.locator("main :is(script, img)").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(
    ("agent", "workflow", "amount"),
    [
        ({"budget": {"tokens": 1}}, {}, {"Tokens to add": "50000"}),
        ({}, {"budget": {"usd": 0.001}}, {"Dollars to add": "99.5"}),
    ],
)
def test_a_spent_budget_is_topped_up_from_the_inbox(page, visit, act, fleet, model, agent, workflow, amount):
    run = start_agent(fleet, model, agent, **workflow)
    visit("inbox", "approver")
    act("Top up", amount, page.get_by_role("article").filter(has_text=run))
    assert fleet.result(run) == {"response": "Hello."}


def test_a_run_that_failed_on_its_budget_is_topped_up_and_retried(page, visit, act, fleet, model):
    run = start_agent(fleet, model, {"budget": {"tokens": 1, "on_spent": "fail"}})
    visit(f"runs/{run}")
    act("Top up", {"Tokens to add": "50000"})
    act("Retry")
    assert fleet.result(run) == {"response": "Hello."}
