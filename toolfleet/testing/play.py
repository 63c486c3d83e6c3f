"""One case's run, from its start until there is nothing more to give it."""

import secrets
import time
from contextlib import suppress
from functools import partial

from toolfleet.testing.cases import Case, Played
from toolfleet.testing.clock import Lull
from toolfleet.testing.cues import BY, Cues
from toolfleet.testing.results import RunResult, read_result
from toolfleet.testing.steps import read_family
from toolfleet_language.errors import InvalidError, SchemaError
from toolfleet_scheduler import cells
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner import commands, runs
from toolfleet_scheduler.planner.draft import ConflictError, Draft, NotFoundError
from toolfleet_scheduler.planner.runs import new_id
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.views import ErrorView

_AT_WORK = frozenset({"working", "queue"})
_HELD = frozenset({"doubt", "undo"})
_ON_THE_OUTSIDE = frozenset({"signal", "approval", "question"})


class Play:
    def __init__(self, case: Case, operations: Operations, lane: str) -> None:
        self._case = case
        self._operations = operations
        self._store = operations.store
        self._lane = lane
        self._cues = Cues(case.test, operations)
        self._run = new_id(case.workflow, secrets.token_hex(8))
        self._runs = [self._run]
        """With those that its signals have triggered."""
        self._began = time.monotonic()
        self.played: Played | None = None

    def start(self, pinned: Pinned) -> None:
        case, run = self._case, self._run

        def decide(draft: Draft) -> None:
            runs.start(draft, pinned, case.workflow, case.test.input, run, case.mode(run))
            draft.write(cells.lane(run), self._lane)

        try:
            self._store.transact(decide, self._store.snapshot({cells.spec(run): None}), new_work=True)
        except SchemaError as error:  # That a workflow refuses an input is something to test.
            self.played = Played(
                case, RunResult("failed", case.test.input, error=ErrorView("schema", str(error), "", ""))
            )
        except InvalidError as error:
            self.played = Played(case, RunResult("failed"), trouble=str(error), is_invalid=True)

    def attend(self, lull: Lull) -> bool:
        """Whether it changed anything, so that the lull may be over."""
        test = self._case.test
        stays_waiting = test.expect.status == "waiting"
        if not (lull.has_asks or test.signals or stays_waiting or self._case.may_trigger):
            return False
        family, steps = read_family(self._store, self._run)
        if new := [run for run in family if run not in self._runs]:
            self._runs += new
            for run in new:
                self._store.transact(partial(commands.move_to_lane, run=run, lane=self._lane))
            return True
        try:
            if self._cues.give(steps):
                return True
        except InvalidError as error:
            self.finish(str(error))
            return True
        waits = {step.view.waits_for for step in steps}
        if waits & _HELD or (stays_waiting and waits & _ON_THE_OUTSIDE):
            self.finish()
        return self.played is not None

    def is_at_work(self) -> bool:
        return any(reason.kind in _AT_WORK for run in self._runs for reason in self._operations.why(run))

    def finish(self, trouble: str = "") -> None:
        result = read_result(self._operations, self._run)
        self.played = Played(self._case, result, time.monotonic() - self._began, self._cues.unused(), trouble)
        if len(self._runs) > 1 or result.status not in ENDED:
            self.stop()

    def stop(self) -> None:
        for run in self._runs:
            with suppress(ConflictError, NotFoundError):  # It has ended, or never began.
                self._store.transact(partial(_halt, run=run))


def _halt(draft: Draft, run: str) -> None:
    """Kill its calls, and pause it in the same commit, so that no compensation begins."""
    commands.cancel(draft, run, BY)
    draft.write(cells.paused(run), "1")
