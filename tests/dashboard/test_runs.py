"""Starting, watching and steering runs, with a real worker."""

import json
import re

import pytest
from playwright.sync_api import expect

from toolfleet.building import build

BIG = 12345678901234567891
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'><b>bold</b>"
REFUND = """
    schema:
      input:
        type: object
        required: [order]
        properties: {order: {type: string}, account: {type: integer}, speed: {enum: [slow, fast]}}
    tools:
      - id: pay
        approval: true
        execute: |
          def run(input):
              print("paying", input["order"])
              return {"paid": input["account"] + 1}
    tasks:
      - {id: refund, tool: pay, with: "{{ input }}"}
"""
STAGES = """
    tools:
      - id: work
        execute: |
          def run(input, config, ctx):
              if input.get("breaks") and ctx.attempt == 1:
                  raise PermanentError("It broke.")
              return {}
    tasks:
      - {id: plain, tool: work, with: {}}
      - {id: undone, tool: work, with: {}, compensate: {tool: work, with: {}}}
      - {id: handled, tool: work, with: {breaks: true}, on_error: continue}
      - {id: broken, tool: work, with: {breaks: true}}
      - {id: last, tool: work, with: {}}
"""


@pytest.fixture(scope="module", autouse=True)
def workers(fleet):
    fleet.up()


def status(page):
    return page.locator(".run-head .pill")


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def forecast(page, group):
    return page.get_by_role("list", name=group).locator("code")


def test_a_run_is_started_from_its_form_watched_and_approved_with_every_digit_kept(page, visit, act, fleet):
    fleet.deploy(REFUND, "refund")
    visit("workflows")
    page.get_by_role("row", name="refund").get_by_role("button", name="Start").click()
    page.get_by_label("order").fill("A1\u202e")
    page.get_by_label("account").fill(str(BIG))
    page.get_by_label("speed").select_option("fast")
    page.get_by_role("button", name="Edit as JSON").click()
    expect(page.get_by_label("Input (JSON)")).to_have_value(re.compile(f'"account": {BIG},'))
    page.get_by_role("button", name="Start run").click()

    expect(status(page)).to_have_text("waiting")
    expect(page.get_by_role("article")).to_contain_text(f'"account": {BIG}')
    expect(page.get_by_role("article")).to_contain_text('"A1\\u202e"')
    act("Approve")
    expect(status(page)).to_have_text("succeeded")
    expect(region(page, "Run")).to_contain_text(f'"paid": {BIG + 1}')
    expect(region(page, "Run").get_by_role("listitem")).to_contain_text("the adminapprove")
    expect(page.locator(".track .bar").first).to_have_attribute("data-kind", "waiting")
    expect(page.locator('.track .bar[data-kind="running"]')).to_have_count(1)
    region(page, "Graph").get_by_role("link", name="refund").click()
    expect(region(page, "Step")).to_contain_text("paying A1")
    run = page.get_by_role("heading", level=1).inner_text()
    assert fleet.operations.show(run).input == {"order": "A1\u202e", "account": BIG, "speed": "fast"}


def test_bad_input_is_explained_and_what_was_typed_stays(page, visit, fleet, complaints):
    fleet.deploy(REFUND, "refund")
    visit("workflows")
    page.get_by_role("row", name="refund").get_by_role("button", name="Start").click()
    page.get_by_label("order").fill("A2")
    for typed, problem in (("1,000", '"account" is not valid JSON'), ("1.5", "is invalid")):
        page.get_by_label("account").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(problem)
    expect(page.get_by_label("order")).to_have_value("A2")
    complaints.remove(next(each for each in complaints if "status of 4" in each))


def test_an_optional_string_is_typed_plainly_and_cannot_reorder_an_approvals_prompt(page, visit, act, fleet):
    fleet.deploy(
        """
        schema:
          input:
            properties:
              sum: {type: [string, "null"]}
              payee: {anyOf: [{type: string}, {type: "null"}], default: null}
        tasks: [{id: ok, type: approval, prompt: "Pay {{ input.sum }} to {{ input.payee }}?"}]
        """,
        "optional",
    )
    visit("workflows")
    act("Start", {"sum": "\u202e001"}, page.get_by_role("row", name="optional"))
    expect(page.get_by_role("article")).to_contain_text("Pay \\u202e001 to null?")
    run = page.get_by_role("heading", level=1).inner_text()
    assert fleet.operations.show(run).input == {"sum": "\u202e001", "payee": None}


