"""The language's smaller keys each have their effect, and each limit follows its setting."""

from datetime import datetime

import pytest

from tests.scheduler.rig import Rig
from toolfleet.settings import Settings
from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.conversation import Spend
from toolfleet_scheduler.planner.callees import setup_of
from toolfleet_scheduler.planner.draft import NotFoundError, Rules
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Ref, TurnState

TOOLS = "tools: [{id: one, execute: CODE}, {id: two, execute: CODE}]\n"
MODEL = "{provider: ollama, model: m, params: {max_tokens: 100}, price: {input: 1000, output: 1000}}"


def agent(keys):
    return f"{TOOLS}agents: [{{id: a, model: {MODEL}, {keys}}}]\ntasks: [{{id: ask, agent: a, prompt: Hi}}]\n"


def test_a_collection_filters_and_renames_its_variables(rig):
    run = rig.launch("""
        tasks:
          - type: collection
            items: [a, b, c]
            item_var: letter
            index_var: place
            filter: letter != 'c'
            task: {type: aggregate, outputs: "{{ place }}{{ letter }}"}
        """)
    assert rig.result(run) == ["0a", "1b"]


def test_a_router_reads_its_value_as_text_and_needs_a_match(rig):
    routes = "3: {type: aggregate, outputs: three}, true: {type: aggregate, outputs: sure}"
    rig.deploy(f"tasks: [{{type: router, condition: input.v, routes: {{{routes}}}}}]")
    assert [rig.result(rig.start({"v": value})) for value in (3, True)] == ["three", "sure"]
    assert "other" in rig.error(rig.start({"v": "other"})).message
    rig.deploy("tasks: [{type: router, condition: input.v, routes: {default: {type: aggregate, outputs: rest}}}]")
    assert rig.result(rig.start({"v": "other"})) == "rest"


def test_a_loop_rests_between_visits_and_fails_at_its_limit(rig):
    run = rig.launch(TOOLS + "tasks: [{type: loop, task: {tool: one}, until: false, interval: 1h, max_iterations: 2}]")
    assert len(rig.echo_all()) == 1
    rig.skip(3500)
    assert rig.echo_all() == []
    rig.skip(101)
    assert len(rig.echo_all()) == 1 and rig.error(run).kind == "max_iterations"


def test_a_signal_task_reaches_the_run_that_it_names(rig):
    waiter = rig.launch("tasks: [{type: wait, wait_for: go}]")
    rig.launch("tasks: [{type: signal, signal: {id: go, run: '{{ input.to }}', payload: 5}}]", {"to": waiter})
    rig.skip(0)
    assert rig.result(waiter) == 5


def test_a_signal_trigger_filters_and_shapes_its_input(rig):
    listener = """
        triggers: [{type: signal, name: sold, filter: payload.n > 1, input: {double: "{{ payload.n * 2 }}"}}]
        tasks: [{type: aggregate, outputs: "{{ input }}"}]
    """
    sender = "tasks: [{type: signal, signal: {id: sold, payload: '{{ input }}'}}]"
    rig.deploy("name: shop", "toolfleet", **{"workflows/listener.yaml": listener, "workflows/flow.yaml": sender})
    for n in (1, 2):
        rig.start({"n": n})
    rig.skip(0)
    assert [rig.result(run.id) for run in rig.operations.runs("listener").runs] == [{"double": 4}]


def test_an_approval_that_times_out_jumps(rig):
    run = rig.launch("""
        tasks:
          - {type: approval, prompt: Ship?, timeout: 1d, on_timeout: late, final: true}
          - {id: late, type: aggregate, outputs: nobody}
        """)
    rig.skip(86401)
    assert rig.result(run) == "nobody" and rig.operations.asks() == []


@pytest.mark.parametrize(
    ("keys", "waits"),
    [("backoff: linear", (100, 200, 300)), ("backoff: fixed", (100, 100, 100)), ("", (100, 200, 350))],
)
def test_each_backoff_grows_in_its_own_way_up_to_max_interval(rig, keys, waits):
    retry = f"{{attempts: 4, interval: 100s, max_interval: 350s, {keys}}}"
    run = rig.launch(f"{TOOLS}defaults: {{retry: {retry}}}\ntasks: [{{tool: one}}]")
    for least in waits:
        rig.only().fail("raised")
        rig.skip(least * 0.8)
        assert rig.claim_all() == []
        rig.skip(min(least * 1.25, 350) - least * 0.8 + 1)
    rig.only().succeed("at last")
    assert rig.result(run) == "at last"


def test_a_rate_limit_is_counted_by_key(rig):
    limit = "rate_limit: {calls: 1, per: 1h, key: '{{ input.who }}'}"
    rig.deploy(f"tools: [{{id: t, execute: CODE, {limit}}}]\ntasks: [{{tool: t, with: '{{{{ input }}}}'}}]")
    runs = [rig.start({"who": who}) for who in "aab"]
    rig.echo_all()
    assert [rig.status(run) == "succeeded" for run in runs] == [True, False, True]


