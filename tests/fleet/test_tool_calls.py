"""Tools in real containers, from the start of a run to its result."""

import json
from textwrap import dedent, indent
from threading import Event, Thread

import docker
import pytest

from tests.support.fleet import Fleet
from tests.support.sandboxes import until
from toolfleet_worker.app import make_app


def one_tool(code, keys=""):
    body = indent(dedent(code).strip(), " " * 6)
    return (
        f"tools:\n  - id: t\n    execute: |\n{body}\n    {keys}\ntasks: [{{id: a, tool: t, with: '{{{{ input }}}}'}}]"
    )


def containers_of(fleet):
    listed = docker.from_env().api.containers(all=True)
    return [each for each in listed if fleet.installation in each["Labels"].values()]


def test_values_survive_redis_and_both_languages(docker_fleet):
    docker_fleet.deploy("""
        tools:
          - {id: py, execute: "def run(input): return input"}
          - {id: ts, execute: "export function run(input: unknown) { return input; }"}
        tasks:
          - {id: a, tool: py, with: "{{ input }}"}
          - {id: b, tool: ts, with: "{{ tasks.a.output.both }}"}
        outputs: {both: "{{ tasks.b.output }}", big: "{{ tasks.a.output.big }}"}
    """)
    both = [[], {}, None, 999_999_999_999_999, 0.1, "🧑‍🚀 é \u2028 \x00", "{{ 1 + 1 }}", "é" + "x" * 10_000_000]
    value = {"both": both, "big": 2**100 + 1}
    assert docker_fleet.result(docker_fleet.start(value)) == value


def test_calls_share_nothing_and_see_nothing_of_the_worker(docker_fleet):
    docker_fleet.deploy(
        one_tool("""
            import builtins, os, pathlib, socket
            def run(input):
                seen = [hasattr(builtins, "mark"), pathlib.Path("/tmp/mark").exists()]
                builtins.mark = pathlib.Path("/tmp/mark").write_text("x")
                return {
                    "seen": seen, "host": socket.gethostname(), "root": os.getuid() == 0,
                    "env": [name for name in os.environ if "PAY" in name or "REDIS" in name],
                    "files": os.path.exists(input["folder"]),
                    "redis": socket.socket().connect_ex(("127.0.0.1", input["port"])) == 0,
                }
        """)
    )
    input = {"folder": str(docker_fleet.folder), "port": docker_fleet.redis.port}
    results = [docker_fleet.result(docker_fleet.start(input)) for _ in range(3)]
    for result in results:
        del result["host"]
    assert results == [{"seen": [False, False], "root": False, "env": [], "files": False, "redis": False}] * 3


