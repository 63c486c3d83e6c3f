"""A fleet of imagined workers around the real planner, acting in a random order.

It keeps cells in a dict so that thousands of cases run in seconds. The store's own tests run on Redis.
"""

from collections import Counter, defaultdict
from functools import partial

from tests.scheduler.model.generator import work
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.values import from_json, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner import claims, runs
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import Draft, Rules
from toolfleet_scheduler.planner.engine import conclude, plan
from toolfleet_scheduler.records import Claim, Failure, Outcome


class Snapshot:
    def __init__(self, world):
        self.world, self.seen = world, {}

    def read(self, wanted):
        if any(cell not in self.seen for cell in wanted):
            self.world.maybe_commit()  # Others commit between one decision's reads.
        return [self.seen.setdefault(cell, self.world.cells.get(cell)) for cell in wanted]

    def inbox(self, ref):
        return self.world.inboxes[ref][:2]

    def open_steps(self, under):
        prefix = f"{under.path}/" if under.path else ""
        return sorted(ref for ref in self.world.open if ref.run == under.run and ref.path.startswith(prefix))

    def bundle(self, digest):
        return self.world.pinned

    def is_stale(self):
        return any(self.world.cells.get(cell) != text for cell, text in self.seen.items())


class World:
    def __init__(self, random, pinned):
        self.random, self.pinned, self.now = random, pinned, 1000.0
        self.rules = Rules(batch=random.choice([1, 2, 128]))
        self.cells, self.timers, self.continuations, self.open = {}, {}, {}, set()
        self.inboxes, self.gates = defaultdict(list), defaultdict(list)
        self.busy, self.successes = Counter(), Counter()
        self.ready, self.planned = [], []

    def run(self, input):
        self.decide(lambda draft: runs.start(draft, self.pinned, "main", input, "run", Mode()))
        while self.ready or self.planned or self.continuations or self.timers:
            choices = [self.deliver] * bool(self.ready) + [self.commit] * 2 * bool(self.planned)
            choices += [self.go_on] * bool(self.continuations)
            if self.timers and (not choices or self.random.random() < 0.1):
                self.fire()
            else:
                self.random.choice(choices)()
        return self.draft()

    def draft(self):
        return Draft(Snapshot(self), self.now, self.rules)

    def deliver(self):
        self.ready.pop(self.random.randrange(len(self.ready)))()

    def go_on(self):
        event = self.random.choice(list(self.continuations))
        self.decide(lambda draft: (draft.changes.continued.append(event), plan(draft, event)), again=False)

    def fire(self):
        event = min(self.timers, key=self.timers.get)
        self.now = max(self.now, self.timers[event])
        self.decide(lambda draft: (draft.changes.fired.append(event), plan(draft, event)), again=False)

    def claim(self, ref):
        if self.cells.pop(cells.ticket(ref), None) is None:
            return
        token = self.cells[cells.claim(ref)] = encode(Claim("worker", str(self.random.random()), self.now))
        output = work(from_json(self.cells[cells.input(ref)]))
        if output is None:
            outcome = Outcome("permanent", failure=Failure("tool", "no"))
        elif cells.attempt(ref, 1) not in self.cells and self.random.random() < 0.1:
            outcome = Outcome(self.random.choice(["retryable", "lost"]), failure=Failure("tool", "later"))
        else:
            outcome = Outcome("succeeded", to_json(output))
        report = partial(self.decide, lambda draft: claims.conclude(draft, ref, token, outcome))
        self.ready += [report] * self.random.choice([1, 1, 2])

    def decide(self, decision, again=True):
        draft, retry = self.draft(), partial(self.decide, decision) if again else None
        try:
            decision(draft)
            self.planned.append((conclude(draft), retry))
        except Exception:
            if not draft.snapshot.is_stale():
                raise
            self.ready += [retry] * again

    def maybe_commit(self):
        if self.planned and self.random.random() < 0.1:
            self.commit()

    def commit(self):
        changes, retry = self.planned.pop(self.random.randrange(len(self.planned)))
        if self.holds(changes):
            self.write(changes)
            self.signal(changes)
        elif retry:
            self.ready.append(retry)

    def holds(self, changes):
        return (
            all(self.cells.get(cell) == text for cell, text in changes.expected.items())
            and all(self.timers.get(event, float("inf")) <= self.now for event in changes.fired)
            and all(event in self.continuations for event in changes.continued)
            and all(self.inboxes[ref][:1] == head[:1] for ref, head in changes.drained)
        )

    def write(self, changes):
        for cell, text in changes.cells.items():
            if cell.field.startswith("attempt:") and '"succeeded"' in text:
                self.successes[cell.table, cell.field.partition("#")[0]] += 1
            self.cells[cell] = text
            if text is None:
                del self.cells[cell]
        self.open = {ref for ref in self.open | set(changes.opened) if changes.opened.get(ref, True)}
        self.busy.update(changes.busy)
        timers = self.timers | dict.fromkeys(changes.fired) | changes.timers
        self.timers = {event: due for event, due in timers.items() if due is not None and event.run != FLEET}

    def signal(self, changes):
        for event in changes.continued:
            del self.continuations[event]
        for ref in changes.notices:
            self.inboxes[ref.parent].append(ref.segment)
        for ref, head in changes.drained:
            del self.inboxes[ref][: len(head)]
        unheard = [ref.parent for ref in changes.notices] + [ref for ref, _ in changes.drained if self.inboxes[ref]]
        self.continuations |= dict.fromkeys([*changes.continuations, *(Event(*ref, "drain") for ref in unheard)])
        for action, gate, permit in changes.gates:
            queue = self.gates[gate.name]
            first = queue[:1]
            if action == "acquire":
                queue.append(permit)
            else:
                queue.remove(permit)
                self.continuations.pop(permit, None)
            if queue and queue[:1] != first:
                self.continuations[queue[0]] = None
        for ref in changes.messages:
            self.ready += [partial(self.claim, ref)] * self.random.choice([1, 1, 2])
