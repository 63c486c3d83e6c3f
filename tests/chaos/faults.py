"""The faults. Each returns only once it has really struck."""

import time
from collections import Counter

from tests.chaos.cluster import SLOTS
from toolfleet_scheduler import cells
from toolfleet_scheduler.records import Claim, Ref

_QUEUES = ("celery", "celery.sandbox")
_CLAIM, _COMMIT, _PLACEMENT = b"\xa5token", b"\xa8expected", b"tf:containers"
_OTHERS_PER_HOST_LOSS = 25
_MIX = (
    *("kill_worker", "freeze_worker", "kill_scheduler", "freeze_scheduler", "kill_redis"),
    *("drop_replies", "delete_messages", "double_messages", "kill_worker", "freeze_worker"),
)


def plan(count, random):
    """Every kind comes once before any comes often."""
    kinds = ["lose_host"] * max(1, count // _OTHERS_PER_HOST_LOSS)
    kinds += [_MIX[number % len(_MIX)] for number in range(count - len(kinds))]
    random.shuffle(kinds)
    return kinds


class Faults:
    def __init__(self, world, random):
        self._world, self._random = world, random
        self._cluster, self._redis = world.cluster, world.fleet.redis
        self._kind = ""
        self.struck, self.while_running = Counter(), Counter()
        self.lost_with_a_host = set()
        """The steps whose containers were on a host when it was lost."""

    def inject(self, kind):
        roles = (self._cluster.workers, self._cluster.schedulers)
        self._world.wait(lambda: all(any(seat.is_up for seat in seats) for seats in roles))
        self._kind = kind
        getattr(self, kind)()

    def kill_worker(self):
        self._cluster.kill(self._aim())

    def freeze_worker(self):
        self._cluster.freeze(self._aim(), self._about_a_lease())

    def kill_scheduler(self):
        self._note()
        self._cluster.kill(self._any(self._cluster.schedulers))

    def freeze_scheduler(self):
        self._note()
        self._cluster.freeze(self._any(self._cluster.schedulers), self._about_a_lease())

    def kill_redis(self):
        self._aim()
        self._redis.kill()
        time.sleep(self._about_a_lease() / 2)
        self._redis.start()

    def drop_replies(self):
        dropped = [self._world.proxy.before_reply(marker, drops=True) for marker in (_CLAIM, _COMMIT, _PLACEMENT)]
        self._world.workload.add_order()
        self._world.wait(lambda: all(each.is_set() for each in dropped))
        self._note()

    def delete_messages(self):
        self._with_backlog(self._redis.client.delete)

    def double_messages(self):
        def double(queue):
            messages = self._redis.client.lrange(queue, 0, -1)
            return messages and self._redis.client.rpush(queue, *messages)

        self._with_backlog(double)

    def lose_host(self):
        """Its workers and containers die together, in the middle of a call. It comes back with or without its disk."""
        engine, recorder = self._cluster.engines[-1], self._world.recorder
        seats = [seat for seat in self._cluster.workers if seat.engine is engine]
        self._busy_worker(seats)
        gate = (recorder.after_effect, recorder.after_start)[self.struck[self._kind] % 2]
        gate.clear()
        self._note()
        for seat in seats:
            self._cluster.kill(seat)
        time.sleep(2 * recorder.pause)  # The tool goes on as far as that gate.
        containers, end = engine.containers(), self._random.choice((engine.kill, engine.remove))
        for container in containers:
            end(container)
        gate.set()
        self.lost_with_a_host |= {ref for name, ref in self._placements().items() if name in containers}

    def _note(self):
        """A tool that waits for the recorder's answer is certainly running."""
        self.struck[self._kind] += 1
        self.while_running[self._kind] += bool(self._world.recorder.running)

    def _aim(self):
        """Two faults in three wait for a worker whose tool runs. The third comes at once, amid claims and commits."""
        workers = self._cluster.workers
        victim = self._any(workers) if self.struck[self._kind] % 3 == 2 else self._busy_worker(workers)
        self._note()
        return victim

    def _about_a_lease(self):
        return self._random.uniform(0.5, 2) * self._world.options.lease

    def _any(self, seats):
        return self._random.choice([seat for seat in seats if seat.is_up])

    def _placements(self):
        return self._redis.client.hgetall("tf:containers")

    def _busy_worker(self, seats):
        """One of these whose tool is running now."""
        world, next_order = self._world, time.monotonic() + 1

        def find():
            nonlocal next_order
            draft, up = world.fleet.store.view(), {seat.worker_id: seat for seat in seats if seat.is_up}
            for ref in map(Ref.parse, self._placements().values()):
                claim = draft.load(cells.claim(ref), Claim)
                if claim and claim.worker in up and world.workload.order_of(ref.run) in world.recorder.running:
                    return up[claim.worker]
            if up and time.monotonic() > next_order:
                world.workload.add_order()
                next_order = time.monotonic() + 2
            return None

        return world.wait(find)

    def _with_backlog(self, strike):
        """Only messages for which no worker has a slot can be reached."""
        while not sum(bool(strike(queue)) for queue in _QUEUES):
            self._world.workload.add("chain", len(self._cluster.workers) * SLOTS + 2)
        self._note()
