"""Each command, as a process, against a fleet."""

import json
import shlex

from tests.support.commands import printed, write
from tests.support.fleet import Fleet
from tests.support.model_server import ModelServer
from toolfleet_language.definitions.testing import Mode

GREET = """
    tools:
      - id: hello
        description: Greets [bold]someone.
        execute: |
          def run(input):
              print("to \\x1b[2J", input["name"])
              if input["name"] == "nobody":
                  raise ValueError("\\x1b]0;title\\x07[red]no name")
              return {"text": "Hello, " + input["name"]}
        schema: {input: {type: object, properties: {name: {type: string}}}}
        retry: {attempts: 1}
        mock: {kind: fixed, output: {text: mocked}}
    tasks:
      - {id: say, tool: hello, with: {name: "{{ input.name }}"}}
"""
GATED = """
    tasks:
      - {id: gate, type: wait, wait_for: go}
"""
ASKING = """
    tasks:
      - id: check
        type: approval
        prompt: Ship it?
        output: {type: object, properties: {note: {type: string, default: none}}}
"""


def advice(done, verb):
    """The command that `done` told its user to run."""
    return next(shlex.split(line)[1:] for line in done.stderr.splitlines() if line.startswith(f"  toolfleet {verb}"))


def test_a_deployed_workflow_is_started_awaited_shown_and_listed(cli):
    write(cli.folder / "greet.yaml", GREET)
    assert "greet" in cli("deploy", "greet.yaml").stdout

    started = cli("start", "greet", "--input", '{"name": "Zoë 🙂"}')
    run = started.stdout.strip()

    assert started.stderr == ""
    assert cli("result", run).stdout == '{"text":"Hello, Zoë 🙂"}\n'
    detail = printed(cli("show", run, "--json"))
    assert (detail["id"], detail["status"], detail["error"]) == (run, "succeeded", None)
    assert (detail["output"], [step["path"] for step in detail["steps"]]) == ({"text": "Hello, Zoë 🙂"}, ["say"])
    assert "✓ say  tool hello" in cli("show", run).stdout
    assert [each["id"] for each in printed(cli("runs", "--workflow", "greet", "--json"))] == [run]
    assert cli("runs", "--search", run).stdout.splitlines()[1].split()[:3] == [run, "greet", "succeeded"]
    assert printed(cli("start", "greet", "--input", "-", "--mock", "--wait", input='{"name": ""}')) == {
        "text": "mocked"
    }


def test_run_deploys_nothing_and_the_same_id_reprints_its_result(cli, fleet):
    write(cli.folder / "once.yaml", GREET)
    write(cli.folder / "in.json", '{"name": "Ada"}')
    arguments = ("run", "once.yaml", "--id", "once", "--input")

    first, again, other = cli(*arguments, "@in.json"), cli(*arguments, "@in.json"), cli(*arguments, '{"name": "B"}')

    assert printed(first) == printed(again) == {"text": "Hello, Ada"}
    assert "had already ended" in again.stderr
    assert (other.returncode, other.stdout) == (2, "") and "another input" in other.stderr
    assert "once" not in [workflow.id for workflow in fleet.operations.workflows()]


def test_a_failed_run_shows_its_task_and_traceback_and_no_escape_code_gets_through(cli):
    write(cli.folder / "bad.yaml", GREET)

    done = cli("run", "bad.yaml", "--id", "bad", "--input", '{"name": "nobody"}')
    logs, shown = cli("logs", "bad").stdout, cli("show", "bad").stdout

    assert (done.returncode, done.stdout) == (1, "")
    assert 'failed at task "say"' in done.stderr and 'File "bad.yaml", line 8, in run' in done.stderr
    assert "say | to \\x1b[2J nobody" in logs
    for text in (done.stderr, logs, shown):
        assert "\\x1b]0;title\\x07[red]no name" in text and "\x1b" not in text
    assert printed(cli("logs", "bad", "--json"))[0]["log"] == "to \x1b[2J nobody\n"


