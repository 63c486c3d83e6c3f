"""The fleet's long-running processes."""

import logging
import os
import signal
import socket
from collections.abc import Callable, Mapping
from functools import partial
from threading import Event

from toolfleet.local import projects
from toolfleet.logs import set_up_logging
from toolfleet.settings import VARIABLES, Settings, split_list
from toolfleet_language.environment import read_dotenv
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.process import Scheduler
from toolfleet_scheduler.store import durability, members
from toolfleet_scheduler.store.connection import address
from toolfleet_scheduler.store.store import Store
from toolfleet_worker.options import WorkerOptions

log = logging.getLogger("toolfleet")


def run_worker(settings: Settings) -> None:
    from toolfleet_worker.service import Worker

    store = _fleet_store(settings, "worker")
    if (faults := durability.faults(store.connection)) and not settings.accept_unsafe_redis:
        raise UnavailableError("\n".join([*faults, "To accept the risk, set TOOLFLEET_ACCEPT_UNSAFE_REDIS=true."]))
    options = worker_options(settings, local=False)
    worker = Worker(store, options)
    queues = ", ".join(options.queues)
    worker.run(lambda: log.info("%s is ready: %d slots, queues %s.", worker.id, options.concurrency, queues))


def run_scheduler(settings: Settings) -> None:
    store, stop = _fleet_store(settings, "scheduler"), Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    log.info("The scheduler is ready, on %s.", address(store.connection.url))
    Scheduler(store, settings.lease_seconds).run(stop)


def probe(settings: Settings, role: str) -> None:
    """Raises unless a worker or scheduler of this host, or of this container, is alive and well."""
    host = socket.gethostname()
    alive = members.alive(_fleet_store(settings, role).connection)
    if not (here := [each for each in alive if (each.role, each.host) == (role, host)]):
        raise UnavailableError(f"No {role} is alive on {host}.")
    if all(each.trouble for each in here):
        raise UnavailableError(here[0].trouble)


def worker_options(settings: Settings, *, local: bool, lane: str | None = None) -> WorkerOptions:
    if not (queues := split_list(settings.queues)):
        raise InvalidError("A worker needs at least one queue.")
    return WorkerOptions(
        cache_dir=settings.cache_dir.absolute(),
        data_dir=settings.state_dir.absolute(),
        secrets=partial(projects.secrets_of, settings.state_dir) if local else _fleet_secrets(settings),
        queues=queues,
        lane=lane,
        concurrency=settings.concurrency,
        lease_seconds=settings.lease_seconds,
        shutdown_seconds=settings.shutdown_seconds if lane is None else 0.0,
        sandbox=settings.sandbox,
        runtime=settings.container_runtime,
        pool_size=settings.pool_size,
        host_mcp_commands=None if local else frozenset(split_list(settings.host_mcp_commands)),
    )


def _fleet_secrets(settings: Settings) -> Callable[[str], Mapping[str, str]]:
    """Read once, so that a slip in editing the file stops a new worker and fails no call."""
    secrets = dict(os.environ)
    if path := settings.secrets_file:
        found = read_dotenv(path)
        log.info("Secrets in %s: %s.", path, len(found) if path.is_file() else "none, as there is no such file")
        for warning in VARIABLES.misplaced(path, found):
            log.warning(warning)
        secrets = found | secrets
    return lambda project: secrets


def _fleet_store(settings: Settings, role: str) -> Store:
    url = settings.fleet_url(f"A {role}")
    set_up_logging(settings)
    return Store(url, Rules(settings.limits))
