"""Calls that deploy projects and start runs."""

import secrets
from typing import Annotated

from msgspec import Meta

from toolfleet.api.calls.base import ADMINS, PRODUCERS, Call, Caller, Route, T
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.testing import Mode
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.runs import new_id
from toolfleet_scheduler.views import RunView

MOST_PER_BATCH = 10_000
"""Over HTTP."""


def new_run_id(workflow: str, suffix: str = "") -> str:
    return new_id(workflow.rpartition("/")[2], suffix or secrets.token_hex(8))


class Deploy(Call[list[str]], frozen=True):
    """Make a built project current, and list its workflows."""

    route = Route("POST", "/deployments", ADMINS)
    bundle: Bundle

    def perform(self, operations: Operations, caller: Caller) -> list[str]:
        return operations.deploy(self.bundle)


class Starting(Call[T], frozen=True, kw_only=True):
    workflow: str
    mock: bool = False
    scenario: str | None = None
    traceparent: str = ""
    """Over HTTP it is the header of that name."""

    def start(
        self, operations: Operations, inputs: list[Json], ids: list[str] | None, bundle: Bundle | None = None
    ) -> list[str]:
        mode = Mode(self.mock or self.scenario is not None, self.scenario)
        return operations.start(self.workflow, inputs, ids, mode, bundle, self.traceparent)


class StartRun(Starting[RunView], frozen=True, kw_only=True):
    """Start a run. The same `id`, or the same `Idempotency-Key`, is the same run."""

    route = Route("POST", "/workflows/{workflow}/runs", PRODUCERS, 201)
    input: Json = None
    id: str | None = None

    def perform(self, operations: Operations, caller: Caller) -> RunView:
        [run] = self.start(operations, [self.input], None if self.id is None else [self.id])
        return operations.run(run)


class StartBatch(Starting[list[str]], frozen=True, kw_only=True):
    """Start a run for each input, and list their ids. If one input is invalid, none starts."""

    route = Route("POST", "/workflows/{workflow}/batches", PRODUCERS, 201)
    inputs: Annotated[list[Json], Meta(extra_json_schema={"maxItems": MOST_PER_BATCH})]
    ids: list[str] | None = None

    def perform(self, operations: Operations, caller: Caller) -> list[str]:
        return self.start(operations, self.inputs, self.ids)


class StartBundle(Starting[RunView], frozen=True, kw_only=True):
    """Start a run of a built project without deploying it."""

    route = Route("POST", "/runs", ADMINS, 201)
    bundle: Bundle
    input: Json = None
    id: str | None = None

    def perform(self, operations: Operations, caller: Caller) -> RunView:
        [run] = self.start(operations, [self.input], None if self.id is None else [self.id], self.bundle)
        return operations.run(run)
