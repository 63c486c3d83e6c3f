"""Looking at, and steering, runs of 10,000 steps among 100,000 others: by command, and in the dashboard."""

import shutil
from functools import partial
from typing import Any

from benchmarks.measure import ADD_ONE, FAN_OUT, await_idle_machine, running_fleet, timed
from benchmarks.report import Report, Row
from tests.support.api import Api
from tests.support.sandboxes import until

_ITEMS = {"all": list(range(10_000))}
_THEN_FAIL = f"{ADD_ONE}{FAN_OUT}      - {{id: last, type: fail, message: no}}\n"
_ALL_WAIT = (
    'tasks: [{type: collection, items: "{{ input.all }}", max_workers: 10000, task: {type: wait, duration: 7d}}]'
)


def run(report: Report, rounds: int) -> None:
    with running_fleet() as fleet:
        fleet.deploy("tasks: [{type: wait, duration: 7d}]", "other")
        fleet.deploy(_THEN_FAIL, "failing")
        fleet.deploy(_ALL_WAIT, "waiting")
        fleet.client.start_many("other", [{}] * 100_000)
        failed = fleet.client.start("failing", _ITEMS, mock=True)
        failed.wait()
        for _ in range(rounds):
            waiting = fleet.client.start("waiting", _ITEMS)
            until(lambda run=waiting: run.status() == "waiting")
            for verb, *arguments in (("runs",), ("show", failed.id), ("logs", failed.id), ("why", waiting.id)):
                _command(report, fleet, f"`toolfleet {verb}`", None, verb, *arguments)
            _command(report, fleet, "`toolfleet cancel`, to the end", waiting.id, "cancel", waiting.id)
            _command(report, fleet, "`toolfleet retry`, to the end", failed.id, "retry", failed.id)
        for fork in (f"fork-{number}" for number in range(rounds)):
            _command(
                report, fleet, "`toolfleet fork`, to the end", fork, "fork", failed.id, "--from", "last", "--id", fork
            )
        _dashboard(report, Api(fleet), failed.id, rounds)


def _command(report: Report, fleet: Any, name: str, awaited: str | None, *arguments: str) -> None:
    def work() -> int:
        status: int = fleet.command(*arguments).returncode
        if awaited:
            fleet.ended(awaited)
        return status

    await_idle_machine()
    report.add(Row(name, "s"), timed(work, 0))


def _dashboard(report: Report, api: Api, run: str, rounds: int) -> None:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise SystemExit("The dashboard's rows need chromium on PATH.")
    pages = {"list of runs": ("runs", "tbody tr a"), "page of that run": (f"runs/{run}", ".track .bar")}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{api.url}/#token={api.token}")
        page.get_by_role("banner").wait_for()

        def load(address: str, drawn: str) -> bool:
            page.goto(f"{api.url}/#/{address}")
            return bool(page.wait_for_function("drawn => !!document.querySelector(drawn)", arg=drawn).json_value())

        for _ in range(rounds):
            for name, place in pages.items():
                page.goto("about:blank")
                await_idle_machine()
                report.add(Row(f"Loading the dashboard's {name}", "s"), timed(partial(load, *place), True))
