"""One chaos run: set everything up, start runs and inject faults in turn, wait for the end, and check."""

import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from random import Random

from tests.chaos import audit
from tests.chaos.cluster import Cluster
from tests.chaos.engines import Engine, NoEngineError, own_engine
from tests.chaos.faults import Faults, plan
from tests.chaos.workload import Workload, clerk
from tests.support.fleet import Fleet
from tests.support.model_server import ModelServer
from tests.support.recorder import Recorder
from tests.support.redis_proxy import RedisProxy

_TOOL_PAUSE = 0.3
_MOST_UNFINISHED = 120
"""Faults wait for a fleet that falls behind, so that they meet runs at every stage and not one long queue."""


@dataclass(frozen=True)
class Options:
    seed: int = 1
    runs: int = 2000
    orders: int = 200
    faults: int = 110
    lease: float = 3.0
    pause: float = 1.0
    patience: float = 90.0


@dataclass(frozen=True)
class Report:
    seconds: float
    one_engine_because: str
    runs: Counter
    calls: int
    faults: Counter
    while_running: Counter
    adopted: int
    held: list
    problems: dict


class StuckError(Exception):
    pass


class World:
    def __init__(self, stack, folder, options):
        self.options, self.one_engine_because = options, ""
        self.fleet = fleet = stack.enter_context(Fleet(folder, "docker", options.lease, TOOLFLEET_SHUTDOWN_SECONDS=0))
        self.recorder = stack.enter_context(closing(Recorder(_TOOL_PAUSE)))
        self.proxy = stack.enter_context(closing(RedisProxy(fleet.redis.port)))
        fleet.env["TOOLFLEET_REDIS_URL"] = self.proxy.url
        engines = [stack.enter_context(closing(Engine(fleet.installation)))]
        try:
            engines.append(stack.enter_context(own_engine(fleet.installation)))
        except NoEngineError as error:
            self.one_engine_because = str(error)
        self.cluster = stack.enter_context(closing(Cluster(fleet, engines)))
        self.workload = Workload(fleet, self.recorder, stack.enter_context(ModelServer(clerk)), Random(options.seed))
        self.faults = Faults(self, Random(options.seed))

    def wait(self, condition):
        """Keeps the processes up and settles doubts meanwhile. Gives up once no run has ended for a long while."""
        ended, deadline = None, 0.0
        while True:
            self.cluster.tend()
            self.workload.settle_doubts()
            if value := condition():
                return value
            if ended != (ended := self.fleet.operations.counts()["succeeded"]):
                deadline = time.monotonic() + self.options.patience
            if time.monotonic() > deadline:
                raise StuckError(f"no run ended for {self.options.patience:g} s")
            time.sleep(0.05)

    def waits_out(self, condition):
        """For a caller that reports by itself what did not come about."""
        try:
            self.wait(condition)
        except StuckError:
            return

    def storm(self, on_fault):
        options, workload = self.options, self.workload
        self.wait(lambda: all(seat.is_up for seat in self.cluster.seats))
        for number, kind in enumerate(plan(options.faults, Random(options.seed)), 1):
            workload.grow_to(*(size * number // options.faults for size in (options.runs, options.orders)))
            self.faults.inject(kind)
            on_fault(number, kind)
            next_at = time.monotonic() + options.pause
            self.wait(lambda at=next_at: time.monotonic() > at and workload.unfinished() < _MOST_UNFINISHED)
        self.wait(lambda: not workload.unfinished())


def run_chaos(folder, options, on_fault=lambda number, kind: None):
    began = time.monotonic()
    with ExitStack() as stack:
        world, stuck = World(stack, folder, options), []
        try:
            world.storm(on_fault)
        except StuckError as error:
            stuck.append(str(error))
        adopted = audit.adopted_calls(world)
        problems = {"stuck": stuck} | {check.__name__: list(check(world)) for check in audit.CHECKS}
        return Report(
            seconds=time.monotonic() - began,
            one_engine_because=world.one_engine_because,
            runs=Counter(run.workflow for run in world.workload.runs),
            calls=len(world.recorder.effects),
            faults=world.faults.struck,
            while_running=world.faults.while_running,
            adopted=adopted,
            held=world.workload.held,
            problems=problems,
        )