def test_markup_in_values_logs_errors_and_prompts_stays_text(page, visit, fleet):
    fleet.deploy(
        f"""
        description: {json.dumps(MARKUP)}
        tools:
          - id: echo
            execute: |
              def run(input):
                  print(input["text"])
                  if input["fails"]:
                      raise PermanentError(input["text"])
                  return {{input["text"]: input["text"]}}
        tasks:
          - {{id: said, tool: echo, with: {{text: "{{{{ input.text }}}}", fails: false}}}}
          - {{id: asked, type: approval, prompt: "{{{{ input.text }}}}"}}
          - {{id: raised, tool: echo, with: {{text: "{{{{ input.text }}}}", fails: true}}}}
        """,
        "markup",
    )
    run = fleet.start({"text": MARKUP}, "markup")

    def shows_as_text(place, times):
        expect(place).to_contain_text(re.compile(f"({re.escape(MARKUP)}.*){{{times}}}", re.S))
        assert page.locator("main :is(script, img, b)").count() == 0

    visit(f"runs/{run}?step=said&tab=logs")
    shows_as_text(region(page, "Step"), 4)
    shows_as_text(page.get_by_role("article"), 1)
    fleet.operations.approve(run, MARKUP)
    shows_as_text(region(page, "Steps"), 3)
    page.get_by_role("link", name="Close the step").click()
    shows_as_text(region(page, "Run"), 2)
    for name in ("Runs", "Workflows"):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        shows_as_text(page.get_by_role("table"), 1)
    assert page.evaluate("window.ran") is None


def test_retry_says_what_will_run_again_and_just_that_does(page, visit, fleet):
    fleet.deploy(STAGES, "stages")
    run = fleet.start({}, "stages")
    visit(f"runs/{run}?step=broken")
    expect(region(page, "Step").locator(".notice")).to_have_text([re.compile("It broke")])
    page.get_by_role("button", name="Retry").click()
    expect(forecast(page, "Kept")).to_have_text(["plain", "handled"])
    expect(forecast(page, "Runs again")).to_have_text(["undone", "broken"])
    expect(forecast(page, "Runs if reached")).to_have_text(["last"])
    page.get_by_role("button", name="Retry run").click()
    expect(status(page)).to_have_text("succeeded")
    expect(region(page, "Graph").get_by_role("link", name="succeeded last")).to_be_visible()
    attempts = {step.path: step.attempts for step in fleet.operations.steps(run) if "/" not in step.path}
    assert attempts == {"plain": 1, "undone": 2, "handled": 1, "broken": 2, "last": 1}


def test_fork_says_what_it_keeps_and_opens_the_new_run(page, visit, fleet):
    fleet.deploy(STAGES, "stages")
    run = fleet.start({}, "stages")
    visit(f"runs/{run}")
    page.get_by_role("button", name="Fork").click()
    expect(page.get_by_label("Fork from")).to_have_value("broken")
    page.get_by_label("Fork from").select_option("handled")
    expect(forecast(page, "Kept")).to_have_text(["plain"])
    expect(forecast(page, "Runs again")).to_have_text(["undone", "handled", "broken"])
    page.get_by_role("button", name="Fork run").click()
    expect(page.locator(".run-head")).to_contain_text(f"Fork of{run}")
    fork = page.get_by_role("heading", level=1).inner_text()
    fleet.ended(fork)
    assert [step.path for step in fleet.operations.steps(fork) if step.reused] == ["plain"]


def test_a_run_is_paused_resumed_signalled_and_cancelled_and_typing_outlasts_updates(page, visit, act, fleet):
    fleet.deploy("tasks: [" + ", ".join(f"{{id: {n}, type: wait, wait_for: {n}}}" for n in "abc") + "]", "waits")
    run = fleet.start({}, "waits")
    visit(f"runs/{run}")
    expect(region(page, "Why it is not done")).to_contain_text('waits for the signal "a"')
    act("Pause")
    expect(status(page)).to_have_text("paused")
    act("Resume")

    page.get_by_role("button", name="Signal").press("Enter")
    page.get_by_label("Signal name").fill("b")
    page.get_by_label("Payload").fill('{"n": 12345678901')
    fleet.operations.signal(run, "a", "someone else")
    expect(page.locator(".reasons")).to_contain_text('waits for the signal "b"')
    page.keyboard.type("234567891}")
    page.get_by_role("button", name="Send signal").press("Enter")
    expect(page.get_by_role("button", name="Signal", exact=True)).to_be_focused()
    assert fleet.operations.step(run, "b").output == {"n": BIG}
    act("Cancel")
    expect(status(page)).to_have_text("cancelled")