def test_tools_are_listed_and_called_one_at_a_time(cli):
    write(cli.folder / "kit.yaml", GREET)

    [tool] = printed(cli("tool", "list", "kit.yaml", "--json"))

    assert (tool["id"], tool["language"]) == ("hello", "python")
    assert cli("tool", "list", "kit.yaml").stdout.split()[4:] == ["hello", "python", "name", "Greets", "[bold]someone."]
    assert printed(cli("tool", "run", "kit.yaml", "hello", "--input", '{"name": "A"}')) == {"text": "Hello, A"}
    assert printed(cli("tool", "run", "kit.yaml", "hello", "--mock", "--id", "tried")) == {"text": "mocked"}
    assert printed(cli("result", "tried", "--json")) == {"text": "mocked"}
    assert 'Did you mean "hello"?' in cli("tool", "run", "kit.yaml", "helo").stderr


def test_off_a_terminal_an_approval_exits_3_with_the_command_that_clears_it(cli, fleet):
    write(cli.folder / "ship.yaml", ASKING)

    done = cli("run", "ship.yaml", "--id", "ship")

    assert (done.returncode, done.stdout) == (3, "") and "Ship it?" in done.stderr
    assert "toolfleet approve ship" in cli("why", "ship").stdout
    assert cli(*advice(done, "approve"), "--output", '{"note": 1}').returncode == 2
    assert cli(*advice(done, "approve"), "--output", '{"note": "fine"}').returncode == 0
    assert printed(cli(*advice(done, "result"))) == {"note": "fine"}
    assert [(each.verb, each.by) for each in fleet.operations.show("ship").actions] == [("approve", "tester")]


def test_a_rejected_run_fails_with_the_reason_and_can_be_retried(cli, fleet):
    fleet.deploy(ASKING, "rejected")
    run = fleet.start(workflow="rejected")
    fleet.reason(run, "approval")

    assert [reason["kind"] for reason in printed(cli("why", run, "--json"))] == ["approval"]
    assert cli("reject", run, "--step", "elsewhere").returncode == 2
    assert cli("reject", run, "--reason", "too late", "--step", "check").returncode == 0
    assert fleet.ended(run).error.message == "Rejected by tester: too late"
    assert cli("retry", run, "--wait").returncode == 3


def test_a_run_is_paused_resumed_and_signalled_while_it_is_watched(cli, fleet):
    fleet.deploy(GATED, "gated")
    run = fleet.start(workflow="gated")
    watcher = cli.background("watch", run, "--json")
    watcher.says(f"toolfleet signal {run} go")

    assert cli("pause", run).returncode == 0
    assert fleet.operations.run(run).status == "paused"
    assert cli("resume", run).returncode == 0
    assert cli("signal", run, "go", "--payload", "[1]").returncode == 0

    events = [json.loads(line) for line in watcher.finish().stdout.splitlines()]
    assert fleet.result(run) == [1]
    assert [event["id"] for event in events] == list(range(1, len(events) + 1))
    assert [event["verb"] for event in events if event["type"] == "action"] == ["pause", "resume", "signal go"]
    assert [event["status"] for event in events if event["type"] == "run"][-1] == "succeeded"


def test_resume_can_wait_for_the_result(cli, fleet):
    fleet.deploy("tasks: [{type: wait, wait_for: go}, {type: aggregate, outputs: [2]}]", "two")
    run = fleet.start(workflow="two")
    fleet.operations.pause(run, "tester")
    fleet.operations.signal(run, "go", "tester", None)

    assert printed(cli("resume", run, "--wait")) == [2]


def test_a_cancelled_run_has_no_result(cli, fleet):
    fleet.deploy(GATED, "doomed")
    run = fleet.start(workflow="doomed")

    assert cli("cancel", run).returncode == 0

    done = cli("result", run)
    assert (done.returncode, done.stdout) == (1, "") and "Cancelled by tester." in done.stderr


def test_a_fork_keeps_earlier_results_and_takes_a_new_definition(cli):
    text = """
        tools: [{{id: roll, execute: "import uuid\\ndef run(input): return uuid.uuid4().hex"}}]
        tasks:
          - {{id: first, tool: roll}}
          - {{id: second, type: aggregate, outputs: {{rolled: "{{{{ tasks.first.output }}}}", version: {}}}}}
    """
    write(cli.folder / "dice.yaml", text.format(1))
    old = printed(cli("run", "dice.yaml", "--id", "dice"))
    write(cli.folder / "dice.yaml", text.format(2))

    assert printed(cli("fork", "dice", "dice.yaml", "--from", "second", "--wait")) == {**old, "version": 2}
    assert cli("fork", "dice", "--from", "first", "--id", "dice-2").stdout == "dice-2\n"


