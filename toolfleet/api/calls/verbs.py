"""Calls that act on a run. Each is recorded with the caller's name."""

from typing import Annotated, Literal

from msgspec import Meta

from toolfleet.api.calls.base import ADMINS, APPROVERS, PRODUCERS, Call, Caller, Route
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.operations import Operations


class Cancel(Call[None], frozen=True):
    """Stop a run, and undo what its tasks can compensate."""

    route = Route("POST", "/runs/{run}/cancel", ADMINS)
    run: str

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.cancel(self.run, caller.name)


class Pause(Call[None], frozen=True):
    """Begin no more steps of a run."""

    route = Route("POST", "/runs/{run}/pause", ADMINS)
    run: str

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.pause(self.run, caller.name)


class Resume(Call[None], frozen=True):
    """Let a paused run go on."""

    route = Route("POST", "/runs/{run}/resume", ADMINS)
    run: str

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.resume(self.run, caller.name)


class Retry(Call[None], frozen=True):
    """Continue a failed run from its failed steps."""

    route = Route("POST", "/runs/{run}/retry", ADMINS)
    run: str

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.retry(self.run, caller.name)


class Fork(Call[str], frozen=True):
    """Start a new run on the current definition, keeping the results before `task`. Answers with its id."""

    route = Route("POST", "/runs/{run}/fork", ADMINS)
    run: str
    task: str
    id: str | None = None

    def perform(self, operations: Operations, caller: Caller) -> str:
        return operations.fork(self.run, self.task, caller.name, self.id)


class Signal(Call[None], frozen=True):
    """Send a run a signal."""

    route = Route("POST", "/runs/{run}/signal", PRODUCERS)
    run: str
    name: str
    payload: Json = None

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.signal(self.run, self.name, caller.name, self.payload)


class Approve(Call[None], frozen=True):
    """Approve a task or a tool call. `step` is needed only when several wait."""

    route = Route("POST", "/runs/{run}/approve", APPROVERS)
    run: str
    step: str | None = None
    output: Json = None

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.approve(self.run, caller.name, self.step, self.output)


class Reject(Call[None], frozen=True):
    """Turn down an approval or a question."""

    route = Route("POST", "/runs/{run}/reject", APPROVERS)
    run: str
    step: str | None = None
    reason: str = ""

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.reject(self.run, caller.name, self.step, self.reason)


class Answer(Call[None], frozen=True):
    """Answer an agent's question."""

    route = Route("POST", "/runs/{run}/answer", APPROVERS)
    run: str
    text: str
    step: str | None = None

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.answer(self.run, self.text, caller.name, self.step)


class Resolve(Call[None], frozen=True):
    """Settle a call that is in doubt, or a compensation that failed."""

    route = Route("POST", "/runs/{run}/resolve", APPROVERS)
    run: str
    how: Literal["output", "retry", "fail"]
    step: str | None = None
    output: Json = None

    def perform(self, operations: Operations, caller: Caller) -> None:
        if self.output is not None and self.how != "output":
            raise InvalidError(f'`output` goes only with how="output", and this has how="{self.how}".')
        operations.resolve(self.run, self.how, caller.name, self.step, self.output)


class TopUp(Call[None], frozen=True):
    """Raise a budget."""

    route = Route("POST", "/runs/{run}/top-up", APPROVERS)
    run: str
    tokens: Annotated[int, Meta(ge=0, le=10**12)] = 0
    usd: Annotated[float, Meta(ge=0, le=10**9)] = 0.0
    step: str | None = None

    def perform(self, operations: Operations, caller: Caller) -> None:
        operations.top_up(self.run, caller.name, self.tokens, self.usd, self.step)