def test_the_inbox_settles_a_doubt_an_approval_with_an_answer_and_a_rejection(page, visit, act, fleet):
    fleet.deploy(
        """
        tools:
          - id: wire
            idempotency_key: once
            execute: |
              def run(input):
                  raise TimeoutError("The bank is silent.")
        tasks:
          - id: all
            type: parallel
            strategy: best_effort
            tasks:
              - {id: transfer, tool: wire, with: {sum: 5}}
              - {id: limit, type: approval, prompt: How much, output: {properties: {most: {type: integer}}}}
              - {id: extra, type: approval, prompt: And a tip}
        """,
        "people",
    )
    run = fleet.start({}, "people")
    visit("inbox", "approver")
    asks = page.get_by_role("article").filter(has_text=run)
    act("Record its output", {"Output": '{"receipt": 7}'}, asks.filter(has_text="The bank is silent"))
    act("Approve", {"most": "30"}, asks.filter(has_text="How much"))
    act("Reject", {"Reason": "Too much"}, asks.filter(has_text="And a tip"))
    expect(asks).to_have_count(0)
    assert fleet.result(run) == {"transfer": {"receipt": 7}, "limit": {"most": 30}, "extra": None}
    assert fleet.operations.step(run, "all/extra").step.error.message == "Rejected by the approver: Too much"


def test_an_approval_that_changed_while_its_dialog_was_open_is_not_sent(page, visit, fleet):
    fleet.deploy(REFUND, "refund")
    run = fleet.start({"order": "A3", "account": 1}, "refund")
    visit(f"runs/{run}")
    page.get_by_role("button", name="Approve").click()
    fleet.operations.cancel(run, "someone else")
    expect(status(page)).to_have_text("cancelled")
    fleet.operations.retry(run, "someone else")
    fleet.reason(run, "approval")
    page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("no longer waits as it is shown")
    assert fleet.operations.run(run).status == "waiting"


def test_a_large_run_and_a_large_value_put_only_a_part_on_the_page(page, visit, fleet):
    fleet.deploy(
        """
        tasks:
          - {id: each, type: collection, items: "{{ input.items }}", task: {type: aggregate, outputs: "{{ item }}"}}
        """,
        "large",
    )
    input = {"text": "x" * 2_000_000, "items": [BIG] * 1000}
    run = fleet.start(input, "large")
    visit(f"runs/{run}")
    expect(region(page, "Graph")).to_contain_text("1,000 of 1,000")
    expect(status(page)).to_have_text("succeeded")
    page.get_by_role("button", name="Steps in each").click()
    page.get_by_role("link", name="all 1,001 steps").wait_for()
    assert page.locator(".timeline li").count() < 300
    expect(region(page, "Run")).to_contain_text(re.compile(r'1,998,500 more characters,\s+"items"'))
    assert len(page.content()) < 500_000
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").first.click()
    assert json.loads(download.value.path().read_text()) == input

    page.get_by_role("link", name="all 1,001 steps").click()
    page.get_by_role("spinbutton", name="Page").fill("11")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline li")).to_have_text([re.compile("each/999")])


def test_the_graph_puts_a_task_after_its_dependencies_and_leads_to_a_child_run(page, visit, fleet):
    (fleet.folder / "graph").mkdir()
    for name, text in {
        "toolfleet": "{name: graph, workflows: [outer.yaml, inner.yaml]}",
        "inner": "tasks: [{id: inside, type: aggregate, outputs: {}}]",
        "outer": """tasks: [{id: all, type: parallel, tasks: [
            {id: joined, workflow: inner, depends_on: [left, right]},
            {id: left, type: aggregate, outputs: {}}, {id: right, type: aggregate, outputs: {}}]}]""",
    }.items():
        (fleet.folder / "graph" / f"{name}.yaml").write_text(text)
    fleet.operations.deploy(build(fleet.folder / "graph", fleet.settings))
    run = fleet.start({}, "outer")
    visit(f"runs/{run}")
    graph = region(page, "Graph")
    joined, left, right = (graph.get_by_role("link", name=name).bounding_box() for name in ("joined", "left", "right"))
    assert left["x"] == right["x"] < joined["x"]
    expect(graph.locator(".lines path")).to_have_count(2)
    region(page, "Run").get_by_role("link", name="inner-").click()
    expect(page.locator(".run-head")).to_contain_text(f"Child of{run}")


def test_a_queue_that_nobody_serves_shows_on_the_run_and_among_the_workers(page, visit, fleet):
    fleet.deploy(REFUND.replace("approval: true", "queue: gpu"), "stranded")
    visit(f"runs/{fleet.start({'order': 'A4'}, 'stranded')}", "viewer")
    expect(region(page, "Why it is not done")).to_contain_text("toolfleet worker --queues gpu")
    page.get_by_role("link", name="Workers").click()
    expect(region(page, "Queues").get_by_role("row", name="gpu")).to_contain_text("none")
    for member in fleet.operations.members():
        expect(region(page, f"{member.role.title()}s")).to_contain_text(member.id)
