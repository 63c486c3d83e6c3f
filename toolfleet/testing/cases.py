"""What is played on the bench, and which cases can be played side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from toolfleet.testing.results import RunResult
from toolfleet_language.definitions.bundle import Bundle, SignalTrigger, Workflow
from toolfleet_language.definitions.tasks import AgentTask, ToolTask
from toolfleet_language.definitions.testing import Mode, Test
from toolfleet_language.reachability import reachable, walk
from toolfleet_language.runnable import needs_sandbox

_MOCKED_AT_ONCE = 32
_SANDBOXED_AT_ONCE = 4
_TIGHT_SECONDS = 60
"""Work takes real time, so a run with less than this to spare should not queue behind others."""


@dataclass(frozen=True, eq=False)
class Case:
    bundle: Bundle
    workflow: str
    test: Test
    root: Path | None = None
    """The folder of the project's `.env`, for tools that a scenario makes `real`."""
    interrupt: str | None = None
    """The path of the call whose host is taken away."""

    @property
    def name(self) -> str:
        return f"{self.workflow}/{self.test.id}"

    def mode(self, run: str = "") -> Mode:
        return Mode(mock=True, scenario=self.test.scenario, interrupt=self.interrupt and f"{run}/{self.interrupt}")

    @cached_property
    def workflows(self) -> list[Workflow]:
        """All that it may run."""
        return reachable(self.bundle.workflows, self.workflow, by_signal=True)

    @cached_property
    def may_trigger(self) -> bool:
        return any(isinstance(trigger, SignalTrigger) for each in self.workflows for trigger in each.triggers)

    @cached_property
    def needs_sandbox(self) -> bool:
        return any(needs_sandbox(self.bundle, each.id, self.mode()) for each in self.workflows)

    @property
    def at_once(self) -> int:
        """How many such cases may share the worker."""
        tasks = (task for each in self.workflows for task in walk(each.tasks))
        timed = (*self.workflows, *(task for task in tasks if not isinstance(task, ToolTask | AgentTask)))
        if any(each.timeout and each.timeout < _TIGHT_SECONDS for each in timed):
            return 1
        return _SANDBOXED_AT_ONCE if self.needs_sandbox else _MOCKED_AT_ONCE


@dataclass(frozen=True)
class Played:
    case: Case
    result: RunResult
    seconds: float = 0.0
    unused: list[str] = field(default_factory=list)
    """The signals and approvals that nothing waited for."""
    trouble: str = ""
    """Why it was not played to its end."""
    is_invalid: bool = False
    """The trouble is a fault in the definition."""


def batches(cases: Sequence[Case]) -> Iterator[list[Case]]:
    """In their order."""
    batch: list[Case] = []
    room = _MOCKED_AT_ONCE
    for case in cases:
        if len(batch) >= min(room, at_once := case.at_once):
            yield batch
            batch, room = [], _MOCKED_AT_ONCE
        batch.append(case)
        room = min(room, at_once)
    if batch:
        yield batch
