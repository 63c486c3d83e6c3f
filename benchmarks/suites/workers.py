"""What workers cost when idle, and what more of them give."""

import time
from functools import partial

import psutil

from benchmarks.measure import ADD_ONE, await_idle_machine, running_fleet, timed
from benchmarks.report import Report, Row
from benchmarks.suites.engines import Ours

SLEEPY = ADD_ONE.replace("return {", "return __import__('time').sleep(2) or {")
_IDLE_SECONDS = 20


def run(report: Report, rounds: int) -> None:
    rates = []
    for count in (1, 4):
        with running_fleet("docker", count, "--concurrency", "2") as fleet:
            system, calls = Ours(fleet, (), mock=False, tools=SLEEPY), 16 * count
            system.fan_out(4 * count)
            rates.append(calls / timed(partial(system.fan_out, calls), list(range(calls))))
    report.add(Row("4 workers over 1, with tools that wait 2 s", "times", "3.6"), rates[1] / rates[0])
    with running_fleet() as fleet:
        Ours(fleet, (), mock=False).fan_out(20)
        time.sleep(2)
        await_idle_machine()
        processes = [psutil.Process(each.pid) for each in (*fleet.processes, fleet.redis.process)]
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(_IDLE_SECONDS)
        used = sum(sum(process.cpu_times()[:2]) for process in processes) - before
        report.add(Row("An idle fleet: Redis, scheduler, two workers", "% of a core", "2"), 100 * used / _IDLE_SECONDS)
        report.add(Row("An idle worker", "MB", "150"), psutil.Process(fleet.workers[0].pid).memory_info().rss / 1e6)
