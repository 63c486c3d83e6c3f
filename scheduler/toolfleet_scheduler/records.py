"""What is stored of runs and steps. These classes are a storage format: a field's default may never change."""

from typing import Literal, NamedTuple, TypeAlias

from toolfleet_language.definitions.common import Retry, Value
from toolfleet_language.definitions.testing import Mode
from toolfleet_scheduler.conversation import Spend

RunStatus: TypeAlias = Literal["running", "waiting", "paused", "succeeded", "failed", "cancelled"]
StepStatus: TypeAlias = Literal[
    "pending", "waiting", "queued", "running", "in_doubt", "succeeded", "failed", "cancelled", "skipped"
]
ENDED = frozenset({"succeeded", "failed", "cancelled", "skipped"})
ROOT = ""


class Ref(NamedTuple):
    """A step's address. The run itself is the step at `ROOT`."""

    run: str
    path: str = ROOT

    def __str__(self) -> str:
        return f"{self.run}/{self.path}"

    @classmethod
    def parse(cls, text: str) -> "Ref":
        run, _, path = text.partition("/")
        return cls(run, path)

    def child(self, segment: str) -> "Ref":
        return Ref(self.run, f"{self.path}/{segment}" if self.path else segment)

    def lineage(self) -> list["Ref"]:
        """The root, each step on the way down, and this one."""
        refs = [Ref(self.run)]
        for segment in self.path.split("/") if self.path else ():
            refs.append(refs[-1].child(segment))
        return refs

    @property
    def parent(self) -> "Ref":
        return Ref(self.run, self.path.rpartition("/")[0])

    @property
    def segment(self) -> str:
        return self.path.rpartition("/")[2]


class Fork(Value, frozen=True):
    source: str
    task: str
    """The first that is not kept; empty to keep all that has a result."""


class RunSpec(Value, frozen=True):
    """What never changes about a run."""

    id: str
    project: str
    workflow: str
    bundle: str
    profile: str
    created_at: float
    input_digest: str
    mode: Mode = Mode()
    parent: Ref | None = None
    lineage: tuple[str, ...] = ()
    """The enclosing runs, outermost first."""
    depth: int = 0
    """How many runs and agents enclose it."""
    budgets: tuple[Ref, ...] = ()
    """The steps of enclosing runs that have a budget."""
    compensable: tuple[Ref, ...] = ()
    """The steps of enclosing runs that have a compensation."""
    scheduled_at: str | None = None
    fork: Fork | None = None
    trace: str = ""
    """The W3C `traceparent` of whoever started it."""

    @property
    def top(self) -> str:
        return self.lineage[0] if self.lineage else self.id


class Failure(Value, frozen=True):
    kind: str
    message: str
    task: str = ""
    traceback: str = ""


CANCELLED = Failure("cancelled", "It was cancelled.")

BlockerKind: TypeAlias = Literal[
    "gate", "retry", "timer", "signal", "paused", "reservation", "approval", "question", "budget", "doubt", "undo"
]
FOR_PEOPLE = frozenset({"approval", "question", "budget", "doubt", "undo"})


class Blocker(Value, frozen=True):
    """What a step waits for."""

    kind: BlockerKind
    detail: str = ""
    until: float | None = None


class Gate(Value, frozen=True):
    """A queue for something of which only `limit` may be had at once, across the fleet."""

    purpose: Literal["key", "state", "memory", "run", "slot", "rate"]
    name: str
    label: str
    limit: int = 1
    period: float = 0.0
    """For a rate: how long after its call begins a permit comes back."""


class Answer(Value, frozen=True):
    """What a person decided."""

    verb: str
    by: str
    at: float


class Reuse(Value, frozen=True):
    """Where a result that this step did not compute came from."""

    run: str
    path: str
    input_differed: bool = False


class Amount(Value, frozen=True):
    tokens: int = 0
    usd: float = 0.0


class Sequence(Value, frozen=True, tag="sequence"):
    position: int = -1
    reached: int = -1
    visits: dict[str, int] = {}
    """Only of tasks visited more than once, so that a long list keeps a small record."""
    lap: int = 0
    """How many jumps back there have been."""
    last: str | None = None
    error: Failure | None = None


class Undoing(Value, frozen=True, tag="undoing"):
    """The root of a run that has failed and is compensating."""

    sequence: Sequence
    failure: Failure
    ending: StepStatus
    cursor: int | None = None
    """How many entries of the undo log remain."""


class Join(Value, frozen=True, tag="join"):
    total: int
    started: int = 0
    failed: int = 0
    failure: Failure | None = None
    winner: str | None = None
    marks: str = ""
    """In a graph, one letter for each task's progress."""
    chunk: int = 1
    """In a collection, how many items are stored together."""
    digest: str = ""
    bound: int | None = None
    """When an outcome that timing decided is worked out again: how many children had started, and who had won."""
    favourite: str | None = None


class Loop(Value, frozen=True, tag="loop"):
    index: int
    limit: int


class CallState(Value, frozen=True, tag="call"):
    key: str = ""
    """What the tool sees as `ctx.idempotency_key`."""
    record: str | None = None
    """The name of its idempotency record, if it declares a key."""
    recorded_at: float = 0.0
    """Tells the result that it made or took from any later one under that key."""
    mock_index: int = 0
    doubt: Failure | None = None
    doubt_is_free: bool = False


