"""Reading runs and steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from msgspec import UNSET
from msgspec.structs import asdict, replace

from toolfleet_language.definitions.tasks import CollectionTask, Task
from toolfleet_language.values import from_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.conversation import Reply
from toolfleet_scheduler.planner import gates, outputs
from toolfleet_scheduler.planner.agents import transcript
from toolfleet_scheduler.planner.children import KEEPS_RESULT
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import ENDED, Attempt, Claim, Failure, Join, Ref, RunStatus, Talk
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.store import Store
from toolfleet_scheduler.views import (
    Action,
    AttemptView,
    Ending,
    ErrorView,
    LogView,
    Progress,
    ReuseView,
    RunDetail,
    RunEvent,
    RunResult,
    RunView,
    StepDetail,
    StepView,
    Usage,
)

_PAGE = 100
_ATTEMPTS_SHOWN = 10
_USAGE = (cells.input_tokens, cells.output_tokens, cells.usd)


def _summary_cells(run: str) -> tuple[cells.Cell, ...]:
    return (cells.step(Ref(run)), *(of(run) for of in (cells.spec, cells.status, *_USAGE)))


def run_views(draft: Draft, runs: Sequence[str]) -> list[RunView]:
    """Runs that do not exist are left out."""
    draft.peek_all(cell for run in runs for cell in _summary_cells(run))
    return [_run_view(draft, run) for run in runs if draft.find_spec(run)]


def run_view(draft: Draft, run: str) -> RunView:
    draft.peek_all(_summary_cells(run))
    return _run_view(draft, run)


def run_result(draft: Draft, run: str) -> RunResult:
    draft.peek_all((*_summary_cells(run), cells.output(Ref(run))))
    return RunResult(_run_view(draft, run), outputs.value_of(draft, Ref(run)))


def endings(draft: Draft, runs: Sequence[str]) -> list[Ending]:
    """Of those that have ended or do not exist."""
    draft.peek_all(cell for run in runs for cell in (*_summary_cells(run), cells.output(Ref(run))))
    found = []
    for run in runs:
        if draft.find_spec(run) is None:
            found.append(Ending(run, None))
        elif draft.peek(cells.status(run)) in ENDED:
            text = outputs.if_small(draft.peek(cells.output(Ref(run))))
            found.append(Ending(run, _run_view(draft, run), UNSET if text is None else from_json(text)))
    return found


def _run_view(draft: Draft, run: str) -> RunView:
    spec, root = draft.spec(run), Node(draft, Ref(run)).step
    input_tokens, output_tokens, usd = (float(draft.peek(of(run)) or 0) for of in _USAGE)
    return RunView(
        id=run,
        project=spec.project,
        workflow=spec.workflow,
        status=cast(RunStatus, draft.peek(cells.status(run))),
        created_at=spec.created_at,
        ended_at=root.ended_at or None,
        error=_error(root.error),
        usage=Usage(int(input_tokens), int(output_tokens), usd),
        profile=spec.profile,
        mock=spec.mode.mock,
        scenario=spec.mode.scenario,
        parent=spec.parent.run if spec.parent else None,
        forked_from=spec.fork.source if spec.fork else None,
        scheduled_at=spec.scheduled_at,
    )


def run_detail(store: Store, run: str, most_steps: int, *, values: bool) -> RunDetail:
    draft, root, audit = store.view(), Ref(run), cells.audit(run)
    # Counted first, so that whoever follows the events from here misses nothing that the rest does not show.
    event_count = store.connection.call("LLEN", keys.events(run))
    view = run_view(draft, run)
    actions = draft.peek_all(cells.element(audit, number + 1) for number in range(int(draft.peek(audit) or 0)))
    return RunDetail(
        **asdict(view),
        input=Node(draft, root).input if values else None,
        output=outputs.value_of(draft, root) if values and view.status == "succeeded" else None,
        steps=step_page(store, run, 0, most_steps),
        step_count=store.connection.call("LLEN", keys.steps(run)),
        event_count=event_count,
        actions=[decode(text, Action) for text in actions if text],
    )


def step_page(store: Store, run: str, offset: int, limit: int) -> list[StepView]:
    draft = store.view()
    draft.spec(run)
    paths = store.connection.call("LRANGE", keys.steps(run), offset, offset + limit - 1) if limit > 0 else []
    return _step_views(draft, [Ref(run, path) for path in paths])


def step_tree(store: Store, run: str, first: int, most_open: int) -> list[StepView]:
    """The first steps and those still open, each after its parent. Its cost does not grow with the run."""
    draft, connection = store.view(), store.connection
    draft.spec(run)
    early, late, still_open = connection.call_all(
        [
            ("LRANGE", keys.steps(run), 0, first - 1),
            ("LRANGE", keys.steps(run), -most_open, -1),
            ("ZRANGE", keys.open_steps(run), 0, most_open - 1),
        ]
    )
    root = Node(draft, Ref(run))
    top = list(islice(_fixed_paths(root.ref, root.workflow.tasks), first))
    failed = [root.step.error.task] if root.step.error and root.step.error.task else []
    paths = (*early, *top, *failed, *still_open, *late)
    children: defaultdict[Ref, list[StepView]] = defaultdict(list)
    refs = dict.fromkeys(ref for path in paths for ref in Ref(run, path).lineage()[1:])
    for view in _step_views(draft, list(refs)):
        children[Ref(run, view.path).parent].append(view)

    def walk(ref: Ref) -> Iterator[StepView]:
        views = children[ref]
        if views and Ref(run, views[0].path).segment.isdigit() and Node(draft, ref).step.kind == "collection":
            views.sort(key=lambda view: (len(view.path), view.path))
        for view in views:
            yield view
            yield from walk(Ref(run, view.path))

    return list(walk(Ref(run)))


def _fixed_paths(parent: Ref, tasks: Sequence[Task]) -> Iterator[str]:
    """The paths that the definition alone gives: all but those of items."""
    for task in tasks:
        yield (ref := parent.child(task.id)).path
        if not isinstance(task, CollectionTask):
            yield from _fixed_paths(ref, task.children)


def _step_views(draft: Draft, refs: Sequence[Ref]) -> list[StepView]:
    draft.peek_all(cell(ref) for ref in refs for cell in (cells.step, cells.claim))
    nodes = [node for ref in refs if (node := Node(draft, ref)).exists]
    draft.peek_all(cell for node in nodes for cell in _latest_attempts(node))
    return [_step_view(node) for node in nodes]


def _latest_attempts(node: Node) -> list[cells.Cell]:
    return [cells.attempt(node.ref, number + 1) for number in range(node.step.tries)[-_ATTEMPTS_SHOWN:]]


def _step_view(node: Node) -> StepView:
    step, draft = node.step, node.draft
    claim = draft.load(cells.claim(node.ref), Claim)
    attempts = [decode(text, Attempt) for text in draft.peek_all(_latest_attempts(node)) if text]
    worked = [*((each.started_at, each.ended_at) for each in attempts), *([(claim.at, None)] if claim else [])]
    join, gate = step.state if isinstance(step.state, Join) else None, gates.awaited(node)
    waits_for = step.blocker.kind if step.blocker else None
    is_all_kept = step.kind in KEEPS_RESULT or (step.has_ended and not step.acted)
    return StepView(
        path=node.ref.path,
        kind=step.kind,
        task=step.task,
        target=step.target,
        status="running" if claim and step.status == "queued" else step.status,
        started_at=step.started_at or None,
        claimed_at=worked[-1][0] if worked else None,
        worked=worked,
        ended_at=step.ended_at if step.has_ended else None,
        attempts=step.tries + (claim is not None),
        error=_error(step.error),
        waits_for=waits_for if gate is None else gate.purpose if gate.purpose in ("key", "rate") else "slot",
        progress=Progress(join.total, join.started - step.open, join.failed) if join else None,
        usage=Usage.of(step.spend) if step.spend else None,
        reused=ReuseView(**asdict(step.reused)) if step.reused and is_all_kept else None,
        compensated=step.undone,
        child_run=step.child_run,
    )


def step_detail(draft: Draft, ref: Ref) -> StepDetail:
    node = Node(draft, ref)
    state = node.step.state
    entries = transcript.read(draft, ref, state.entries if isinstance(state, Talk) else 0)
    output, result = outputs.value_of(draft, ref), draft.peek(cells.result(ref))
    return StepDetail(
        step=_step_view(node),
        input=None if node.step.kind == "turn" else node.input,
        output=output,
        result=output if result is None else from_json(outputs.expand(draft, ref, result)),
        attempts=_attempts(node),
        transcript=[replace(entry, native="") if isinstance(entry, Reply) else entry for entry in entries],
    )


def _attempt_cells(node: Node) -> list[cells.Cell]:
    return [cell(node.ref, number + 1) for number in range(node.step.tries) for cell in (cells.attempt, cells.log)]


def _attempts(node: Node) -> list[AttemptView]:
    texts, views = node.draft.peek_all(_attempt_cells(node)), []
    for number, (text, log) in enumerate(zip(texts[::2], texts[1::2], strict=True), 1):
        attempt = decode(text or "", Attempt)
        views.append(AttemptView(number=number, log=log or "", **{**asdict(attempt), "error": _error(attempt.error)}))
    return views


def logs(store: Store, run: str) -> Iterator[LogView]:
    """What each attempt printed or failed with, in the order that they ended, child runs included."""
    draft, journal = store.view(), cells.journal(run)
    draft.spec(run)
    numbers = range(1, int(draft.peek(journal) or 0) + 1)
    for first in range(0, len(numbers), _PAGE):
        draft = store.view()
        texts = draft.peek_all(cells.element(journal, number) for number in numbers[first : first + _PAGE])
        entries = [decode(text, tuple[str, int | None]) for text in texts if text]
        draft.peek_all(of(Ref(run, path), n) for path, n in entries if n for of in (cells.attempt, cells.log))
        for name, number in entries:
            if number is None:
                yield from logs(store, name)
            elif attempt := draft.load(cells.attempt(Ref(run, name), number), Attempt):
                yield LogView(
                    run, name, number, draft.peek(cells.log(Ref(run, name), number)) or "", _error(attempt.error)
                )


def events(store: Store, run: str, after: int, limit: int) -> list[RunEvent]:
    texts = store.connection.call("LRANGE", keys.events(run), after, after + limit - 1)
    return [replace(decode(text, RunEvent), id=number) for number, text in enumerate(texts, after + 1)]


def _error(failure: Failure | None) -> ErrorView | None:
    return None if failure is None else ErrorView(**asdict(failure))
