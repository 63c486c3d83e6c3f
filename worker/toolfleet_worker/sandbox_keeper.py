"""This worker's sandbox: opening it when it is first needed, watching its health, and clearing away orphans."""

import logging
from threading import Lock

from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler import cells
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.store import Store
from toolfleet_tools.sandbox.choose import open_sandbox
from toolfleet_tools.sandbox.contract import Sandbox, SandboxOptions

log = logging.getLogger("toolfleet.worker")


class SandboxKeeper:
    def __init__(self, store: Store, options: SandboxOptions) -> None:
        self._store = store
        self._options = options
        self._lock = Lock()
        self.opened: Sandbox | None = None
        self.trouble = ""

    def get(self) -> Sandbox:
        if self.opened is None:
            with self._lock:
                self.opened = self.opened or open_sandbox(self._options)
        return self.opened

    def check_health(self) -> None:
        if (sandbox := self.opened) is None:
            return
        trouble = "" if sandbox.is_healthy() else f"The sandbox ({sandbox.name}) does not answer."
        if trouble != self.trouble:
            log.warning(f"{trouble} Taking no tool calls until it does." if trouble else "The sandbox is back.")
        self.trouble = trouble

    def is_named(self, container: str) -> bool:
        """Whether a claim names it, so that its result is still to be committed."""
        return self._store.view().peek(cells.container(container)) is not None

    def reap(self) -> None:
        """A worker is dead once a scheduler has forgotten it. A lapsed heartbeat may only mean that Redis was away."""
        if self.opened is None or self.trouble:
            return
        try:
            others = set(self._store.connection.call("HKEYS", keys.MEMBERS)) - {self._options.worker}
            count = self.opened.reap(lambda worker, container: worker in others or self._is_in_use(container))
        except UnavailableError as error:
            log.debug("Nothing was reaped: %s", error)
        else:
            if count:
                log.info("Removed %d containers that dead workers left.", count)

    def _is_in_use(self, container: str) -> bool:
        """Its worker may be only frozen, and wake to send it a call. So it is closed to calls before it is judged."""
        if self.is_named(container):
            return True
        closed = self.get().adopt(container, 0.0)
        try:
            if not self.is_named(container):
                closed.result()
        finally:
            closed.abandon()
        return self.is_named(container)

    def close(self) -> None:
        with self._lock:
            if self.opened is not None:
                self.opened.close()
