"""The processes under test, each of which is started again when it dies, as a service manager would."""

import re
import signal
import time
from dataclasses import dataclass
from subprocess import Popen

from tests.chaos.engines import Engine

SLOTS = 4


@dataclass
class Seat:
    role: str
    engine: Engine | None = None
    process: Popen | None = None
    wakes_at: float | None = None
    was_ready: bool = False

    @property
    def is_up(self):
        return self.was_ready and self.wakes_at is None

    @property
    def worker_id(self):
        return re.search(r"(worker-\w+) is ready", self.process.log.read_text())[1]


class Cluster:
    """Three workers, of which the last is on the last engine, and two schedulers."""

    def __init__(self, fleet, engines):
        self._fleet = fleet
        self.engines = engines
        self.workers = [Seat("worker", engine) for engine in (engines[0], engines[0], engines[-1])]
        self.schedulers = [Seat("scheduler"), Seat("scheduler")]
        self.seats = [*self.workers, *self.schedulers]
        self.crashes = []
        """The logs of processes that ended by themselves."""

    def tend(self):
        for seat in self.seats:
            if seat.process is None or seat.process.poll() is not None:
                self._restart(seat)
            elif seat.wakes_at is not None and time.monotonic() >= seat.wakes_at:
                seat.process.send_signal(signal.SIGCONT)
                seat.wakes_at = None
            seat.was_ready = seat.was_ready or "is ready" in seat.process.log.read_text()

    def _restart(self, seat):
        # One that finds no Redis as it starts says so, and exits with 4.
        if seat.process is not None and (seat.was_ready or seat.process.returncode != 4):
            self.crashes.append(seat.process.log)
        env = {"TOOLFLEET_CONCURRENCY": SLOTS, **seat.engine.env} if seat.engine else {}
        seat.process, seat.wakes_at, seat.was_ready = self._fleet.spawn(seat.role, **env), None, False

    def kill(self, seat):
        seat.process.kill()
        seat.process.wait()
        seat.process, seat.was_ready = None, False

    def freeze(self, seat, seconds):
        seat.process.send_signal(signal.SIGSTOP)
        seat.wakes_at = time.monotonic() + seconds

    def retire_workers(self):
        """Gives their exit codes."""
        self.seats = self.schedulers
        for seat in self.workers:
            seat.process.terminate()
        return [seat.process.wait(120) for seat in self.workers]

    def close(self):
        for seat in self.seats:
            if seat.process is not None:
                self.kill(seat)