def test_a_call_in_doubt_is_resolved_and_a_later_run_says_whose_result_it_reused(cli):
    write(
        cli.folder / "pay.yaml",
        """
        tools: [{id: charge, idempotency_key: order, execute: "def run(input): raise TimeoutError"}]
        tasks: [{id: pay, tool: charge, with: "{{ input }}"}]
        """,
    )

    held = cli("run", "pay.yaml", "--id", "pay-1")

    assert held.returncode == 3 and "toolfleet resolve pay-1" in held.stderr
    assert cli("resolve", "pay-1", "--retry", "--fail").returncode == 2
    assert cli("resolve", "pay-1", "--output", "null").returncode == 0
    later = cli("run", "pay.yaml", "--input", '{"amount": 2}')
    assert printed(later) is None
    assert 'Step "pay" reused the result of run "pay-1", whose input differed.' in later.stderr


def test_an_agents_question_is_answered(cli, fleet):
    fleet.deploy(
        """
        agents: [{id: clerk, tools: [{id: ask, use: "toolfleet/tools:ask-human"}]}]
        tasks: [{id: talk, agent: clerk, prompt: Hi}]
        scenarios:
          s:
            tools: {ask: real}
            agents: {clerk: [{tool_calls: [{tool: ask, input: {question: "Size?"}}]}, {text: ok}]}
        """,
        "clerk",
    )
    run = fleet.start(workflow="clerk", mode=Mode(mock=True, scenario="s"))
    question = fleet.reason(run, "question")

    assert cli("answer", run, "Small", "--step", "elsewhere").returncode == 2
    assert cli("answer", run, "Large, please", "--step", question.path).returncode == 0

    assert fleet.result(run) == {"response": "ok"}
    assert fleet.operations.step(run, question.path).output == {"answer": "Large, please"}


def test_a_budget_is_topped_up_usage_is_reported_and_a_memory_is_erased(cli, fleet):
    with ModelServer() as server:
        model = json.dumps(server.model(price={"input": 100, "output": 100}))
        agent = f"{{id: sage, model: {model}, budget: {{tokens: 1}}, memory: {{key: ada}}}}"
        fleet.deploy(f"agents: [{agent}]\ntasks: [{{id: talk, agent: sage, prompt: Hi}}]", "sage")

        assert cli("start", "sage", "--id", "sage", "--wait").returncode == 3
        assert cli("top-up", "sage", "--tokens", "100000", "--step", "elsewhere").returncode == 2
        assert cli("top-up", "sage", "--tokens", "100000", "--step", "talk").returncode == 0
        done = cli("result", "sage")

    assert printed(done) == {"response": "Hello."}
    [request] = server.requests
    cost = (request.input_tokens + request.output_tokens) / 10_000
    assert f"{request.input_tokens} in, {request.output_tokens} out tokens, ${cost:.4f}" in done.stderr
    assert [cli("forget", "sage", "ada").returncode for _ in range(2)] == [0, 2]


def test_workers_and_queues_show_who_serves_what(cli):
    assert sorted(each["role"] for each in printed(cli("workers", "--json"))) == ["scheduler", "worker"]
    assert "0/16  celery" in cli("workers").stdout
    assert "celery" in [queue["name"] for queue in printed(cli("queues", "--json"))]
    assert ["celery", "0", "1"] in [line.split() for line in cli("queues").stdout.splitlines()]


def test_doctor_passes_a_sound_fleet_and_warns_of_no_isolation(cli):
    findings = {each["check"]: each["level"] for each in printed(cli("doctor", "--json"))}

    assert findings == {"redis": "ok", "workers": "ok", "scheduler": "ok", "sandbox": "warning"}


