"""Agents against a model server on loopback."""

import json
from typing import Any

import psutil

from benchmarks.measure import running_fleet, timed
from benchmarks.report import Report, Row
from tests.support.model_server import Answer, ModelServer, ToolCall


def _flow(server: ModelServer) -> str:
    return f"""
        agents: [{{id: a, model: {json.dumps(server.model())}, max_iterations: 300}}]
        tasks: [{{agent: a, prompt: "{{{{ input.turns }}}}"}}]
    """


def _talk(delay: float) -> ModelServer:
    """It goes on for as many turns as the prompt says, by calling a tool that does not exist."""

    def respond(request: Any) -> Answer:
        goes_on = len(request.results) + 1 < int(request.prompts[0])
        return Answer("word " * 200, calls=[ToolCall("again")] * goes_on, delay=delay)

    return ModelServer(respond)


def run(report: Report, rounds: int) -> None:
    with running_fleet("docker", 1, "--concurrency", "200") as fleet, _talk(1.0) as slow, _talk(0.0) as quick:
        fleet.deploy(_flow(slow))
        fleet.client.start("flow", {"turns": 1}).result()

        def all_agents() -> int:
            return sum("response" in run.result() for run in fleet.client.start_many("flow", [{"turns": 5}] * 200))

        seconds = timed(all_agents, 200)
        report.add(Row("200 agents of five 1 s turns on one worker", "s"), seconds)
        report.add(Row("Its most turns in flight", "turns", "200"), _most_at_once(fleet))
        report.add(Row("Its memory", "MB", "500"), psutil.Process(fleet.workers[0].pid).memory_info().rss / 1e6)
        fleet.deploy(_flow(quick))
        for turns in (50, 200):
            (run := fleet.client.start("flow", {"turns": turns})).result()
            keys = fleet.redis.client.keys(f"tf:*:{run.id}")
            size = sum(fleet.redis.client.memory_usage(key, samples=0) for key in keys)
            report.add(Row(f"Redis memory of an agent of {turns} turns", "KB a turn", "flat"), size / turns / 1000)


def _most_at_once(fleet: Any) -> int:
    steps = [step for run in fleet.operations.runs(limit=200).runs for step in fleet.operations.steps(run.id)]
    spans = [span for step in steps for span in step.worked]
    return max(sum(began <= moment < ended for began, ended in spans) for moment, _ in spans)