FAULTS = {
    "raises": ("def run(input):\n    raise ValueError('no such order')", "", "tool", "no such order"),
    "hangs": ("def run(input):\n    while True: pass", "timeout: 1s", "timeout", "1"),
    "exhausts memory": ("def run(input):\n    return len(b'x' * 10**9)", "memory: 64m", "memory", "memory"),
    "forks": ("import os\ndef run(input):\n    while True: os.fork()", "timeout: 20s", None, ""),
    "exits": ("import os\ndef run(input):\n    os._exit(3)", "", "exited", "3"),
    "is not JSON": ("def run(input):\n    return object()", "", "output", "JSON"),
    "breaks its schema": ("def run(input):\n    return 1", "schema: {output: {type: string}}", "output", "string"),
    "throws": ("export function run() {\n  throw new Error('no such order');\n}", "", "tool", "no such order"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_a_tool_gets_its_own_error_and_the_workers_live_on(docker_fleet, fault):
    code, keys, kind, words = FAULTS[fault]
    docker_fleet.deploy(one_tool(code, f"retry: {{attempts: 1}}\n    {keys}"))
    error = docker_fleet.ended(docker_fleet.start()).error
    assert kind in (None, error.kind) and words in error.message and error.task == "a"
    if kind == "tool":
        assert "flow.yaml" in error.traceback and ("line 5" in error.traceback or "flow.yaml:5" in error.traceback)
    assert all(worker.poll() is None for worker in docker_fleet.workers)
    spares = 2 * docker_fleet.env["TOOLFLEET_POOL_SIZE"]
    until(lambda: len(found := containers_of(docker_fleet)) <= spares and all(c["State"] == "running" for c in found))


def test_a_flood_of_output_is_cut_and_the_result_stands(docker_fleet):
    docker_fleet.deploy(one_tool("def run(input):\n    for _ in range(30_000): print('x' * 999)\n    return 1"))
    run = docker_fleet.start()
    assert docker_fleet.result(run) == 1
    (attempt,) = docker_fleet.operations.logs(run)
    assert 2**20 <= len(attempt.log) < 2**20 + 200 and not attempt.log.rstrip().endswith("x")


def test_fifty_runs_with_one_key_run_the_tool_once_while_another_run_finishes(docker_fleet):
    slow = "import time, uuid\ndef run(input):\n    time.sleep(input['seconds'])\n    return uuid.uuid4().hex"
    docker_fleet.deploy(one_tool(slow, "idempotency_key: '{{ input.key }}'"))
    runs = docker_fleet.operations.start("flow", [{"key": "same", "seconds": 1}] * 50)
    unrelated = docker_fleet.start({"key": "other", "seconds": 0})
    assert sum(queue.waiting for queue in docker_fleet.operations.queues()) <= 2
    assert len({docker_fleet.result(run) for run in runs} | {docker_fleet.result(unrelated)}) == 2
    assert sum(docker_fleet.operations.step(run, "a").step.attempts for run in runs) == 1


def test_config_and_env_merge_with_the_nearer_setting_winning(docker_fleet):
    docker_fleet.deploy("""
        env: {A: workflow, B: workflow, ALIAS: "{{ env.PAY_TOKEN }}"}
        tools:
          - id: t
            execute: |
              import os
              def run(input, config, ctx):
                  return [config, [os.environ.get(name) for name in ("A", "B", "C", "ALIAS")], ctx.attempt]
            schema: {config: {type: object, properties: {unit: {default: kg}}}}
            config: {x: tool, y: "{{ env.B }}", n: "{{ input.n }}"}
            env: {B: tool, C: tool}
        tasks: [{tool: t, with: {n: 2}, config: {x: "{{ input.n }}"}, env: {C: task}}]
    """)
    config = {"x": 1, "y": "tool", "n": 2, "unit": "kg"}
    assert docker_fleet.result(docker_fleet.start({"n": 1})) == [config, ["workflow", "tool", "task", None], 1]


def test_a_missing_secret_is_named_and_not_retried(docker_fleet):
    docker_fleet.deploy(one_tool("def run(input): pass", "config: {token: '{{ env.NO_SUCH_TOKEN }}'}"))
    run = docker_fleet.start()
    assert "NO_SUCH_TOKEN" in docker_fleet.ended(run).error.message
    assert docker_fleet.operations.step(run, "a").step.attempts == 1


def test_a_secret_that_a_tool_prints_and_raises_is_found_nowhere(docker_fleet):
    code = """
        import os, time
        def run(input, config):
            print("token", config["token"], os.environ["TOKEN"])
            time.sleep(1)
            raise RuntimeError(f"refused {config['token']!r}")
    """
    keys = "retry: {attempts: 1}\n    config: {token: '{{ env.PAY_TOKEN }}'}\n    env: {TOKEN: '{{ env.PAY_TOKEN }}'}"
    docker_fleet.deploy(one_tool(code, keys))
    app, events, listening, failed = make_app(docker_fleet.redis.url), [], Event(), Event()

    def hear(event):
        events.append(event)
        listening.set()
        if event["type"] == "task-failed":
            receiver.should_stop = True
            failed.set()

    receiver = app.events.Receiver(app.connection_for_read(), handlers={"*": hear})
    Thread(target=receiver.capture, daemon=True).start()
    assert listening.wait(60) and app.control.enable_events(reply=True, timeout=60, limit=2)
    engine, seen, run = docker.from_env().api, [], docker_fleet.start()
    name = until(lambda: docker_fleet.redis.client.hkeys("tf:containers"))[0]
    seen += [json.dumps(engine.inspect_container(name)), engine.logs(name, stream=False, follow=True).decode()]
    assert "[secret]" in docker_fleet.ended(run).error.message and failed.wait(60)
    logs = docker_fleet.command("logs", run).stdout
    assert "token [secret] [secret]" in logs
    files = [*docker_fleet.folder.glob("*.log"), *docker_fleet.folder.glob("redis/appendonlydir/*")]
    seen += [logs, json.dumps(events), *(file.read_text(errors="replace") for file in files)]
    assert not [text[:200] for text in seen if docker_fleet.secret in text]


CANCELLED = {
    "workflows/parent.yaml": """
        tasks:
          - {id: book, tool: quick, compensate: {tool: quick}}
          - {type: parallel, tasks: [{tool: stuck}, {workflow: child}]}
    """,
    "workflows/child.yaml": "tasks: [{tool: stuck}]",
    "workflows/race.yaml": """
        tasks: [{type: parallel, strategy: race, tasks: [{tool: stuck}, {type: wait, wait_for: win}]}]
    """,
    "toolfleet.yaml": """
        name: stopping
        tools:
          - {id: quick, execute: "def run(input): return 1"}
          - {id: stuck, execute: "def run(input): __import__('time').sleep(280)"}
    """,
}


@pytest.mark.parametrize(("workflow", "calls", "status"), [("parent", 2, "cancelled"), ("race", 1, "succeeded")])
def test_cancel_and_a_won_race_kill_the_containers(docker_fleet, tmp_path, workflow, calls, status):
    (tmp_path / "workflows").mkdir()
    for name, text in CANCELLED.items():
        (tmp_path / name).write_text(dedent(text))
    assert docker_fleet.command("deploy", tmp_path).returncode == 0
    run, redis = docker_fleet.start(workflow=workflow), docker_fleet.redis.client
    names = until(lambda: len(found := redis.hgetall("tf:containers")) == calls and "book" not in str(found) and found)
    operations = docker_fleet.operations
    operations.cancel(run, "ops") if workflow == "parent" else operations.signal(run, "win", "ops")
    assert docker_fleet.ended(run).status == status
    until(lambda: not {each["Names"][0].lstrip("/") for each in containers_of(docker_fleet)} & set(names))
    assert workflow == "race" or operations.step(run, "book").step.compensated


def test_a_database_in_memory_lasts_for_its_run_and_goes_once_the_run_has_expired(tmp_path):
    code = "def run(input, config, ctx):\n    ctx.resources['db'].sqlite_connect().execute('create table t (x)')"
    bindings = "profiles: {default: {bindings: {db: {kind: sqlite, shared: true, config: {path: ':memory:'}}}}}"
    with Fleet(tmp_path) as fleet:
        (worker,) = fleet.up()
        fleet.deploy(f"{one_tool(code, 'resources: [db]')}\n{bindings}")
        fleet.result(fleet.start(id="old"))
        assert list(tmp_path.glob("state/*/old"))
        worker.terminate()
        fleet.skip_time(31 * 86400)
        until(lambda: not fleet.operations.runs().runs)
        fleet.worker()
        fleet.result(fleet.start(id="new"))
        assert list(tmp_path.glob("state/*/new")) and not list(tmp_path.glob("state/*/old"))