class Talk(Value, frozen=True, tag="talk"):
    limit: int
    turns: int = 0
    """Those begun, also by models that failed."""
    answered: int = 0
    entries: int = 0
    size: int = 0
    """Bytes of the brief and transcript."""
    bound: int = 0
    """The most input tokens that the next turn can take."""
    model: int = 0
    repairs: int = 0
    choice: str = "auto"
    calling: bool = False
    script: tuple[int, ...] = ()
    """The scripted turns that remain of this conversation."""
    memory: str | None = None
    digest: str = ""
    """Of what it was asked."""


class TurnState(Value, frozen=True, tag="turn"):
    model: int
    entries: int
    bound: int
    choice: str = "auto"
    scripted: bool = False
    max_tokens: int = 0
    reserved: Amount | None = None
    needs_full_reservation: bool = False


class Asked(Value, frozen=True, tag="asked"):
    digest: str
    """Of the prompt that a person saw."""


State: TypeAlias = Asked | Sequence | Undoing | Join | Loop | CallState | Talk | TurnState


class Step(Value, frozen=True):
    kind: str
    status: StepStatus = "pending"
    task: str = ""
    """Empty for the root, and for what an agent starts."""
    target: str = ""
    """Its tool, agent, model, MCP server or workflow."""
    child_run: str | None = None
    started_at: float = 0.0
    ended_at: float = 0.0
    state: State | None = None
    open: int = 0
    """Children whose end it has not yet heard of."""
    error: Failure | None = None
    blocker: Blocker | None = None
    stopping: Failure | None = None
    halted: bool = False
    """Its outcome is known, and its remaining children are being cancelled."""
    shielded: bool = False
    """It runs although its parent is stopping."""
    jump: str | None = None
    timers: tuple[str, ...] = ()
    gates: tuple[Gate, ...] = ()
    held: int = 0
    """How many of `gates` it has passed."""
    passage: int = 0
    """Counts its rounds through the gates, so that each permit has its own name."""
    retry: Retry | None = None
    timeout: float = 0.0
    queue: str = ""
    queued_at: float = 0.0
    tries: int = 0
    """Attempts on record, free ones included."""
    failures: int = 0
    losses: int = 0
    performed: bool = False
    """Its result is on record and stands, whatever its status is now."""
    undone: bool = False
    replay: bool = False
    """It has run before, so its children may have records."""
    sealed: bool = False
    """Its earlier outcome was accepted, so the failures beneath it stand too."""
    standing: Failure | None = None
    """The failure that it had before and keeps, since the workflow went on from it."""
    lap: int = 0
    """Its parent's, when it was visited."""
    acted: bool = False
    """A call beneath it has really run."""
    borrowed: bool = False
    """A call beneath it took the result of another with the same key."""
    undo_round: int = 0
    """The try of its run in which its compensation was last begun."""
    parent_era: str = ""
    redone: int = 0
    reused: Reuse | None = None
    answer: Answer | None = None
    spend: Spend | None = None

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED


class Placement(Value, frozen=True):
    """Where a call is about to begin. With none on record, it certainly has not begun."""

    engine: str
    """Empty for a call that nobody can adopt."""
    container: str
    deadline: float


class Ticket(Value, frozen=True):
    """Says that a step may be claimed. The claim script reads it."""

    queue: str
    permit: str = ""
    period: float = 0.0


class Claim(Value, frozen=True):
    """A worker's hold on a step. Its stored text is the fencing token."""

    worker: str
    nonce: str
    at: float


Verdict: TypeAlias = Literal[
    "succeeded",
    "permanent",  # no effect, and no use in trying again
    "retryable",  # no effect
    "raised",  # the tool's own error
    "invalid",  # it ran, and its output cannot be used
    "interrupted",  # it began, and was timed out, killed or ran out of memory
    "lost",  # it may have begun, and its host or worker is gone
    "unsent",  # it never began, and its worker is gone
    "postponed",  # it never began, through no fault of its own
]


class Outcome(Value, frozen=True):
    """How an attempt ended."""

    verdict: Verdict
    output: str = "null"
    """JSON text."""
    failure: Failure | None = None
    log: str = ""
    state: str | None = None
    retry_after: float | None = None
    may_have_spent: bool = False
    adopted: bool = False


class Attempt(Value, frozen=True):
    verdict: Verdict
    worker: str
    queued_at: float
    started_at: float
    ended_at: float
    error: Failure | None = None
    adopted: bool = False


class KeyRecord(Value, frozen=True):
    """An idempotency key that has a result, or whose result was compensated."""

    owner: Ref | None
    """None once retired."""
    at: float
    ttl: float
    input_digest: str = ""
    suffix: str = ""
    """Makes the key that a tool sees a new one after a compensation."""


class Ledger(Value, frozen=True):
    """A budget and what stands against it."""

    tokens: int | None
    usd: float | None
    on_spent: Literal["wait", "fail"]
    spent: Amount = Amount()
    reserved: Amount = Amount()
    holders: int = 0
    woken: int = 0
    queued: int = 0
    """The turns that wait have cells of their own, numbered from `woken` up to this."""


class Mailbox(Value, frozen=True):
    """The signals of one name in one run."""

    sent: int = 0
    kept: tuple[int, ...] = ()
    waiters: tuple[str, ...] = ()


class Deployment(Value, frozen=True):
    """A project's current bundle, with what finding a workflow needs."""

    bundle: str
    at: float
    workflows: tuple[str, ...]
    signals: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()


class Timetable(Value, frozen=True):
    """A deployed workflow's schedule."""

    due: float
    last_run: str | None = None
