"""Random workflows with compensations and keys, under random commands, crashes and late planning."""

import os
from contextlib import suppress
from random import Random

import pytest
from msgspec.structs import replace

from tests.scheduler.model import generator
from tests.scheduler.rig import Rig
from toolfleet_language.definitions import tasks as t
from toolfleet_language.definitions.agents import Agent, AgentTool, Model
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Budget
from toolfleet_language.definitions.tools import RateLimit, Tool
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.conversation import Spend
from toolfleet_scheduler.planner.draft import ConflictError, Rules
from toolfleet_scheduler.records import ENDED, Ledger, Ref, TurnState
from toolfleet_scheduler.store import keys

SEEDS = range(*map(int, os.environ.get("FUZZ_SEEDS", "0:40").split(":")))
KEYED = {"idempotency_key": "{{ input | string | length % 3 }}"}
TOOLS = generator.TOOLS | {
    "held": Tool("held", generator.CODE, on_doubt="hold", **KEYED),
    "checked": Tool("checked", generator.CODE, on_doubt="reconcile", reconcile="check", **KEYED),
    "check": Tool("check", generator.CODE),
    "metered": Tool("metered", generator.CODE, rate_limit=RateLimit(1, 5.0)),
    "approved": Tool("approved", generator.CODE, approval="true"),
}
CALLED = sorted(TOOLS.keys() - {"check"})
MODEL = Model("openai-compatible", "m", api_url="http://127.0.0.1:1/v1", params={"max_tokens": 100})
AGENTS = {"a": Agent("a", models=(MODEL,), tools=(AgentTool("tool", "work"), AgentTool("tool", "held")))}


class Generator(generator.Generator):
    may_compensate = True

    def workflow(self, name, depth):
        budget = Budget(tokens=4000) if self.chance(0.5) else None
        return replace(super().workflow(name, depth), tools=TOOLS, agents=AGENTS, budget=budget)

    def tool(self, id, depth, names):
        if self.chance(0.15):
            return t.AgentTask(id=id, agent="a", prompt="Go."), []
        return replace(super().tool(id, depth, names)[0], tool=self.random.choice(CALLED)), []

    def task(self, depth, names):
        task, exposed = super().task(depth, names)
        if self.chance(0.15):
            task = replace(task, timeout=30.0)
        if self.may_compensate and self.chance(0.3):
            self.may_compensate = False
            task = replace(task, compensate=replace(super().task(1, ["input.n"])[0], continue_on_error=False))
            self.may_compensate = True
        return task, exposed