def test_doctor_names_each_fault_of_a_fleet_with_its_fix(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.redis.client.config_set("appendfsync", "everysec")
        idle = fleet.command("doctor")
        fleet.redis.client.config_set("maxmemory-policy", "allkeys-lru")
        unsafe = fleet.command("doctor")
        fleet.redis.kill()
        gone, listing = fleet.command("doctor"), fleet.command("runs")

    assert idle.returncode == 1
    assert all(fix in idle.stdout for fix in ("toolfleet worker", "toolfleet scheduler", "appendfsync always"))
    assert unsafe.returncode == 4 and "maxmemory-policy noeviction" in unsafe.stdout
    assert gone.returncode == 4 and "Cannot use Redis" in gone.stdout
    assert listing.returncode == 4 and listing.stderr.startswith("Cannot use Redis")


def test_waiting_says_why_nothing_moves_and_rides_out_a_restart_of_redis(tmp_path, local):
    with Fleet(tmp_path / "fleet") as fleet:
        fleet.deploy(GREET)
        waiter = local.background("result", fleet.start({"name": "Ada"}), **fleet.env)
        waiter.says("no worker serves")

        fleet.redis.kill()
        waiter.says("Waiting for Redis to come back")
        fleet.redis.start()
        fleet.worker()

        assert printed(waiter.finish()) == {"text": "Hello, Ada"}


def test_step_chooses_among_several_that_wait_and_listings_can_be_narrowed(cli, fleet):
    asks = "[{id: a, type: approval, prompt: A}, {id: b, type: approval, prompt: B}]"
    fleet.deploy(f"tasks: [{{id: both, type: parallel, tasks: {asks}}}]", "pair")
    first, second, third = (fleet.start(None, "pair") for _ in range(3))
    fleet.operations.cancel(third, "ops")

    assert cli("approve", first, "--step", "both/b").returncode == 0

    assert [reason.path for reason in fleet.operations.why(first)] == ["both/a"]
    assert len(printed(cli("show", first, "--json", "--steps", "2"))["steps"]) == 2
    listed = printed(cli("runs", "--workflow", "pair", "--status", "waiting", "--limit", "1", "--json"))
    assert [run["id"] for run in listed] == [second]


def test_a_worker_serves_the_queues_that_it_is_given(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.deploy("tools: [{id: t, execute: 'def run(input): return 1', queue: gpu}]\ntasks: [{tool: t}]")
        fleet.worker("--queues", "cpu, gpu")
        assert fleet.result(fleet.start()) == 1


def test_tokens_are_listed_without_their_secrets(cli):
    secret = cli("token", "create", "--role", "viewer", "--name", "wall").stdout.strip()
    listing = cli("token", "list").stdout
    assert listing.split()[-4] == "viewer" and listing.split()[-1] == "wall" and secret not in listing


def test_profile_chooses_the_bindings_of_a_run_and_of_a_deployment(cli):
    write(
        cli.folder / "bound.yaml",
        """
        tools: [{id: t, resources: [r], execute: "def run(i, c, ctx): return ctx.resources['r'].config['at']"}]
        tasks: [{tool: t}]
        profiles:
          default: {bindings: {r: {kind: custom, config: {at: home}}}}
          away: {bindings: {r: {kind: custom, config: {at: away}}}}
        """,
    )
    assert printed(cli("run", "bound.yaml", "--profile", "away")) == "away"
    assert printed(cli("tool", "run", "bound.yaml", "t", "--profile", "away")) == "away"
    assert cli("deploy", "bound.yaml", "--profile", "away").returncode == 0
    assert printed(cli("start", "bound", "--wait")) == "away"


def test_a_budget_is_topped_up_in_dollars_and_a_memory_is_erased_in_one_project(cli, fleet):
    with ModelServer() as server:
        model = json.dumps(server.model(price={"input": 100, "output": 100}))
        agent = f"{{id: seer, model: {model}, budget: {{usd: 0.0001}}, memory: {{key: ada}}}}"
        fleet.deploy(f"agents: [{agent}]\ntasks: [{{agent: seer, prompt: Hi}}]", "seer")
        fleet.reason(run := fleet.start(None, "seer"), "budget")

        assert cli("top-up", run, "--usd", "5").returncode == 0
        assert fleet.result(run) == {"response": "Hello."}

    places = (("--project", "other"), ("--profile", "other"), ("--project", "seer"))
    assert [cli("forget", "seer", "ada", *place).returncode for place in places] == [2, 2, 0]
