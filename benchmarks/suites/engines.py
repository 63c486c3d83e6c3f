"""The engine against its peers. Tools are mocked, so a step is a Celery task, templates, schema checks and a record."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import ADD_ONE, FAN_OUT, await_idle_machine, chain, running_fleet, scratch, timed
from benchmarks.peers import celery_canvas
from benchmarks.report import OURS, Report, Row

MANY = Row("300 runs of 3 steps", "steps/s", "2x the best peer")
WIDE = Row("Fan-out of 1,000", "steps/s", "3x")
LONG = Row("100 steps in a row", "ms a step", "2x Celery")


class Ours:
    """Like its peers, it gives back the numbers that it was started with."""

    def __init__(
        self, fleet: Any, lengths: tuple[int, ...], *, mock: bool, tools: str = ADD_ONE, name: str = ""
    ) -> None:
        self._client, self._mock, self._name = fleet.client, mock, name
        fleet.deploy(tools + FAN_OUT, f"fan{name}")
        fleet.deploy(tools + FAN_OUT.replace("collection,", "collection, max_workers: 1000,"), f"wide{name}")
        for length in lengths:
            fleet.deploy(chain(length, tools), f"chain{length}{name}")

    def chains(self, runs: int, length: int) -> list[int]:
        inputs = [{"x": n} for n in range(runs)]
        started = self._client.start_many(f"chain{length}{self._name}", inputs, mock=self._mock)
        return [run.result()["x"] - length * (not self._mock) for run in started]

    def fan_out(self, width: int, workflow: str = "fan") -> list[int]:
        run = self._client.start(f"{workflow}{self._name}", {"all": list(range(width))}, mock=self._mock)
        return [each["x"] - (not self._mock) for each in run.result()]


@contextmanager
def ours(folder: Path) -> Iterator[Ours]:
    with running_fleet() as fleet:
        yield Ours(fleet, (3, 100), mock=True)


def run(report: Report, rounds: int) -> None:
    from benchmarks.peers import dbos_postgres, temporal_dev

    systems = {
        OURS: ours,
        "Celery canvas, prefork": celery_canvas.prefork,
        "Celery canvas, two solo workers": celery_canvas.solo,
        "The same, keeping no step's result": partial(celery_canvas.solo, records_steps=False),
        "DBOS (steps in process)": dbos_postgres.system,
        "Temporal dev server": temporal_dev.system,
    }
    for _ in range(rounds):
        for name, start in systems.items():
            with scratch() as folder, start(folder) as system:
                system.chains(20, 3), system.fan_out(20)
                await_idle_machine()
                report.add(MANY, 900 / timed(partial(system.chains, 300, 3), list(range(300))), name)
                report.add(WIDE, 1000 / timed(partial(system.fan_out, 1000), list(range(1000))), name)
                if name == OURS:  # A chord queues all of its tasks at once, and a collection by default only 32.
                    seconds = timed(partial(system.fan_out, 1000, "wide"), list(range(1000)))
                    report.add(WIDE, 1000 / seconds, f"{OURS}, max_workers: 1000")
                report.add(LONG, 10 * timed(partial(system.chains, 1, 100), [0]), name)
