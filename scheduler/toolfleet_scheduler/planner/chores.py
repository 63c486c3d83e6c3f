"""Timers that belong to no run: schedules, permits of rate limits, and expiry."""

from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.planner import deployments, runs
from toolfleet_scheduler.planner.changes import Event
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.records import Gate

_EXPIRING = {
    "expire-key": (cells.key_record, cells.key_output),
    "expire-memory": (cells.memory,),
    "expire-delivery": (cells.delivery,),
}


def plan(draft: Draft, event: Event) -> None:
    name = event.path
    if event.kind == "schedule":
        deployments.fire_schedule(draft, name)
    elif event.kind == "release":
        draft.changes.gates.append(("release", Gate("rate", name, ""), decode(event.detail, Event)))
    elif event.kind == "expire-run":
        _expire_run(draft, name)
    elif draft.changes.timers.get(event) is None:  # Or else this same commit has renewed it.
        for cell in _EXPIRING[event.kind]:
            draft.write(cell(name), None)


def _expire_run(draft: Draft, run: str) -> None:
    spec = draft.find_spec(run)
    if spec is None or draft.read(cells.ended(run)) is None:
        return
    parent = draft.find_spec(spec.parent.run) if spec.parent else None
    if parent is not None and parent.created_at <= spec.created_at:
        # Its parent's output and retry depend on it.
        draft.changes.timers[runs.expiry(run)] = draft.now + min(3600, draft.rules.limits.retention_seconds)
    else:
        draft.changes.deleted.append(spec)
        draft.pin(spec.bundle, -1)
