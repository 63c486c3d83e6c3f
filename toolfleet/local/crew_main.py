"""The process behind `Crew`: `python -m toolfleet.local.crew_main REDIS_URL LANE`."""

import os
import signal
import sys
from contextlib import suppress
from threading import Event, Thread
from typing import Any

from celery import signals

from toolfleet import services
from toolfleet.local.crew import EVERY_RUN
from toolfleet.local.redis_server import keep_running
from toolfleet.logs import set_up_logging
from toolfleet.settings import read_settings
from toolfleet_language.errors import ToolfleetError
from toolfleet_scheduler.lanes import Lane, close_idle_queues
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.process import Scheduler
from toolfleet_scheduler.store.store import Store
from toolfleet_worker.service import Worker

_POLL_SECONDS = 0.05


def main(redis_url: str, lane_name: str) -> None:
    settings = read_settings()
    lane = None if lane_name == EVERY_RUN else lane_name
    set_up_logging(settings, quiet=lane is not None)
    signals.celeryd_init.connect(_poll_briefly)
    with keep_running(settings.state_dir):
        store, stop, ready = Store(redis_url, Rules(settings.limits, fleet=False)), Event(), Event()
        worker = Worker(store, services.worker_options(settings, local=True, lane=lane))
        scheduler = Scheduler(store, settings.lease_seconds, Lane(store, lane) if lane else None)
        scheduling = Thread(target=scheduler.run, args=(stop,), daemon=True)
        scheduling.start()
        Thread(target=_follow_command, args=(worker, ready), daemon=True).start()
        worker.run(ready.set)
        stop.set()
        scheduling.join()
        close_idle_queues(store)


def _poll_briefly(conf: Any, **_: object) -> None:
    """Celery stops only once its wait for a message has timed out, and the command waits for Celery."""
    conf.broker_transport_options["polling_interval"] = _POLL_SECONDS


def _follow_command(worker: Worker, ready: Event) -> None:
    while os.read(0, 1):
        with suppress(ToolfleetError):  # The command finds that out for itself, and tells the user.
            worker.sandboxes.get()
            Thread(target=worker.sandboxes.reap, daemon=True).start()
    ready.wait()
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except ToolfleetError as error:
        sys.exit(str(error))
    # All is closed, and the command is waiting: tearing the interpreter down would only take time.
    os._exit(0)
