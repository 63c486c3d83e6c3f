"""What people do to a run as a whole."""

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner import runs
from toolfleet_scheduler.planner.draft import ConflictError, Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.steps import behaviour_of
from toolfleet_scheduler.records import Failure, Fork, Ref


def root_of(draft: Draft, run: str) -> Node:
    draft.peek_all((cells.spec(run), cells.step(Ref(run)), cells.ended(run), cells.paused(run)))
    root = Node(draft, Ref(draft.spec(run).id))
    draft.read(cells.ended(run))
    return root


def note(draft: Draft, run: str, verb: str, by: str, **details: Json) -> None:
    """Record who did what, and when."""
    draft.changes.appends.append((cells.audit(run), encode({"verb": verb, "by": by, "at": draft.now, **details})))
    draft.announce(run, "action", verb=verb, by=by, **details)
    draft.changes.busy.setdefault(run, 0)


def _live_root(draft: Draft, run: str, verb: str) -> Node:
    root = root_of(draft, run)
    if root.step.has_ended:
        raise ConflictError(f'Run "{run}" has ended ({root.step.status}), so there is nothing to {verb}.')
    return root


def cancel(draft: Draft, run: str, by: str) -> None:
    if root_of(draft, run).step.status == "cancelled":
        return
    root = _live_root(draft, run, "cancel")
    runs.unpause(draft, run)  # Its compensations must be able to run.
    note(draft, run, "cancel", by)
    behaviour_of(root).abort(root, Failure("cancelled", f"Cancelled by {by}."))


def pause(draft: Draft, run: str, by: str) -> None:
    _live_root(draft, run, "pause")
    draft.write(cells.paused(run), "1")
    note(draft, run, "pause", by)


def resume(draft: Draft, run: str, by: str) -> None:
    _live_root(draft, run, "resume")
    if runs.unpause(draft, run):
        note(draft, run, "resume", by)


def move_to_lane(draft: Draft, run: str, lane: str | None) -> None:
    """In local mode: have one command's worker serve the run, or with None any worker."""
    top = draft.spec(run).top
    if draft.read(cells.lane(top)) != lane:
        draft.write(cells.lane(top), lane)
        runs.nudge_all(draft, top)


def retry(draft: Draft, run: str, by: str) -> None:
    root = root_of(draft, run)
    if root.spec.parent is not None:
        raise ConflictError(f'Run "{run}" is a child run. Retry "{root.spec.top}", which goes on with it.')
    if root.step.status not in ("failed", "cancelled"):
        state = "has succeeded" if root.step.has_ended else "has not ended"
        raise ConflictError(f'Run "{run}" {state}. Only a failed or cancelled run can be retried.')
    fork = draft.read(cells.last_fork(run))
    if fork and draft.find_spec(fork):
        raise ConflictError(
            f'Run "{run}" was forked as "{fork}", so a retry would repeat what that does. '
            "Go on with the fork, or fork again to repeat it on purpose."
        )
    note(draft, run, "retry", by)
    runs.reopen(root)


def fork(draft: Draft, source: str, task: str, pinned: Pinned, run: str, by: str) -> None:
    root = root_of(draft, source)
    spec, tasks = root.spec, pinned.outline(root.spec.workflow).tasks
    if not root.step.has_ended:
        raise ConflictError(f'Run "{source}" has not ended. Wait for it or cancel it, then fork it.')
    if task not in tasks:
        raise InvalidError(f'Workflow "{spec.workflow}" has no task "{task}".{did_you_mean(task, tasks)}')
    if pinned.bundle.profile != spec.profile:
        raise ConflictError(
            f'Run "{source}" has the profile "{spec.profile}", not "{pinned.bundle.profile}". '
            "Deploy with that profile, or give `toolfleet fork` the project's PATH."
        )
    runs.keep_for_retention(draft, source)
    if runs.start(draft, pinned, spec.workflow, root.input, run, spec.mode, fork=Fork(source, task)):
        draft.write(cells.last_fork(source), run)
        note(draft, run, "fork", by, source=source, task=task)
