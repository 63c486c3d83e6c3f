"""The worker process: Celery's consumer, and the duties that keep it a member of the fleet."""

import gc
import logging
import os
import secrets
import socket
import time
import warnings
from collections.abc import Callable
from functools import partial
from threading import Event, Thread, Timer
from typing import Any

from celery import Celery, Task, signals
from celery.exceptions import SecurityWarning

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_scheduler import cells
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.queues import engine_queue, sandbox_queue
from toolfleet_scheduler.records import Ref
from toolfleet_scheduler.store import members
from toolfleet_scheduler.store.store import Store
from toolfleet_tools.sandbox.contract import SandboxOptions
from toolfleet_worker.app import DiscreetRequest, StepFailedError, make_app
from toolfleet_worker.claimer import Claimer
from toolfleet_worker.consumer import FleetConsumer
from toolfleet_worker.job import through_outages
from toolfleet_worker.options import WorkerOptions
from toolfleet_worker.performer import Performer
from toolfleet_worker.sandbox_keeper import SandboxKeeper
from toolfleet_worker.slots import Slots

log = logging.getLogger("toolfleet.worker")

_HEALTH_SECONDS = 2.0
_KILL_WAIT_SECONDS = 5.0


class Worker:
    def __init__(self, store: Store, options: WorkerOptions) -> None:
        self._store = store
        self._options = options
        self.id = f"worker-{secrets.token_hex(4)}"
        sandbox = SandboxOptions(
            name=options.sandbox,
            local=not store.rules.fleet,
            cache_dir=options.cache_dir,
            installation=store.installation,
            worker=self.id,
            runtime=options.runtime,
            pool_size=options.pool_size,
            limits=store.rules.limits,
        )
        self.sandboxes = SandboxKeeper(store, sandbox)
        self._claimer = Claimer(store, self.id, options.lease_seconds, self._queues)
        self._performer = Performer(store, self._claimer, options, self.sandboxes)
        self._started_at = store.connection.now()
        self._leaving = False
        self._stopped = Event()

    def run(self, on_ready: Callable[[], None] = lambda: None) -> None:
        """Serve until SIGTERM or SIGINT. Celery wants this on the main thread."""
        options = self._options
        if options.lane is None:
            self.sandboxes.get()
        self._beat()
        for duty, seconds in (
            (self._beat, options.lease_seconds / 4),
            (self._obey, 0.0),
            (self._obey_lost_orders, options.lease_seconds),
            (self._follow_health, _HEALTH_SECONDS),
            (self.sandboxes.reap, options.lease_seconds),
        ):
            Thread(target=self._repeat, args=(duty, seconds), name=duty.__name__, daemon=True).start()
        signals.worker_ready.connect(lambda **_: on_ready(), weak=False)
        gc.freeze()  # What has been imported stays, so the collector need not go through it again.
        signals.worker_shutting_down.connect(self._begin_leaving, weak=False)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # Logging is set up already.
        # Celery warns against root because of pickle, which this app does not accept.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        try:
            self._app().Worker(
                hostname=f"{self.id}@{socket.gethostname()}",
                pool_cls=Slots,
                consumer_cls=partial(FleetConsumer, wanted=self._queues, claimer=self._claimer),
                concurrency=options.concurrency,
                queues=self._queues(),
                without_mingle=True,
                without_gossip=True,
                without_heartbeat=options.lane is not None,
                quiet=True,
            ).start()
        finally:
            self._leave()
        if not self._leaving:  # Celery logs what ends it and returns, and a service manager must see a failure.
            raise UnavailableError("The worker stopped by itself. Its log says why.")

    def _app(self) -> Celery:
        app, operations = make_app(self._store.connection.url), Operations(self._store)
        app.conf.worker_enable_remote_control = self._options.lane is None

        def perform(task: "Task[Any, Any]", run: str, path: str) -> None:
            queue = (task.request.delivery_info or {}).get("routing_key") or ""
            if failure := self._performer.perform(Ref(run, path), queue):
                log.info("An attempt failed (%s).", failure.kind, extra={"run": run, "step": path})
                raise StepFailedError(failure.kind)

        def start(task: "Task[Any, Any]", workflow: str, input: Json = None, id: str | None = None) -> None:
            """For producers that have only Celery. A message that comes twice starts one run."""
            begin = partial(operations.start, workflow, [input], [id or str(task.request.id)])
            try:
                through_outages(begin, self._claimer.give_up)
            except InvalidError as error:
                log.error('A run of "%s" was refused: %s', workflow, error, extra={"run": id})
                raise StepFailedError("refused") from None

        for name in ("toolfleet.tool", "toolfleet.agent"):
            app.task(name=name, bind=True, throws=(StepFailedError,), shared=False)(perform)
        app.task(name="toolfleet.start", bind=True, throws=(StepFailedError,), Request=DiscreetRequest, shared=False)(
            start
        )
        return app

    def _queues(self) -> list[str]:
        """Those to take from now. A worker that cannot run containers leaves tool calls to the others."""
        if self._leaving:
            return []
        if self._options.lane is not None:
            return [self._options.lane]
        return [*self._options.queues, *(() if self.sandboxes.trouble else self._sandbox_queues())]

    def _sandbox_queues(self) -> list[str]:
        return [*map(sandbox_queue, self._options.queues), engine_queue(self.sandboxes.get().engine)]

    def _repeat(self, duty: Callable[[], None], seconds: float) -> None:
        pause = seconds
        while not self._stopped.wait(pause):
            try:
                duty()
                pause = seconds
            except UnavailableError:
                pause = 0.25
            except Exception:
                log.exception("%s failed.", duty.__name__)
                pause = max(seconds, 1.0)

    def _beat(self) -> None:
        held = self._claimer.flights.held()
        sandbox = self.sandboxes.opened
        member = members.Member(
            id=self.id,
            role="worker",
            host=socket.gethostname(),
            pid=os.getpid(),
            started_at=self._started_at,
            queues=tuple(self._queues()),
            slots=self._options.concurrency,
            busy=len(held),
            sandbox=sandbox.name if sandbox else "",
            trouble=self.sandboxes.trouble,
        )
        claims = [(lease.ref, lease.token) for lease, _ in held]
        lost = members.beat(self._store.connection, member, self._options.lease_seconds, claims)
        for lease, flight in held:
            if lease.token in lost:
                flight.detach()

    def _obey(self) -> None:
        nonce = members.next_kill(self._store.connection, self.id, _KILL_WAIT_SECONDS)
        if nonce and (flight := self._claimer.flights.find(nonce)):
            # Killing may wait for the engine, and other orders must not wait for that.
            Thread(target=flight.kill, daemon=True).start()

    def _obey_lost_orders(self) -> None:
        """An order to stop is lost with the reply that carries it, but its step says so too."""
        draft, held = self._store.view(), self._claimer.flights.held()
        draft.peek_all(cells.step(lease.ref) for lease, _ in held)
        for lease, flight in held:
            if (node := Node(draft, lease.ref)).exists and node.step.stopping is not None:
                flight.kill()

    def _follow_health(self) -> None:
        trouble = self.sandboxes.trouble
        self.sandboxes.check_health()
        if self.sandboxes.trouble != trouble:
            self._beat()

    def _begin_leaving(self, **_: Any) -> None:
        if not self._leaving:
            self._leaving = True
            timer = Timer(self._options.shutdown_seconds, self._hand_over)
            timer.daemon = True
            timer.start()

    def _hand_over(self) -> None:
        deadline = time.monotonic() + self._options.lease_seconds
        while True:
            for flight in self._claimer.flights.all():
                flight.detach()
            if time.monotonic() >= deadline:
                self._claimer.give_up.set()
            if self._stopped.wait(0.2):
                return

    def _leave(self) -> None:
        self._stopped.set()
        self._performer.close()
        self.sandboxes.close()
        try:
            members.leave(self._store.connection, self.id)
        except UnavailableError as error:
            log.warning("%s", error)
