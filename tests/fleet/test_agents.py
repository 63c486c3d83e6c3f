"""Agents on real workers, against a model server on loopback."""

import json
import os
from threading import Event

import pytest

from tests.support.fleet import Fleet
from tests.support.model_server import PROVIDERS, Answer, ModelServer, ToolCall
from tests.support.sandboxes import until

ADD = """
      - id: add
        description: Add two numbers.
        execute: |
          import time
          def run(input):
              time.sleep(input.get("seconds", 0))
              return input["a"] + input["b"]
        schema: {input: {type: object, properties: {a: {type: integer}, b: {type: integer}}, required: [a, b]}}
"""


def flow(model, keys="", tool="", tasks="[{id: ask, agent: a, prompt: Add.}]", top=""):
    return f"""
    {top}
    tools:{ADD}        {tool}
    agents: [{{id: a, model: {json.dumps(model)}, {keys}}}]
    tasks: {tasks}
    """


def adding(*calls, **fields):
    def respond(request):
        return Answer(" ".join(request.results)) if request.results else Answer(calls=calls, **fields)

    return ModelServer(respond)


def add(a, b, **more):
    return ToolCall("add", {"a": a, "b": b, **more})


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """One worker with one slot."""
    with Fleet(tmp_path_factory.mktemp("fleet"), MODEL_NAME="private-tune") as fleet:
        fleet.up(1, "--concurrency", "1")
        yield fleet


@pytest.mark.parametrize("provider", PROVIDERS)
def test_one_slot_finishes_three_agents_that_each_call_tools(fleet, provider):
    with adding(add(1, 2), add(3, 4)) as server:
        fleet.deploy(flow(server.model(provider)))
        runs = [fleet.start() for _ in range(3)]
        assert [fleet.result(run) for run in runs] == [{"response": "3 7"}] * 3
        usages = [fleet.operations.run(run).usage for run in runs]
        assert sum(usage.input_tokens + usage.output_tokens for usage in usages) == server.tokens_served


def test_a_429_waits_without_holding_the_slot(fleet):
    answers = iter([Answer(status=429, retry_after=40), Answer("Other."), Answer("At last.")])
    with ModelServer(lambda request: next(answers)) as server:
        fleet.deploy(flow(server.model()))
        run = fleet.start()
        until = fleet.reason(run, "retry").until
        assert until - fleet.operations.step(run, "ask/turn-1").attempts[0].ended_at == pytest.approx(40)
        assert fleet.result(fleet.start()) == {"response": "Other."}
        fleet.skip_time(40)
        assert fleet.result(run) == {"response": "At last."}


def test_a_401_fails_at_once_and_names_the_setting(fleet):
    with ModelServer(lambda request: Answer(status=401)) as server:
        fleet.deploy(flow(server.model("openai")))
        assert "OPENAI_API_KEY" in fleet.ended(fleet.start()).error.message and len(server.requests) == 1


def test_a_model_name_from_the_environment_reaches_the_provider_and_not_redis(fleet):
    with adding(add(1, 2)) as server:
        fleet.deploy(flow(server.model(model="{{ env.MODEL_NAME }}")))
        assert fleet.result(run := fleet.start()) == {"response": "3"}
    assert [request.body["model"] for request in server.requests] == ["private-tune"] * 2
    assert fleet.operations.step(run, "ask").transcript[-1].model == "{{ env.MODEL_NAME }}"
    assert "private-tune" not in str(fleet.redis.client.hgetall(f"tf:run:{run}"))


def test_a_fallback_takes_over_from_a_model_that_stays_down(fleet):
    with ModelServer(lambda request: Answer(status=503)) as down, ModelServer() as spare:
        fleet.deploy(flow([down.model(), spare.model("anthropic")], top="defaults: {retry: {interval: 10ms}}"))
        assert fleet.result(fleet.start()) == {"response": "Hello."} and len(down.requests) == 3


def test_in_bash_format_only_a_plain_command_runs(fleet):
    lines = [
        "add --a 1 --b 2; add --a 1 --b 2",
        "add --a 1 --b 2 | cat",
        "add --a $(id -u) --b 2",
        "rm x",
        "add --a 1 --b 2",
    ]
    with adding(*(ToolCall("bash", {"command": line}) for line in lines)) as server:
        fleet.deploy(flow(server.model(), "tool_format: bash"))
        fleet.result(run := fleet.start())
        assert [step.path for step in fleet.operations.steps(run) if step.kind == "tool"] == ["ask/call-1-5"]
        assert len(results := server.requests[1].results) == 5 and results[4] == "3"


def test_text_streams_and_that_of_an_abandoned_attempt_is_withdrawn(fleet):
    gate = Event()
    answers = iter([Answer("Half an", broken=True), Answer("A whole answer.", last_gate=gate)])
    with ModelServer(lambda request: next(answers)) as server:
        fleet.deploy(flow(server.model(), top="defaults: {retry: {interval: 10ms}}"))
        run = fleet.start()
        early = until(lambda: (seen := fleet.operations.events(run)) and any(e.attempt == 2 for e in seen) and seen)
        gate.set()
        fleet.result(run)
    events = early + fleet.operations.events(run, after=early[-1].id)
    assert [event.attempt for event in events if event.type == "withdrawn"] == [1]
    assert "".join(event.text for event in events if event.type == "text" and event.attempt == 2) == "A whole answer."


