"""Calls that change nothing."""

from typing import Annotated

from msgspec import Meta

from toolfleet.api.calls.base import Call, Caller, Route
from toolfleet.api.outlines import outline
from toolfleet_language.definitions.bundle import Workflow
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.store.members import Member
from toolfleet_scheduler.views import (
    LogView,
    QueueView,
    Reason,
    RunDetail,
    RunPage,
    RunResult,
    RunView,
    StepDetail,
    StepView,
    WorkflowView,
)

MOST_PER_PAGE = 1000
Limit = Annotated[int, Meta(ge=1, le=MOST_PER_PAGE)]
Offset = Annotated[int, Meta(ge=0, le=2**40)]


class GetCaller(Call[Caller], frozen=True):
    """The token's name and role."""

    route = Route("GET", "/me")

    def perform(self, operations: Operations, caller: Caller) -> Caller:
        return caller


class ListRuns(Call[RunPage], frozen=True):
    """Runs, newest first. `search` is a part of the id, and `cursor` is the `next` of the page before."""

    route = Route("GET", "/runs")
    workflow: str | None = None
    status: str | None = None
    search: str = ""
    cursor: str | None = None
    limit: Limit = 50

    def perform(self, operations: Operations, caller: Caller) -> RunPage:
        return operations.runs(self.workflow, self.status, self.search, self.cursor, self.limit)


class CountRuns(Call[dict[str, int]], frozen=True):
    """How many runs have each status."""

    route = Route("GET", "/counts")
    workflow: str | None = None

    def perform(self, operations: Operations, caller: Caller) -> dict[str, int]:
        return operations.counts(self.workflow)


class ShowRun(Call[RunDetail], frozen=True):
    """A run with its input, its output and its first steps. `values=false` leaves input and output null."""

    route = Route("GET", "/runs/{run}")
    run: str
    steps: Annotated[int, Meta(ge=0, le=MOST_PER_PAGE)] = MOST_PER_PAGE
    values: bool = True

    def perform(self, operations: Operations, caller: Caller) -> RunDetail:
        return operations.show(self.run, self.steps, self.values)


class GetStatus(Call[RunView], frozen=True):
    """A run without its input, output or steps."""

    route = Route("GET", "/runs/{run}/status")
    run: str

    def perform(self, operations: Operations, caller: Caller) -> RunView:
        return operations.run(self.run)


class GetResult(Call[RunResult], frozen=True):
    """A run's summary with its output, which is null until it has succeeded."""

    route = Route("GET", "/runs/{run}/result")
    run: str

    def perform(self, operations: Operations, caller: Caller) -> RunResult:
        return operations.result(self.run)


class ListSteps(Call[list[StepView]], frozen=True):
    """A run's steps, in the order that they were made."""

    route = Route("GET", "/runs/{run}/steps")
    run: str
    offset: Offset = 0
    limit: Limit = MOST_PER_PAGE

    def perform(self, operations: Operations, caller: Caller) -> list[StepView]:
        return operations.steps(self.run, self.offset, self.limit)


class GetTree(Call[list[StepView]], frozen=True):
    """A run's first, latest and open steps, each after its parent."""

    route = Route("GET", "/runs/{run}/tree")
    run: str
    first: Limit = 200
    recent: Limit = 50

    def perform(self, operations: Operations, caller: Caller) -> list[StepView]:
        return operations.tree(self.run, self.first, self.recent)


class GetStep(Call[StepDetail], frozen=True):
    """One step with its input, output, attempts and transcript."""

    route = Route("GET", "/runs/{run}/step")
    run: str
    path: str

    def perform(self, operations: Operations, caller: Caller) -> StepDetail:
        return operations.step(self.run, self.path)


class Explain(Call[list[Reason]], frozen=True):
    """What a run waits for."""

    route = Route("GET", "/runs/{run}/why")
    run: str

    def perform(self, operations: Operations, caller: Caller) -> list[Reason]:
        return operations.why(self.run)


class ListLogs(Call[list[LogView]], frozen=True):
    """What each attempt printed or failed with."""

    route = Route("GET", "/runs/{run}/logs")
    run: str
    offset: Offset = 0
    limit: Limit = MOST_PER_PAGE

    def perform(self, operations: Operations, caller: Caller) -> list[LogView]:
        return operations.logs(self.run, self.offset, self.limit)


class GetDefinition(Call[Workflow], frozen=True):
    """The tasks that a run is pinned to, without tools, agents, `config` or `env`."""

    route = Route("GET", "/runs/{run}/definition")
    run: str

    def perform(self, operations: Operations, caller: Caller) -> Workflow:
        return outline(operations.definition(self.run))


class ListAsks(Call[list[Reason]], frozen=True):
    """The steps that wait for a person."""

    route = Route("GET", "/asks")
    limit: Limit = 200

    def perform(self, operations: Operations, caller: Caller) -> list[Reason]:
        return operations.asks(self.limit)


class ListWorkflows(Call[list[WorkflowView]], frozen=True):
    """The deployed workflows."""

    route = Route("GET", "/workflows")

    def perform(self, operations: Operations, caller: Caller) -> list[WorkflowView]:
        return operations.workflows()


class ListMembers(Call[list[Member]], frozen=True):
    """The workers and schedulers that are alive."""

    route = Route("GET", "/members")

    def perform(self, operations: Operations, caller: Caller) -> list[Member]:
        return operations.members()


class ListQueues(Call[list[QueueView]], frozen=True):
    """The queues that a worker serves or a step waits in."""

    route = Route("GET", "/queues")

    def perform(self, operations: Operations, caller: Caller) -> list[QueueView]:
        return operations.queues()
