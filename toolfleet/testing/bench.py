"""Playing mocked runs on the real planner, store and worker, with time skipped."""

import time
from collections.abc import Iterator, Sequence

from toolfleet.building import open_own_sandbox
from toolfleet.local import projects
from toolfleet.testing.cases import Case, Played, batches
from toolfleet.testing.clock import Clock, Lull
from toolfleet.testing.play import Play
from toolfleet.testing.rig import Rig
from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.definitions.tasks import ToolTask
from toolfleet_language.definitions.testing import Test
from toolfleet_language.definitions.tools import Mock, Tool
from toolfleet_language.errors import DefinitionError, UnavailableError
from toolfleet_language.values import format_duration
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.store.store import Store

TIMEOUT_SECONDS = 300.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0005, 0.01
_STOP_SECONDS = 10.0
_WARM_UP = Workflow("warm-up", (ToolTask(id="a", tool="a"),), tools={"a": Tool("a", mock=Mock("echo"))})


class Bench:
    """`timeout` is in real seconds. It is for one thread at a time."""

    def __init__(self, rig: Rig, timeout: float = TIMEOUT_SECONDS) -> None:
        self._rig = rig
        self._timeout = timeout
        self._operations = Operations(Store(rig.redis_url, Rules(rig.settings.limits, fleet=False)))
        self._clock = Clock(self._operations.store, rig.crew.lane)
        self._is_warm = self._has_sandbox = False

    def play(self, cases: Sequence[Case], *, ahead: float = 0.0) -> Iterator[Played]:
        """In their order. Each starts at the real time, plus `ahead` seconds."""
        bundles = {id(case.bundle): case.bundle for case in cases}
        pinned = {key: self._operations.store.bundles.add(Pinned.of(bundle)) for key, bundle in bundles.items()}
        self._prepare(cases, pinned)
        for batch in batches(cases):
            self._clock.start_over(ahead)
            yield from self._play_batch(batch, pinned, self._timeout)

    def close(self) -> None:
        self._operations.store.connection.close()

    def _prepare(self, cases: Sequence[Case], pinned: dict[int, Pinned]) -> None:
        for project, root in {(case.bundle.project, case.root) for case in cases}:
            if root is not None:
                projects.remember(self._rig.settings.state_dir, project, root)
        if not self._has_sandbox and any(case.needs_sandbox and _can_run(case, pinned) for case in cases):
            self._rig.crew.open_sandbox()
            open_own_sandbox(self._rig.settings).close()
            self._has_sandbox = True
        if not self._is_warm:  # So that no run's time-out counts the worker's start.
            case = Case(Bundle("warm-up", {_WARM_UP.id: _WARM_UP}), _WARM_UP.id, Test("warm-up"))
            self._play_batch([case], {id(case.bundle): Pinned.of(case.bundle)}, TIMEOUT_SECONDS)
            self._is_warm = True

    def _play_batch(self, batch: Sequence[Case], pinned: dict[int, Pinned], timeout: float) -> list[Played]:
        plays = [Play(case, self._operations, self._rig.crew.lane) for case in batch]
        try:
            for case, play in zip(batch, plays, strict=True):
                play.start(pinned[id(case.bundle)])
            while not self._drive(plays, time.monotonic() + timeout):
                # The others have only been waiting for these, to have their time skipped.
                for play in [play for play in _unfinished(plays) if play.is_at_work()] or _unfinished(plays):
                    play.finish(f"It took longer than {format_duration(timeout)}.")
            for play in _unfinished(plays):
                play.finish()
        finally:
            for play in _unfinished(plays):
                play.stop()
            # A container that still ran when this Redis ends would never be removed.
            self._await_lull(time.monotonic() + _STOP_SECONDS)
        return [play.played for play in plays if play.played is not None]

    def _drive(self, plays: Sequence[Play], deadline: float) -> bool:
        """Until nothing can move any more. False if the time ran out first."""
        while active := _unfinished(plays):
            if (lull := self._await_lull(deadline)) is None:
                return False
            changes = [play.attend(lull) for play in active]
            if any(changes):
                continue
            if lull.next_timer is None:
                break
            self._clock.skip_to(lull.next_timer)
        return True

    def _await_lull(self, deadline: float) -> Lull | None:
        pause = _SHORTEST_PAUSE
        while time.monotonic() < deadline:
            if lull := self._clock.lull():
                return lull
            try:
                self._rig.crew.check()
            except UnavailableError:
                raise UnavailableError("The worker that runs the tests has ended.") from None
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        return None


def _unfinished(plays: Sequence[Play]) -> list[Play]:
    return [play for play in plays if play.played is None]


def _can_run(case: Case, pinned: dict[int, Pinned]) -> bool:
    """One that cannot should say why, and not ask for a sandbox."""
    try:
        pinned[id(case.bundle)].check_runnable(case.workflow, case.mode(), fleet=False)
    except DefinitionError:
        return False
    return True
