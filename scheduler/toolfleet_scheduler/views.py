"""What is shown of the fleet. `--json`, the client and the HTTP API all give these. Times are Unix seconds."""

from msgspec import UNSET, Struct, UnsetType

from toolfleet_language.definitions.common import Json, Schema
from toolfleet_scheduler.conversation import Entry, Spend
from toolfleet_scheduler.records import RunStatus, StepStatus, Verdict


class View(Struct, frozen=True):
    pass


class ErrorView(View, frozen=True):
    kind: str
    message: str
    task: str
    traceback: str


class Usage(View, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0

    @classmethod
    def of(cls, spend: Spend) -> "Usage":
        return cls(spend.input_tokens, spend.output_tokens, spend.usd)


class RunView(View, frozen=True):
    id: str
    project: str
    workflow: str
    status: RunStatus
    created_at: float
    ended_at: float | None
    error: ErrorView | None
    usage: Usage
    profile: str
    mock: bool
    scenario: str | None
    parent: str | None
    forked_from: str | None
    scheduled_at: str | None


class Progress(View, frozen=True):
    total: int
    done: int
    failed: int


class ReuseView(View, frozen=True):
    run: str
    path: str
    input_differed: bool


class StepView(View, frozen=True):
    path: str
    """Its parent's path is what comes before the last `/`."""
    kind: str
    """A task type, or `tool`, `agent`, `workflow`, `turn` or `listing`."""
    task: str
    target: str
    """Its tool, agent, model, MCP server or workflow."""
    status: StepStatus
    started_at: float | None
    claimed_at: float | None
    """When a worker took its latest attempt. Until then it was waiting."""
    worked: list[tuple[float, float | None]]
    """When each of its latest attempts began and ended."""
    ended_at: float | None
    attempts: int
    error: ErrorView | None
    waits_for: str | None
    """A `Reason.kind`."""
    progress: Progress | None
    usage: Usage | None
    reused: ReuseView | None
    compensated: bool
    child_run: str | None


class Action(View, frozen=True):
    verb: str
    by: str
    at: float
    path: str | None = None


class RunDetail(RunView, frozen=True):
    input: Json
    output: Json
    steps: list[StepView]
    """The first of them, in the order that they were made."""
    step_count: int
    event_count: int
    actions: list[Action]


class RunResult(View, frozen=True):
    run: RunView
    output: Json


class Ending(View, frozen=True):
    id: str
    run: RunView | None
    """None if there is no such run."""
    output: Json | UnsetType = UNSET
    """There if the run succeeded and its output is small."""


class RunPage(View, frozen=True):
    runs: list[RunView]
    next: str | None
    """The cursor of the next page."""


class AttemptView(View, frozen=True):
    number: int
    verdict: Verdict
    worker: str
    queued_at: float
    started_at: float
    ended_at: float
    error: ErrorView | None
    adopted: bool
    log: str


class StepDetail(View, frozen=True):
    step: StepView
    input: Json
    output: Json
    result: Json
    """What it computed, before its task's `outputs`."""
    attempts: list[AttemptView]
    transcript: list[Entry]


class LogView(View, frozen=True):
    run: str
    path: str
    attempt: int
    log: str
    error: ErrorView | None


class RunEvent(View, frozen=True, omit_defaults=True):
    type: str
    """`run` and `step` (a new `status`); `text` (of a model) and `withdrawn` (all text of that `attempt`);
    `progress`; `signal`; `action`."""
    at: float
    id: int = 0
    """Counts from 1 within the run."""
    path: str | None = None
    status: str | None = None
    attempt: int | None = None
    text: str | None = None
    name: str | None = None
    verb: str | None = None
    by: str | None = None


class Reason(View, frozen=True):
    """Why a step is not done."""

    run: str
    path: str
    kind: str
    """`approval`, `question`, `budget`, `doubt` and `undo` wait for a person. The others are `key`, `slot`, `rate`,
    `retry`, `timer`, `signal`, `paused`, `reservation`, `queue`, `no_worker`, `no_scheduler`, `adoption`, `working`."""
    message: str
    command: str = ""
    """What clears it."""
    needs_person: bool = False
    until: float | None = None
    answer_schema: Schema | None = None


class WorkflowView(View, frozen=True):
    project: str
    id: str
    description: str
    version: str
    profile: str
    deployed_at: float
    input_schema: Schema | None
    output_schema: Schema | None
    cron: str | None
    timezone: str | None
    next_run_at: float | None
    signals: list[str]
    webhooks: list[str]


class QueueView(View, frozen=True):
    name: str
    waiting: int
    oldest_seconds: float
    workers: int