def test_a_workflows_slots_are_counted_by_key(rig):
    rig.deploy("concurrency: {limit: 1, key: '{{ input.who }}'}\ntasks: [{type: wait, wait_for: go}]")
    assert [rig.reason(rig.start({"who": who})).kind for who in "aab"] == ["signal", "slot", "signal"]


def test_a_workflows_output_is_checked(rig):
    rig.deploy("schema: {output: {type: integer}}\ntasks: [{type: aggregate, outputs: '{{ input.v }}'}]")
    assert rig.result(rig.start({"v": 1})) == 1 and rig.error(rig.start({"v": "x"})).kind == "schema"


def test_a_scheduled_run_gets_its_input_and_fails_once_its_budget_is_spent(rig):
    rig.set_time(datetime.fromisoformat("2031-06-01T00:10Z"))
    rig.deploy(agent("budget: {tokens: 5}") + "schedule: {cron: '@hourly', input: {n: 1}}")
    rig.skip(3600)
    [run] = rig.operations.runs().runs
    assert rig.operations.show(run.id).input == {"n": 1} and rig.error(run.id).kind == "budget"


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ("tool_format: bash", {"bash"}),
        ("tool_format: both", {"bash", "one", "two"}),
        ("tool_format: bash, tool_format_overrides: {two: json}", {"bash", "two"}),
    ],
)
def test_the_tool_format_decides_what_the_model_is_offered(rig, keys, names):
    run = rig.launch(agent(keys))
    assert {tool.name for tool in setup_of(Node(rig.store.view(), Ref(run, "ask"))).brief.tools} == names


def test_tool_choice_required_holds_until_any_tool_is_called(rig):
    rig.launch(agent("config: {tool_choice: required}"))
    turn = rig.only()
    assert turn.node.state_as(TurnState).choice == "required"
    turn.reply("", ("two", {}))
    rig.only().succeed()
    assert rig.only().node.state_as(TurnState).choice == "auto"


def test_tool_choice_none_runs_no_call_even_if_the_model_makes_one(rig):
    rig.launch(agent("config: {tool_choice: none}"))
    turn = rig.only()
    assert turn.node.state_as(TurnState).choice == "none"
    turn.reply("", ("one", {}))
    assert rig.only().path == "ask/turn-2"


def test_a_memory_is_forgotten_after_its_ttl(rig):
    rig.deploy(agent("memory: {key: k, ttl: 1h}"))
    lengths = []
    for pause in (0, 3000, 3700):
        rig.skip(pause)
        run = rig.start()
        rig.only().reply("Hello.")
        lengths.append(len(rig.operations.step(run, "ask").transcript))
    assert lengths == [2, 4, 2]


def test_a_budget_in_dollars_is_topped_up_in_dollars(rig):
    run = rig.launch(agent("tools: [], budget: {usd: 0.01}"))
    assert rig.claim_all() == [] and "--usd" in rig.reason(run).command
    rig.operations.top_up(run, "ops", usd=5)
    rig.only().reply("Done.", spend=Spend(10, 10, 0.02))
    assert rig.result(run) and rig.operations.run(run).usage.usd == 0.02


@pytest.fixture
def limited(rig, redis_server):
    settings = Settings(max_collection_items=2, max_run_depth=2, max_value_bytes="1k", max_nesting=3, retention="1h")
    limited = Rig(redis_server, rig.folder, Rules(settings.limits))
    yield limited
    limited.skip(7200)  # Child runs expire one generation after another.
    limited.store.connection.close()


def test_a_collection_past_its_limit_fails(limited):
    limited.deploy("tasks: [{type: collection, items: '{{ input.v }}', task: {type: aggregate, outputs: 0}}]")
    assert limited.result(limited.start({"v": [1, 2]})) == [0, 0]
    assert limited.error(limited.start({"v": [1, 2, 3]})).kind == "limit"


def test_an_input_or_output_past_its_limits_is_refused(limited):
    limited.deploy("tasks: [{type: aggregate, outputs: '{{ input.v * 2 }}'}]")
    for value in ("x" * 2000, [[[[]]]]):
        with pytest.raises(InvalidError):
            limited.start({"v": value})
    assert limited.result(limited.start({"v": "x"})) == "xx"
    assert "limit" in limited.error(limited.start({"v": "x" * 600})).message


def test_the_depth_of_child_runs_follows_its_setting(limited):
    run = limited.launch("tasks: [{workflow: flow}]")
    limited.skip(0)
    assert limited.status(run) == "failed" and limited.operations.counts()["failed"] == 3


def test_a_finished_run_is_kept_for_as_long_as_the_setting_says(limited):
    run = limited.launch("tasks: [{type: aggregate, outputs: 1}]")
    limited.skip(3500)
    assert limited.result(run) == 1
    limited.skip(200)
    with pytest.raises(NotFoundError):
        limited.operations.run(run)
