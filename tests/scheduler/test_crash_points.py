"""A workflow with every task type, on the real store, with one process dying at each script call in turn."""

from collections import Counter
from contextlib import suppress
from itertools import count
from random import Random

import pytest

from tests.scheduler.rig import LEASE, Rig, read_message
from tests.support.sandboxes import CACHE_DIR
from toolfleet_language.definitions.testing import Mode
from toolfleet_scheduler.store.connection import Connection, RedisUnavailableError
from toolfleet_worker.claimer import Claimer
from toolfleet_worker.options import WorkerOptions
from toolfleet_worker.performer import Performer

FILES = {
    "workflows/child.yaml": """
        tasks:
          - {id: work, tool: echo, with: {c: 1}, compensate: {tool: echo}}
          - {id: give-up, type: fail, message: no}
    """,
    "workflows/flow.yaml": """
        concurrency: {limit: 1}
        tasks:
          - {id: first, tool: keyed, with: {n: 1}}
          - id: graph
            type: parallel
            tasks:
              - {id: each, type: collection, items: [1, 2, 3], task: {tool: keyed, with: {n: "{{ item }}"}}}
              - {id: talk, agent: helper, prompt: Go.}
              - {id: sum, type: aggregate, depends_on: [each], outputs: "{{ tasks.each.output | length }}"}
          - id: route
            type: router
            condition: tasks.sum.output
            routes:
              3:
                type: composite
                tasks:
                  - {type: signal, signal: {id: go, run: "{{ run.id }}", payload: 5}}
                  - {id: heard, type: wait, wait_for: go}
          - {id: poll, type: loop, until: index == 1, interval: 1m, task: {tool: echo, with: {i: "{{ index }}"}}}
          - {id: quickest, type: parallel, strategy: race, tasks: [{tool: echo}, {type: wait, duration: 300d}]}
          - {id: sub, workflow: child, on_error: continue}
          - {id: ok, type: approval, prompt: Fine?}
        outputs: "{{ [tasks.graph.output, tasks.route.output, tasks.poll.output, tasks.sub.status, tasks.ok.output] }}"
    """,
}
PROJECT = """
    name: p
    tools:
      - {id: echo, execute: CODE, mock: {kind: echo}, rate_limit: {calls: 2, per: 1s}}
      - {id: keyed, execute: CODE, mock: {kind: echo}, idempotency_key: "{{ input.n }}", concurrency: {limit: 1}}
    agents: [{id: helper, model: "openai:gpt-4o"}]
    scenarios:
      s: {agents: {helper: [{tool_calls: [{tool: echo, input: {a: 1}}, {tool: echo, input: {a: 2}}]}, {text: Done.}]}}
"""
GRAPH = {"each": [{"n": 1}, {"n": 2}, {"n": 3}], "talk": {"response": "Done."}, "sum": 3}
EXPECTED = [GRAPH, 5, {"i": 1}, "failed", "yes"]


class Death(BaseException):
    pass


def play(rig, monkeypatch, fault, point):
    """Gives whether the fault was reached."""
    real, calls, random = Connection.run, count(), Random(point)

    def run_script(connection, script, request, **options):
        if script not in ("claim", "commit", "expire") or next(calls) != point:
            return real(connection, script, request, **options)
        if fault != "dies before":
            real(connection, script, request, **options)
        if fault == "repeats":
            return real(connection, script, request, **options)
        raise RedisUnavailableError("The reply was lost.") if fault == "loses the reply" else Death

    monkeypatch.setattr(Connection, "run", run_script)
    monkeypatch.setattr("toolfleet_worker.job._RETRY_SECONDS", 0)
    options = WorkerOptions(CACHE_DIR, rig.folder, secrets=lambda project: {})
    claimer = Claimer(rig.store, "worker", LEASE, rig.queues)
    performer = Performer(rig.store, claimer, options, rig.sandboxes)
    for _ in range(200):
        with suppress(Death, RedisUnavailableError):
            rig.start(mode=Mode(mock=True, scenario="s"), id="run") if not rig.operations.runs().runs else None
            if rig.operations.run("run").ended_at:
                break
            if rig.operations.asks():
                rig.operations.approve("run", "ops", output="yes")
            messages = rig.messages()
            for message in random.sample(messages, len(messages)):
                performer.perform(*message)
                for text in claimer.messages():
                    performer.perform(*read_message(text))
            if not messages:
                rig.skip(4 * LEASE)
    monkeypatch.undo()
    return next(calls) > point


@pytest.mark.parametrize("fault", ["dies before", "dies after", "loses the reply", "repeats"])
def test_a_fault_at_any_point_changes_no_result(redis_server, tmp_path, monkeypatch, fault):
    redis_server.client.flushall()
    rig = Rig(redis_server, tmp_path)
    rig.sandboxes = type("NoSandbox", (), {"get": None})()
    rig.deploy(PROJECT, "toolfleet", **FILES)
    for point in count():
        was_reached = play(rig, monkeypatch, fault, point)
        assert rig.result("run") == EXPECTED, point
        runs = [run.id for run in rig.operations.runs().runs]
        steps = [rig.operations.step(run, step.path) for run in runs for step in rig.operations.steps(run)]
        results = Counter(step.step.path for step in steps for each in step.attempts if each.verdict == "succeeded")
        assert len(runs) == 2 and set(results.values()) == {1} and "work/~undo" in results, point
        assert rig.stray_keys() == set(), point
        if not was_reached:
            break
    assert point > 40
