import pytest

from toolfleet.testing.crashes import crash_test

PAYMENT = """
tools:
  - {id: look, execute: "def run(i): pass", mock: {kind: fixed, output: {done: true, output: {}}}}
  - id: pay
    execute: "def run(i): pass"
    schema: {input: {type: object, required: [order]}}
    mock: {kind: echo}
    resources: [bank]
    # more
profiles: {default: {bindings: {bank: {kind: custom, config: {}}}}}
tasks:
  - {id: check, tool: look}
  - {id: all, type: collection, items: [A, B], task: {tool: pay, with: {order: "{{ item }}", note: hi}}}
"""
TESTED = PAYMENT + "tests: [{id: t}]"


@pytest.fixture
def crash(write, verdicts_of, bench):
    def crash(text, **others):
        verdicts = verdicts_of(write(text, **others))
        assert not [each.faults for each in verdicts if each.faults]
        return {finding.tool: finding for finding in crash_test(bench, [each.played for each in verdicts])}

    return crash


def test_a_payment_without_a_key_is_flagged_and_the_line_that_is_offered_holds_it(crash):
    found = crash(TESTED)
    assert {tool: each.fate for tool, each in found.items()} == {"pay": "repeated", "look": "harmless"}
    assert found["pay"].places == ['flow/t, step "all/0"', 'flow/t, step "all/1"']
    [line] = (line.strip() for line in found["pay"].message.splitlines() if "idempotency_key" in line)
    assert line == 'idempotency_key: "pay:{{ input.order }}"'
    assert crash(TESTED.replace("# more", line))["pay"].fate == "held"


@pytest.mark.parametrize(
    ("line", "fate"),
    [("on_doubt: retry", "accepted"), ("on_doubt: hold", "held"), ("on_doubt: {reconcile: look}", "reconciled")],
)
def test_on_doubt_decides(crash, line, fate):
    assert crash(TESTED.replace("# more", line))["pay"].fate == fate


def test_network_access_counts_as_an_effect(crash):
    found = crash(TESTED.replace("resources: [bank]", "network: [bank.example]"))["pay"]
    assert found.fate == "repeated"
    assert "network access" in found.message


def test_calls_in_child_runs_and_of_agents_are_interrupted(crash):
    found = crash(
        """
        agents: [{id: a, tools: [workflow(child)], mcps: [{id: crm, transport: stdio, command: crm-server}]}]
        tasks: [{id: talk, agent: a, prompt: Pay.}]
        scenarios:
          s:
            tools: {crm.note: {kind: echo}}
            agents: {a: [{tool_calls: [{tool: child}]}, {tool_calls: [{tool: crm.note}]}, {text: Done.}]}
        tests: [{id: t, scenario: s}]
        """,
        child=PAYMENT,
    )
    assert (found["pay"].fate, found["crm.note"].fate) == ("repeated", "held")
    assert found["pay"].places[0] == 'flow/t, step "talk/call-1-1/all/0"'
