"""`toolfleet dev`: a whole local fleet for one project, which follows its files."""

import logging
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

import watchfiles

from toolfleet.api import server
from toolfleet.building import build
from toolfleet.local import projects
from toolfleet.logs import set_up_logging
from toolfleet.session import Session
from toolfleet.settings import Settings
from toolfleet.terminal.text import say
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError
from toolfleet_language.project import project_root
from toolfleet_scheduler.planner.draft import NotFoundError
from toolfleet_scheduler.store import tokens
from toolfleet_scheduler.store.connection import Connection

log = logging.getLogger("toolfleet.dev")
_TOKEN = "toolfleet dev"
_SOURCES = frozenset({".yaml", ".yml", ".py", ".ts", ".js", ".mts", ".mjs", ".json", ".lock", ""})
"""The last is for folders. What tools write into the project's folder need not cause a build."""


def run_dev(settings: Settings, path: Path, profile: str | None, host: str, port: int) -> None:
    if settings.redis_url is not None:
        raise InvalidError(
            "`dev` deploys at every save, so it works only in local mode. Unset TOOLFLEET_REDIS_URL, "
            "or use `toolfleet deploy` and `toolfleet serve` with that fleet."
        )
    set_up_logging(settings)
    with server.listen(host, port) as listener, Session(settings) as session:
        reloader = Reloader(session, path, profile)
        reloader.deploy()
        session.start_crew(every_run=True)
        with _login(session.operations.store.connection) as token, reloader.watching():
            say("Toolfleet is ready. Ctrl-C stops it. This link logs in to the dashboard:")
            print(f"{server.url_of(listener)}/#token={token}", flush=True)
            server.serve(listener, session.operations, partial(_hook_secrets, session))
        session.check_crew()


class Reloader:
    def __init__(self, session: Session, path: Path, profile: str | None) -> None:
        self._session, self._path, self._profile = session, path, profile
        self._root = project_root(path)
        self._deployed: Bundle | None = None
        self._problems = ""

    def deploy(self) -> None:
        session = self._session
        bundle = build(self._path, session.settings, profile=self._profile, on_progress=say)
        if bundle != self._deployed or self._problems:
            session.remember_project(bundle, self._root)
            workflows = session.operations.deploy(bundle)
            self._deployed, self._problems = bundle, ""
            say(f'Deployed "{bundle.project}": {", ".join(workflows) or "no workflows"}.')

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = Event()
        thread = Thread(target=self._watch, args=(stop,), name="toolfleet-reload", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _watch(self, stop: Event) -> None:
        ordinary = watchfiles.DefaultFilter(ignore_paths=[self._session.settings.state_dir.resolve()])
        ticks = watchfiles.watch(
            self._root.resolve(),
            watch_filter=lambda change, file: Path(file).suffix.lower() in _SOURCES and ordinary(change, file),
            stop_event=stop,
            rust_timeout=1000,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            for number, changes in enumerate(ticks):
                self._look_after_processes()
                if changes or number == 0:  # A save may have come before the watch began.
                    self._reload()
        except OSError as error:
            say(f"Cannot watch {self._root}, so edits need a restart: {error}")
            while not stop.wait(1):
                self._look_after_processes()

    def _look_after_processes(self) -> None:
        try:
            self._session.operations.store.connection.call("PING")
        except UnavailableError:
            self._session.revive()
        try:
            self._session.check_crew()
        except UnavailableError:  # The server would go on taking runs that nothing moves.
            os.kill(os.getpid(), signal.SIGTERM)

    def _reload(self) -> None:
        try:
            self.deploy()
        except ToolfleetError as error:
            if str(error) != self._problems:
                say(f"{error}\nThe last good version stays deployed.")
            self._problems = str(error)
        except Exception:
            log.exception("Cannot reload %s. The last good version stays deployed.", self._path)


@contextmanager
def _login(connection: Connection) -> Iterator[str]:
    """An admin's token that lasts as long as this command."""
    _log_out(connection)  # The last one may have been killed.
    try:
        yield tokens.create(connection, "admin", _TOKEN)[0]
    finally:
        _log_out(connection)


def _log_out(connection: Connection) -> None:
    with suppress(NotFoundError, UnavailableError):
        tokens.revoke(connection, _TOKEN)


def _hook_secrets(session: Session, slug: str) -> Mapping[str, str]:
    owner = next((each.project for each in session.operations.workflows() if slug in each.webhooks), None)
    return {} if owner is None else projects.secrets_of(session.settings.state_dir, owner)
