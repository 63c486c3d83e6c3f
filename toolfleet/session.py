"""A connection to the fleet that the settings name, or to local mode.

The store is imported late, so that a local worker can be starting in the meantime.
"""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from threading import Lock
from types import TracebackType
from typing import TYPE_CHECKING

from toolfleet.local import projects
from toolfleet.local.crew import Crew
from toolfleet.local.redis_server import private_redis
from toolfleet.settings import Settings
from toolfleet_language.definitions.common import DEFAULT_QUEUE

if TYPE_CHECKING:
    from toolfleet_language.definitions.bundle import Bundle
    from toolfleet_language.definitions.testing import Mode
    from toolfleet_scheduler.operations import Operations


class Session:
    """It connects, and in local mode starts things, only when first asked to."""

    def __init__(self, settings: Settings, *, durable: bool = True) -> None:
        self.settings = settings
        self.is_local = settings.redis_url is None
        self._durable = durable
        self._closing = ExitStack()
        self._lock = Lock()
        self._crew: Crew | None = None
        self._has_sandbox = False
        self._has_work = False

    @property
    def has_state(self) -> bool:
        """False in a folder where local mode has never been used."""
        return not self.is_local or (self.settings.state_dir / "redis").is_dir()

    @cached_property
    def redis_url(self) -> str:
        settings = self.settings
        return settings.redis_url or self._closing.enter_context(
            private_redis(settings.state_dir, settings.cache_dir, durable=self._durable)
        )

    @cached_property
    def operations(self) -> "Operations":
        from toolfleet_scheduler.operations import Operations
        from toolfleet_scheduler.planner.draft import Rules
        from toolfleet_scheduler.store.store import Store

        store = Store(self.redis_url, Rules(self.settings.limits, fleet=not self.is_local))
        self._closing.callback(store.connection.close)
        return Operations(store)

    def remember_project(self, bundle: "Bundle", root: Path) -> None:
        """In local mode, so that workers find the `.env` in `root`."""
        if self.is_local and self.redis_url:
            projects.remember(self.settings.state_dir, bundle.project, root)

    def start_crew(self, *, every_run: bool = False) -> None:
        """In local mode, start this session's worker and scheduler. They take a while, so call this early."""
        with self._lock:
            if self.is_local and self._crew is None:
                self._crew = Crew(self.settings, self.redis_url, every_run=every_run)
                self._closing.callback(self._crew.close)
                self._has_work = every_run

    def check_crew(self) -> None:
        """Raises `UnavailableError` if this session's worker has ended."""
        if self._crew is not None:
            self._crew.check()

    def require_sandbox(self, bundle: "Bundle", workflow: str, mode: "Mode") -> None:
        """In local mode, refuse now a run for which there would be no sandbox."""
        from toolfleet_language.runnable import needs_sandbox

        if self.is_local and not self._has_sandbox and needs_sandbox(bundle, workflow, mode):
            from toolfleet.building import open_own_sandbox

            self.start_crew()
            assert self._crew is not None
            self._crew.open_sandbox()
            open_own_sandbox(self.settings).close()
            self._has_sandbox = True

    def serve(self, run: str) -> None:
        """In local mode, make this run move. Whoever waits for it calls this every second or two."""
        if not self.is_local:
            return
        from toolfleet_scheduler.lanes import Lane

        store = self.operations.store
        spec = store.view().spec(run)
        self.start_crew()
        self.require_sandbox(store.bundles.get(spec.bundle).bundle, spec.workflow, spec.mode)
        self.check_crew()
        assert self._crew is not None
        self._has_work = True
        Lane(store, self._crew.lane).take_on(run)

    def is_served(self, run: str) -> bool:
        """Whether the run moves although this session does not wait for it."""
        if not self.is_local:
            return True
        from toolfleet_scheduler import cells
        from toolfleet_scheduler.store import members

        store = self.operations.store
        draft, served = store.view(), members.served_queues(store.connection)
        return draft.peek(cells.lane(draft.spec(run).top)) in served or DEFAULT_QUEUE in served

    def revive(self) -> None:
        """In local mode, start the private Redis again if it has died."""
        if self.is_local:
            with private_redis(self.settings.state_dir, self.settings.cache_dir, durable=self._durable):
                pass

    def close(self) -> None:
        if self._crew is not None and not self._has_work:
            self._crew.dismiss()
        self._closing.close()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()