def test_an_agent_uses_an_mcp_server_that_is_not_ours(docker_fleet):
    call = ToolCall("convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"})
    server = "{id: time, transport: stdio, command: mcp-server-time, requirements: [mcp-server-time]}"
    with adding(call) as model:
        docker_fleet.deploy(flow(model.model(), f"tools: [], mcps: [{server}]"))
        assert "T21:00:00+09:00" in docker_fleet.result(run := docker_fleet.start(), 170)["response"]
    assert [step.kind for step in docker_fleet.operations.steps(run)] == ["agent", "listing", "turn", "tool", "turn"]


def test_after_a_kill_only_the_unfinished_call_is_left_and_signatures_go_back_unchanged(tmp_path):
    calls = add(1, 1), add(2, 2), add(3, 3, seconds=3)
    with Fleet(tmp_path, lease_seconds=3) as fleet, adding(*calls, thinking="Hm.", signature="c2ln") as server:
        (worker,) = fleet.up()
        fleet.deploy(flow(server.model("anthropic")))
        run = fleet.start()
        until(lambda: [step.status for step in fleet.operations.steps(run)][2:] == ["succeeded"] * 2 + ["running"])
        worker.kill()
        fleet.worker()
        assert fleet.result(run) == {"response": "2 4 6"}
        assert [step.attempts for step in fleet.operations.steps(run) if step.kind == "tool"] == [1, 1, 2]
        assert [request.signatures for request in server.requests] == [[], ["c2ln"]]


def test_approving_one_call_and_rejecting_the_other_after_a_restart_runs_exactly_that_one(tmp_path):
    with Fleet(tmp_path) as fleet, adding(add(1, 1), add(2, 2)) as server:
        fleet.up()
        fleet.deploy(flow(server.model(), tool="approval: true"))
        fleet.reason(run := fleet.start(), "approval")
        for process in fleet.processes:
            process.kill()
        fleet.redis.kill()
        fleet.redis.start()
        fleet.up()
        fleet.operations.reject(run, "ops", "ask/call-1-1")
        fleet.operations.approve(run, "ops")
        assert fleet.result(run)["response"].endswith(" 4")
        assert [step.attempts for step in fleet.operations.steps(run) if step.kind == "tool"] == [0, 1]


def test_fifty_agents_and_a_killed_worker_never_spend_past_their_budget(tmp_path):
    gate, budget = Event(), 4000
    many = f"[{{type: collection, items: {list(range(50))}, max_workers: 50, task: {{agent: a, prompt: Talk.}}}}]"
    with Fleet(tmp_path, lease_seconds=4) as fleet, ModelServer(lambda _: Answer("word " * 75, gate=gate)) as server:
        doomed, _ = fleet.up(2, "--concurrency", "8")
        model = server.model(params={"max_tokens": 100})
        fleet.deploy(flow(model, "tools: []", tasks=many, top=f"budget: {{tokens: {budget}}}"))
        run = fleet.start()
        server.wait_for_requests(16)
        doomed.kill()
        gate.set()
        until(lambda: fleet.operations.run(run).status == "waiting" and fleet.reason(run, "budget"), 120)
        assert budget / 2 < fleet.operations.run(run).usage.output_tokens + 8 * 100 and server.tokens_served <= budget
        fleet.operations.top_up(run, "ops", tokens=10_000)
        assert len(fleet.result(run)) == 50 and server.tokens_served <= budget + 10_000


@pytest.mark.real_model
@pytest.mark.timeout(900)
@pytest.mark.skipif("TOOLFLEET_TEST_MODEL_URL" not in os.environ, reason="needs TOOLFLEET_TEST_MODEL_URL")
@pytest.mark.parametrize("tool_format", ["json", "bash"])
def test_a_real_model_finishes_a_real_tool_call(docker_fleet, tool_format):
    url, params = os.environ["TOOLFLEET_TEST_MODEL_URL"], {"temperature": 0, "max_tokens": 72}
    model = {"provider": "openai-compatible", "model": "m", "api_url": url, "params": params}
    # A model of two billion parameters talks about a tool instead of calling it, unless it is shown a whole exchange.
    name, arguments = ("bash", {"command": "track --order B7"}) if tool_format == "bash" else ("track", {"order": "B7"})
    example = (
        f"\n\nUser: Which city is order B7 in?\nYou: <tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}"
        '\n</tool_call>\nUser: <tool_response>{"city":"Lyon"}</tool_response>\nYou: It is in Lyon.'
    )
    docker_fleet.deploy(f"""
        tools:
          - id: track
            description: Says which city an order is in.
            execute: "def run(input): return dict(city=dict(A1='Tromso')[input['order']])"
            schema: {{input: {{type: object, properties: {{order: {{type: string}}}}, required: [order]}}}}
            usage: {{examples: [{{order: B7}}]}}
        agents:
          - id: a
            model: {json.dumps(model)}
            instructions: {json.dumps(f"Use your tools to answer. Be brief.{example}")}
            tool_format: {tool_format}
            config: {{tool_choice: track}}
            max_iterations: 3
        tasks: [{{id: ask, agent: a, prompt: "Which city is order A1 in?"}}]
    """)
    assert "Tromso" in docker_fleet.result(docker_fleet.start(), 800)["response"]
