"""Reading the fleet as a whole: its runs, workflows and queues."""

from collections import Counter
from typing import get_args

from toolfleet_language.definitions.bundle import SignalTrigger, WebhookTrigger
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import deployments
from toolfleet_scheduler.queues import engine_queue
from toolfleet_scheduler.records import FOR_PEOPLE, Ref, RunStatus, Timetable
from toolfleet_scheduler.reports import run_views
from toolfleet_scheduler.store import keys, members
from toolfleet_scheduler.store.store import Store
from toolfleet_scheduler.views import QueueView, RunPage, WorkflowView

STATUSES: tuple[RunStatus, ...] = get_args(RunStatus)
_SCAN = 2000


def run_page(
    store: Store, workflow: str | None, status: str | None, search: str, cursor: str | None, limit: int
) -> RunPage:
    """Newest first. `search` is a part of the id."""
    if status is not None and status not in STATUSES:
        raise InvalidError(f'"{status}" is not one of {", ".join(STATUSES)}.{did_you_mean(status, STATUSES)}')
    last = _parse_cursor(cursor)
    indexes = [keys.runs(name, status or keys.ANY) for name in _full_names(store, workflow)]
    found = sorted((hit for index in indexes for hit in _newest(store, index, search, last, limit + 1)), reverse=True)
    page = found[:limit]
    following = f"{page[-1][0]!r}/{page[-1][1]}" if page and len(found) > limit else None
    return RunPage(run_views(store.view(), [run for _, run in page]), following)


def _parse_cursor(cursor: str | None) -> tuple[float, str]:
    created, _, run = (cursor or "inf/").partition("/")
    try:
        if float(created) >= 0:
            return float(created), run
    except ValueError:
        pass
    raise InvalidError("That is not a cursor. Pass the `next` of a page.")


def _newest(store: Store, index: str, search: str, last: tuple[float, str], most: int) -> list[tuple[float, str]]:
    found: list[tuple[float, str]] = []
    # Runs that were started together share a time, so the page may begin among equal scores.
    offset, size = store.connection.call("ZCOUNT", index, f"({last[0]!r}", "+inf"), _SCAN if search else most
    while len(found) < most:
        with store.connection.translating():
            batch = store.connection.redis.zrevrange(index, offset, offset + size - 1, withscores=True)
        found += [(created, run) for run, created in batch if (created, run) < last and search in run]
        if len(batch) < size:
            break
        offset += size
    return found[:most]


def _full_names(store: Store, workflow: str | None) -> list[str]:
    if workflow is None or "/" in workflow:
        return [workflow or keys.ANY]
    return [name for name in store.connection.call("SMEMBERS", keys.WORKFLOWS) if name.endswith(f"/{workflow}")]


def run_counts(store: Store, workflow: str | None) -> dict[str, int]:
    wanted = [(status, keys.runs(name, status)) for name in _full_names(store, workflow) for status in STATUSES]
    counts: dict[str, int] = dict.fromkeys(STATUSES, 0)
    for (status, _), count in zip(
        wanted, store.connection.call_all([("ZCARD", key) for _, key in wanted]), strict=True
    ):
        counts[status] += count
    return counts


def ask_counts(store: Store) -> dict[str, int]:
    draft, refs = store.view(), [Ref.parse(ref) for ref in store.connection.call("ZRANGE", keys.ASKS, 0, -1)]
    draft.peek_all(map(cells.step, refs))
    kinds = Counter[str](step.blocker.kind for step in map(draft.step, refs) if step and step.blocker)
    return {kind: kinds[kind] for kind in sorted(FOR_PEOPLE)}


def totals(store: Store) -> list[tuple[str, str, int]]:
    counts = store.connection.call("HGETALL", keys.TOTALS)
    parts = ((field.removeprefix("runs ").rpartition(" "), count) for field, count in sorted(counts.items()))
    return [(workflow, status, int(count)) for (workflow, _, status), count in parts]


def workflows(store: Store) -> list[WorkflowView]:
    draft, views = store.view(), []
    for project, deployment in sorted(deployments.current(draft).items()):
        bundle = store.bundles.get(deployment.bundle).bundle
        for workflow in bundle.workflows.values():
            schedule = workflow.schedule
            timetable = draft.load(cells.timetable(f"{project}/{workflow.id}"), Timetable) if schedule else None
            view = WorkflowView(
                project=project,
                id=workflow.id,
                description=workflow.description,
                version=workflow.version,
                profile=bundle.profile,
                deployed_at=deployment.at,
                input_schema=workflow.input_schema,
                output_schema=workflow.output_schema,
                cron=schedule.cron if schedule else None,
                timezone=schedule.timezone if schedule else None,
                next_run_at=timetable.due if timetable else None,
                signals=[trigger.name for trigger in workflow.triggers if isinstance(trigger, SignalTrigger)],
                webhooks=[trigger.slug for trigger in workflow.triggers if isinstance(trigger, WebhookTrigger)],
            )
            views.append(view)
    return views


def queues(store: Store) -> list[QueueView]:
    """Those that a worker serves or a step waits in. One that exists only for adoption shows while it is in use."""
    connection = store.connection
    served = [queue for member in members.alive(connection) for queue in member.queues]
    views = []
    for name in sorted({*served, *connection.call("SMEMBERS", keys.QUEUES)}):
        with connection.translating():
            oldest = connection.redis.zrange(keys.ready(name), 0, 0, withscores=True)
        if oldest or (name in served and not name.startswith(engine_queue(""))):
            age = max(0.0, connection.now() - oldest[0][1]) if oldest else 0.0
            views.append(QueueView(name, connection.call("ZCARD", keys.ready(name)), age, served.count(name)))
    return views
