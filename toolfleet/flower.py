"""Flower, cut down to what a viewer of queues should have: it changes nothing, and holds no values or passwords."""

# Flower has no type hints.
# mypy: disable-error-code="import-untyped"

import logging
import secrets
import signal
from base64 import b64decode
from contextlib import suppress
from typing import Any

from flower import urls
from flower.app import Flower
from flower.events import Events
from flower.inspector import Inspector
from flower.options import options
from flower.views import BaseHandler
from kombu.exceptions import OperationalError
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.routing import URLSpec
from tornado.web import HTTPError

from toolfleet.api.server import listen, url_of
from toolfleet.logs import set_up_logging
from toolfleet.settings import Settings
from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.store import tokens
from toolfleet_scheduler.store.connection import address
from toolfleet_scheduler.store.store import Store
from toolfleet_worker.app import StepFailedError, make_app

log = logging.getLogger("toolfleet.flower")

_PAGES = {"WorkersView", "WorkerView", "TasksView", "TasksDataTable", "TaskView", "BrokerView"}
_API = {"ListWorkers", "ListTasks", "ListTaskTypes", "TaskInfo", "GetQueueLengths"}
_OPEN = {"Healthcheck", "StaticFileHandler", "NotFoundErrorHandler"}


def run_flower(settings: Settings, host: str, port: int) -> None:
    url = settings.fleet_url("Flower")
    set_up_logging(settings)
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    with listen(host, port) as listener:
        flower = _flower(Operations(Store(url, Rules(settings.limits))))
        listener.setblocking(False)
        HTTPServer(flower).add_socket(listener)
        for number in (signal.SIGINT, signal.SIGTERM):
            flower.io_loop.asyncio_loop.add_signal_handler(number, flower.stop)
        flower.io_loop.add_callback(flower.events.on_enable_events)
        log.info("Flower is ready, on %s. Log in with any name, and an API token as the password.", url_of(listener))
        flower.start()
    # Events cost Redis three messages a task. Another Flower turns them on again.
    with suppress(OperationalError):
        flower.capp.control.disable_events()


def _flower(operations: Operations) -> Any:
    options.read_only = True
    # It makes Flower ask for a login. Nobody has this one: `_Viewer` takes tokens instead.
    options.basic_auth = [secrets.token_hex(32)]
    options.tasks_columns = "name,state,args,exception,received,runtime,worker"
    options.purge_offline_workers = 3600
    url, loop = operations.store.connection.url, IOLoop.current()
    app = make_app(url)
    events = _DiscreetEvents(app, loop, max_tasks_in_memory=10_000)
    flower = Flower(options, app, events, loop, operations=operations, **urls.settings)
    flower.broker_uri = address(url)
    flower.inspector = _DiscreetInspector(loop, app, flower.inspector.timeout)
    flower.add_handlers(".*", _routes())  # These come first, and end in a "not found" for every other path.
    return flower


def _routes() -> list[URLSpec]:
    routes = []
    for route in (each if isinstance(each, URLSpec) else URLSpec(*each) for each in urls.handlers):
        handler = route.handler_class
        if handler.__name__ in _PAGES | _API:
            routes.append(URLSpec(route.regex, type(handler.__name__, (_Viewer, handler), {})))
        elif handler.__name__ in _OPEN:
            routes.append(route)
    return routes


class _Viewer(BaseHandler):  # type: ignore[misc]
    def get_current_user(self) -> str:
        try:
            login = b64decode(self.request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            token = tokens.find(self.settings["operations"].store.connection, login.partition(":")[2])
        except ValueError:
            token = None
        except UnavailableError as error:
            raise HTTPError(503, "%s", error) from None
        if token is None:
            raise HTTPError(401)
        return token.name

    def write_error(self, status_code: int, **details: Any) -> None:
        if status_code == 401:
            self.set_header("WWW-Authenticate", 'Basic realm="Toolfleet"')
            self.finish("Log in with any name, and an API token as the password.")
        else:
            super().write_error(status_code, **details)

    def get_broker(self) -> "_Queues":
        return _Queues(self.settings["operations"])


class _Queues:
    """The queues as `toolfleet queues` has them. Flower's own list leaves out those that no worker serves."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations

    async def queues(self, names: list[str]) -> list[dict[str, str | int]]:
        return [
            {"name": queue.name, "messages": queue.waiting, "messages_ready": queue.waiting, "consumers": queue.workers}
            for queue in await IOLoop.current().run_in_executor(None, self._operations.queues)
        ]


class _DiscreetEvents(Events):  # type: ignore[misc]
    events_enable_interval = 1000

    def on_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "task-sent":  # Only a plain Celery producer sends this, with the input in it.
            return
        event.pop("traceback", None)
        if (exception := event.get("exception")) and not exception.startswith(StepFailedError.__name__):
            event["exception"] = exception.partition("(")[0]
        super().on_event(event)


class _DiscreetInspector(Inspector):  # type: ignore[misc]
    """Celery masks only some of the passwords in a worker's configuration and broker details."""

    inspect_methods = ("stats", "active_queues", "registered", "scheduled", "active", "reserved", "revoked")

    def _on_update(self, workername: str, method: str, response: Any) -> None:
        if method == "stats":
            response["broker"] = {"transport": response["broker"]["transport"]}
        super()._on_update(workername, method, response)
