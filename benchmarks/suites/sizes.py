"""Inputs far larger than usual."""

import time
from functools import partial
from threading import Thread
from typing import Any

import psutil

from benchmarks.measure import ADD_ONE, FAN_OUT, await_idle_machine, chain, running_fleet, timed
from benchmarks.report import Report, Row

PASS_ON = '\n    tools: [{id: step, execute: "def run(input): return input", mock: {kind: echo}}]\n'


def _result(fleet: Any, workflow: str, input: Any, *, mock: bool = True) -> Any:
    return fleet.client.start(workflow, input, mock=mock).result()


def values(report: Report, rounds: int) -> None:
    texts = {"1 KB": "x" * 10**3, "1 MB": "x" * 10**6, "10 MB": "x" * 10**7}
    records = [{"id": number, "name": f'Zoë "{number}"', "sizes": [1.5, 2]} for number in range(150_000)]
    with running_fleet() as fleet:
        fleet.deploy(chain(10, PASS_ON))
        for _ in range(rounds):
            for label, held in (*texts.items(), ("150,000 records (7 MB)", records)):
                value = {"x": held}
                for kind, mock in (("mocked steps", True), ("containers", False)):
                    await_idle_machine()
                    seconds = timed(partial(_result, fleet, "flow", value, mock=mock), value)
                    report.add(Row(f"{label} through ten {kind}", "ms"), 1000 * seconds)


def collections(report: Report, rounds: int) -> None:
    with running_fleet() as fleet:
        fleet.deploy(ADD_ONE + FAN_OUT)
        fleet.deploy(chain(3), "small")
        redis, worker, costs = fleet.redis.client, psutil.Process(fleet.workers[0].pid), []
        redis.config_set("slowlog-log-slower-than", 2000)
        redis.config_set("slowlog-max-len", 100_000)
        for count in (10_000, 100_000):
            memory, files, before = worker.memory_info().rss, worker.num_fds(), redis.info()
            small = Thread(target=_small_runs, args=(report, fleet, count // 10_000))
            small.start()
            items = list(range(count))
            costs.append(timed(partial(_result, fleet, "flow", {"all": items}), [{"x": n} for n in items]) / count)
            report.add(Row(f"A collection of {count:,} mocked calls", "ms an item"), 1000 * costs[-1])
            small.join()
        after = redis.info()

        def per_step(*names: str) -> float:
            return sum(after[name] - before[name] for name in names) / count

        report.add(Row("Cost of an item at 100,000, over that at 10,000", "times", "1.3"), costs[1] / costs[0])
        longest = max((entry["duration"] for entry in redis.slowlog_get(100_000)), default=2000)
        report.add(Row("Longest Redis command or script meanwhile", "ms", "50"), longest / 1000)
        report.add(
            Row("A worker's growth over those 100,000 steps", "MB", "flat"), (worker.memory_info().rss - memory) / 1e6
        )
        report.add(Row("Its growth in open files", "files", "flat"), worker.num_fds() - files)
        report.add(Row("Redis CPU for a step", "ms"), 1000 * per_step("used_cpu_sys", "used_cpu_user"))
        report.add(Row("Redis memory for a step", "KB"), per_step("used_memory") / 1000)
        run = fleet.operations.runs("flow").runs[0].id
        seconds = timed(lambda: fleet.operations.tree(run)[0].progress.done, count)
        report.add(Row("The step tree that `watch` and the dashboard read, of that run", "ms"), 1000 * seconds)


def _small_runs(report: Report, fleet: Any, count: int) -> None:
    for _ in range(count):
        time.sleep(3)
        seconds = timed(partial(_result, fleet, "small", {"x": 1}), {"x": 1})
        report.add(Row("A run of 3 steps in the middle of a collection", "ms", "1,000"), 1000 * seconds)


def projects(report: Report, rounds: int) -> None:
    tools = "".join(f'  - {{id: t{n}, execute: "def run(input): return {n}"}}\n' for n in range(500))
    wide = f"tools:\n{tools}tasks:\n" + "".join(f"  - {{tool: t{n}}}\n" for n in range(500))
    with running_fleet() as fleet:
        (path := fleet.folder / "wide.yaml").write_text(wide)
        for _ in range(rounds):
            seconds = timed(lambda: fleet.command("deploy", path).returncode, 0)
            report.add(Row("`toolfleet deploy` of 500 tools", "s"), seconds)
        fleet.deploy(chain(10_000))
        seconds = timed(partial(_result, fleet, "flow", {"x": 1}), {"x": 1})
        report.add(Row("10,000 mocked steps in a row", "ms a step"), seconds / 10)


def environments(report: Report, rounds: int) -> None:
    """A memory limit is fixed when a container starts, so each of these needs a container of its own kind."""
    tools = "".join(f'  - {{id: t{n}, memory: {200 + n}m, execute: "def run(input): return {n}"}}\n' for n in range(50))
    tasks = ", ".join(f"{{id: t{n}, tool: t{n}}}" for n in range(50))
    with running_fleet() as fleet:
        fleet.deploy(f"tools:\n{tools}tasks: [{{type: parallel, tasks: [{tasks}]}}]")
        for _ in range(rounds):
            seconds = timed(partial(_result, fleet, "flow", {}, mock=False), {f"t{n}": n for n in range(50)})
            report.add(Row("50 tool environments at once", "calls/s"), 50 / seconds)
