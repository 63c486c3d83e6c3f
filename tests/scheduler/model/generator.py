"""Random nested workflows."""

from itertools import count
from zlib import crc32

from msgspec.structs import replace

from toolfleet_language.definitions import tasks as t
from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.definitions.common import Retry
from toolfleet_language.definitions.tools import Code, Concurrency, Tool
from toolfleet_language.values import to_json

CODE = Code("python", "tool.py", {})
TOOLS = {"work": Tool("work", CODE), "scarce": Tool("scarce", CODE, concurrency=Concurrency(1))}


def work(input):
    """What every tool returns; None where it fails."""
    number = crc32(to_json(input).encode())
    return None if number % 9 == 0 else number % 100


def bundle_for(random):
    child = Generator(random, may_start_child=False).workflow("child", depth=1)
    main = Generator(random, may_start_child=True).workflow("main", depth=3)
    return Bundle("model", {"main": main, "child": child})


class Generator:
    def __init__(self, random, may_start_child):
        self.random, self.ids, self.may_start_child = random, count(), may_start_child

    def workflow(self, name, depth):
        tasks, names = self.sequence(depth, ["input.n"])
        return Workflow(name, tasks, tools=TOOLS, outputs=self.value(names, 3) if self.chance(0.5) else None)

    def chance(self, probability):
        return self.random.random() < probability

    def value(self, names, most=2):
        return [f"{{{{ {self.random.choice(names)} | default('none') }}}}" for _ in range(most)]

    def condition(self, names):
        return f"({self.random.choice(names)} | default(0) | string | length) % 3 != 0"

    def sequence(self, depth, names):
        tasks, names = [], list(names)
        for _ in range(self.random.randint(1, 3)):
            task, exposed = self.task(depth, names)
            tasks.append(task)
            names += exposed
        for position, task in enumerate(tasks):
            later = [each.id for each in tasks[position + 1 :]]
            if later and self.chance(0.15):
                tasks[position] = replace(task, next=self.random.choice(later))
            elif later and self.chance(0.25):
                tasks[position] = replace(task, on_error=self.random.choice(later), continue_on_error=False)
            elif self.chance(0.1):
                tasks[position] = replace(task, final=True)
        return tuple(tasks), names

    def task(self, depth, names):
        """A task, and the names that later tasks may read because of it."""
        leaves = [self.tool] * 5 + [self.aggregate, self.fail, self.wait] + [self.child] * self.may_start_child
        holders = [self.composite, self.parallel, self.collection, self.router, self.loop] * 3 * (depth > 0)
        task, inner = self.random.choice(leaves + holders)(f"t{next(self.ids)}", depth - 1, names)
        if self.chance(0.15):
            task = replace(task, when=self.condition(names))
        if self.chance(0.3):
            task = replace(task, continue_on_error=True)
        if getattr(task, "strategy", "") == "race":  # Who wins depends on the order.
            task = replace(task, outputs="won")
        elif task.outputs is None and self.chance(0.1):
            task = replace(task, outputs={"was": "{{ output }}"})
        if task.children and self.chance(0.1):
            task = replace(task, retry=Retry(attempts=2))
        return task, [f"tasks.{task.id}.output", f"tasks.{task.id}.status", *inner]

    def tool(self, id, depth, names):
        return t.ToolTask(
            id=id, tool=self.random.choice(["work", "work", "scarce"]), with_=[id, *self.value(names)]
        ), []

    def aggregate(self, id, depth, names):
        return t.AggregateTask(id=id, outputs=self.value(names)), []

    def fail(self, id, depth, names):
        return t.FailTask(id=id, message="no", when=f"not ({self.condition(names)})"), []

    def wait(self, id, depth, names):
        return t.WaitTask(id=id, duration=60.0), []

    def child(self, id, depth, names):
        return t.WorkflowTask(id=id, workflow="child", with_={"n": self.value(names, 1)}), []

    def composite(self, id, depth, names):
        tasks, inner = self.sequence(depth, names)
        return t.CompositeTask(id=id, tasks=tasks), inner[len(names) :]

    def strategy(self):
        return self.random.choice(["wait_all", "wait_all", "best_effort", "best_effort", "fail_fast", "race"])

    def parallel(self, id, depth, names):
        tasks, exposed, strategy = [], {}, self.strategy()
        for _ in range(self.random.randint(1, 4)):
            needs = tuple(each.id for each in tasks if self.chance(0.3))
            task, exposed[task.id] = self.task(depth, names + [name for need in needs for name in exposed[need]])
            tasks.append(replace(task, depends_on=needs))
        task = t.ParallelTask(
            id=id, tasks=tuple(tasks), strategy=strategy, max_workers=self.random.choice([None, 1, 2])
        )
        return task, [] if strategy in ("fail_fast", "race") else [name for each in exposed.values() for name in each]

    def collection(self, id, depth, names):
        body, _ = self.task(depth, [*names, "item", "item", "index"])
        return t.CollectionTask(
            id=id,
            items=list(range(self.random.randint(0, 5))),
            task=body,
            filter="item != 1" if self.chance(0.2) else None,
            batch=2 if self.chance(0.2) else None,
            max_workers=self.random.choice([1, 2, 32]),
            strategy=self.strategy(),
        ), []

    def router(self, id, depth, names):
        (yes, yes_names), (no, no_names) = self.task(depth, names), self.task(depth, names)
        task = t.RouterTask(id=id, condition=self.condition(names), routes={"true": yes, "default": no})
        return task, yes_names + no_names

    def loop(self, id, depth, names):
        body, inner = self.task(depth, [*names, "index"])
        until, interval = (
            self.random.choice(["index >= 0", "index >= 1", "index >= 1", "false"]),
            self.random.choice([0.0, 5.0]),
        )
        # A retried loop that ran out gets more visits, so its last visit is not the interpreter's.
        return t.LoopTask(id=id, task=body, until=until, interval=interval, max_iterations=2), inner * (
            until != "false"
        )
