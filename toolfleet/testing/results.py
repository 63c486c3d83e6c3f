"""All that a run did, read once, so that it can be judged after its Redis is gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from toolfleet.testing.steps import ALL, Step, read_family
from toolfleet_language.definitions.common import Json
from toolfleet_scheduler import cells, reports
from toolfleet_scheduler.conversation import Entry, Prompt
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.callees import Setup
from toolfleet_scheduler.records import ENDED, Ref
from toolfleet_scheduler.views import ErrorView, Reason, StepDetail

_ABOUT_THE_FLEET = ("no_scheduler", "no_worker")


@dataclass(frozen=True)
class Call:
    """One time that a tool, or its mock, was called. A retry is another."""

    tool: str
    input: Json
    output: Json
    error: str | None
    attempt: int
    path: str


@dataclass(frozen=True)
class Transcript:
    """One conversation of an agent, or of a `prompt` task."""

    agent: str
    path: str
    instructions: str
    prompt: str
    entries: list[Entry]
    """Each is a `Prompt`, a `Reply` or the `Results` of its calls."""


@dataclass(frozen=True)
class RunResult:
    status: str
    input: Json = None
    output: Json = None
    error: ErrorView | None = None
    waits_for: list[Reason] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list, repr=False)
    """In the order that they were made, those of child runs and triggered runs included."""
    transcripts: list[Transcript] = field(default_factory=list, repr=False)
    steps: dict[Step, StepDetail] = field(default_factory=dict, repr=False)
    timeline: list[Step] = field(default_factory=list, repr=False)
    """The steps as they began: a tool's once for each attempt."""

    def calls_to(self, tool: str) -> list[Call]:
        return [call for call in self.calls if call.tool == tool]


def read_result(operations: Operations, run: str) -> RunResult:
    store = operations.store
    found = [step for step in read_family(store, run)[1] if step.view.kind != "turn"]
    draft = store.view()
    draft.peek_all(
        cell
        for ref in (Ref(run), *(step.ref for step in found))
        for cell in (
            *(of(ref) for of in (cells.step, cells.claim, cells.input, cells.output, cells.result, cells.setup)),
            *(of(ref, 1) for of in (cells.attempt, cells.log)),
        )
    )
    view, root = reports.run_view(draft, run), reports.step_detail(draft, Ref(run))
    steps = {step: reports.step_detail(draft, step.ref) for step in found}
    timeline = _timeline(operations, found)
    reasons = [] if view.status in ENDED else operations.why(run)
    return RunResult(
        status=view.status,
        input=root.input,
        output=root.output if view.status == "succeeded" else None,
        error=view.error,
        waits_for=[reason for reason in reasons if reason.kind not in _ABOUT_THE_FLEET],
        calls=list(_calls(timeline, steps)),
        transcripts=[
            Transcript(step.view.target, step.path, setup.brief.instructions, setup.prompt, detail.transcript)
            for step, detail in steps.items()
            if any(isinstance(entry, Prompt) for entry in detail.transcript)
            and (setup := draft.load(cells.setup(step.ref), Setup))
        ],
        steps=steps,
        timeline=timeline,
    )


def _timeline(operations: Operations, steps: Sequence[Step]) -> list[Step]:
    """By each run's events, since only a claim has Redis's own time. A planner's may lag."""
    by_ref = {step.ref: step for step in steps}
    moments: defaultdict[Step, list[tuple[float, int]]] = defaultdict(list)
    for run in dict.fromkeys(step.ref.run for step in steps):
        now, statuses = 0.0, dict[Step, str | None]()
        for event in reports.events(operations.store, run, 0, ALL):
            now = max(now, event.at)
            if event.type == "step" and (step := by_ref.get(Ref(run, event.path or ""))):
                is_claim = (statuses.get(step), event.status) == ("queued", "running")
                has_begun = not moments[step] and event.status not in ("pending", "skipped")
                if is_claim if step.view.kind == "tool" else has_begun:
                    moments[step].append((now, event.id))
                statuses[step] = event.status
    # A claim that was put off is no attempt.
    kept = {
        step: of[len(of) - step.view.attempts :] if step.view.kind == "tool" else of for step, of in moments.items()
    }
    return [step for _, step in sorted(((at, step) for step, of in kept.items() for at in of), key=lambda p: p[0])]


def _calls(timeline: Sequence[Step], steps: dict[Step, StepDetail]) -> Iterator[Call]:
    attempts = {step: iter(detail.attempts) for step, detail in steps.items() if step.view.kind == "tool"}
    for step in timeline:
        if step in attempts and (attempt := next(attempts[step], None)):
            detail, error = steps[step], attempt.error.message if attempt.error else None
            output = detail.result if attempt.verdict == "succeeded" else None
            yield Call(step.view.target, detail.input, output, error, attempt.number, step.path)