class Fuzzer:
    def __init__(self, rig, random):
        self.rig, self.random, self.operations = rig, random, rig.operations
        self.claimed, self.late, self.done, self.trace = [], [], set(), []
        self.follow = rig.store.follow
        rig.store.follow = self.follow_now_or_later
        self.is_wild = True
        child, main = Generator(random, False).workflow("child", 1), Generator(random, True).workflow("main", 2)
        self.tasks = [task.id for task in main.tasks]
        self.operations.deploy(Bundle("fuzz", {"main": main, "child": child}))
        self.tops = [rig.start({"n": 1}, "main", id=f"r{number}") for number in range(random.randint(1, 2))]

    def follow_now_or_later(self, continuations):
        """A committer may be slow or dead."""
        for event in continuations:
            if self.is_wild and self.random.random() < 0.4:
                self.late.append(event)
            else:
                self.follow([event])

    def take(self, items):
        return items.pop(self.random.randrange(len(items)))

    def plan_late(self):
        if self.late:
            self.trace.append(event := self.take(self.late))
            self.follow([event])

    def work(self):
        for attempt in self.rig.claim_all():
            self.claimed.append(attempt)
            if attempt.node.step.kind == "tool":
                assert attempt.node.identity not in self.done, f"{attempt.ref} has a result, and runs again."
                assert attempt.node.step.status == "queued" and attempt.node.step.queue
        if self.claimed:
            self.finish(self.take(self.claimed))

    def finish(self, attempt):
        bad = ["permanent", "raised", "interrupted", "postponed", "crash", "placed crash"]
        fate = self.random.choice(["succeeded"] * 8 + bad * self.is_wild)
        self.trace.append(f"{attempt.ref} {fate}")
        if "crash" in fate:
            is_adopted = self.rig.cell(cells.placement(attempt.ref))
            if fate == "placed crash" and attempt.node.step.kind == "tool" and not is_adopted:
                attempt.place()
            attempt.lease.hand_over()
        elif fate != "succeeded":
            attempt.fail(fate, retry_after=1.0)
        elif attempt.node.step.kind == "turn":
            calls = [("work", {}), ("held", {})] if self.random.random() < 0.4 else []
            turn = attempt.node.state_as(TurnState)
            attempt.reply("Done.", *calls, spend=Spend(turn.bound, turn.max_tokens))
        else:
            identity = attempt.node.identity
            if attempt.succeed({"done": self.random.random() < 0.5}):
                self.done.add(identity)

    def skip(self, seconds=None):
        self.trace.append(f"skip {(seconds := seconds or self.random.choice([1.3, 1.3, 1.3, 31, 400]))}")
        self.rig.skip(seconds)

    def command(self):
        run = self.random.choice(self.tops + self.all_runs())
        verb = self.random.choice(["cancel", "pause", "resume", "resume", "retry", "retry", "retry", "fork"])
        self.trace.append(f"{verb} {run}")
        with suppress(ConflictError):
            if verb != "fork":
                getattr(self.operations, verb)(run, "ops")
            elif run in self.tops and len(self.tops) < 4:
                self.tops.append(self.operations.fork(run, self.random.choice(self.tasks), "ops", f"r{len(self.tops)}"))

    def answer(self):
        for ask in self.operations.asks():
            how = self.random.choice(["output", "retry", "fail"])
            self.trace.append(f"answer {ask.run}/{ask.path} {ask.kind} {how}")
            with suppress(ConflictError):
                if ask.kind == "budget":
                    owner = Ref.parse(self.rig.store.view().step(Ref(ask.run, ask.path)).blocker.detail)
                    self.operations.top_up(owner.run, "ops", tokens=2000, step=str(owner))
                elif ask.kind == "approval":
                    self.operations.approve(ask.run, "ops", ask.path)
                else:
                    self.operations.resolve(ask.run, how, "ops", ask.path)

    def all_runs(self):
        return self.rig.redis.zrange(keys.runs(keys.ANY, keys.ANY), 0, -1)

    def live_runs(self):
        return [view for view in self.operations.views(self.all_runs()) if view.status not in ENDED]

    def storm(self):
        actions = [self.work] * 8 + [self.plan_late] * 6 + [self.command] * 3 + [self.skip, self.answer] * 2
        for _ in range(120):
            self.random.choice(actions)()

    def calm(self):
        """Do only what the runs ask for, which must be enough to end them."""
        self.is_wild = False
        for _ in range(150):
            if not (live := self.live_runs()):
                return
            for view in live:
                if view.status == "paused":
                    with suppress(ConflictError):
                        self.operations.resume(view.id, "ops")
            self.answer()
            self.work()
            while self.claimed:
                self.work()
            self.skip(61)
        raise AssertionError(f"Stuck: {[self.operations.why(view.id) for view in live]}")

    def check_ledgers(self):
        for run in self.all_runs():
            if text := self.rig.cell(cells.ledger(Ref(run))):
                ledger = decode(text, Ledger)
                assert ledger.holders == 0 and ledger.spent.tokens <= ledger.tokens


@pytest.mark.parametrize("seed", SEEDS)
def test_every_run_ends_and_no_result_is_computed_twice(redis_server, tmp_path, caplog, seed):
    redis_server.client.flushall()
    random = Random(seed)
    rig = Rig(redis_server, tmp_path, Rules(batch=random.choice([1, 1, 128])))
    fuzzer = Fuzzer(rig, random)
    try:
        fuzzer.storm()
        fuzzer.calm()
        fuzzer.check_ledgers()
        assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
        assert not any(rig.redis.zcard(keys.open_steps(run)) for run in fuzzer.all_runs())
        assert rig.stray_keys() == set()
    finally:
        print("\n".join(fuzzer.trace))
        rig.store.connection.close()
