"""Which bundle is current for each project, and the schedules that come with it."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from toolfleet_language.definitions.bundle import Schedule, SignalTrigger, WebhookTrigger, Workflow
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import did_you_mean
from toolfleet_scheduler import cells
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner import runs
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import ConflictError, Draft, NotFoundError
from toolfleet_scheduler.planner.node import fingerprint
from toolfleet_scheduler.records import Deployment, Timetable


def current(draft: Draft) -> dict[str, Deployment]:
    return draft.load(cells.DEPLOYMENTS, dict[str, Deployment]) or {}


def find(draft: Draft, name: str) -> tuple[Pinned, str]:
    """The current bundle and workflow id for `ID` or `PROJECT/ID`."""
    deployed = current(draft)
    wanted, _, workflow = name.rpartition("/")
    projects = [p for p, found in deployed.items() if workflow in found.workflows and wanted in ("", p)]
    if len(projects) == 1:
        return draft.snapshot.bundle(deployed[projects[0]].bundle), workflow
    if projects:
        choices = " or ".join(f"{project}/{workflow}" for project in sorted(projects))
        raise ConflictError(f'Several projects have a workflow "{workflow}". Say {choices}.')
    known = [f"{p}/{each}" if wanted else each for p, found in deployed.items() for each in found.workflows]
    hint = did_you_mean(name, known) or " Deploy it with `toolfleet deploy PATH`."
    raise NotFoundError(f'No workflow "{name}" is deployed.{hint}')


def deploy(draft: Draft, pinned: Pinned) -> None:
    bundle, deployed = pinned.bundle, current(draft)
    triggers = [trigger for workflow in bundle.workflows.values() for trigger in workflow.triggers]
    hooks = tuple(trigger.slug for trigger in triggers if isinstance(trigger, WebhookTrigger))
    for project, other in deployed.items():
        if project != bundle.project and (shared := set(hooks) & set(other.hooks)):
            raise ConflictError(f'Project "{project}" has the webhook "{min(shared)}" already. Choose another slug.')
    before: dict[str, Workflow] = {}
    if old := deployed.get(bundle.project):
        before = draft.snapshot.bundle(old.bundle).bundle.workflows
        draft.pin(old.bundle, -1)
    draft.pin(pinned.digest, 1)
    for workflow in before.keys() | bundle.workflows.keys():
        was, now = (found.schedule if (found := side.get(workflow)) else None for side in (before, bundle.workflows))
        if _timing(was) != _timing(now):
            _set_timetable(draft, f"{bundle.project}/{workflow}", now)
    signals = tuple(trigger.name for trigger in triggers if isinstance(trigger, SignalTrigger))
    deployed[bundle.project] = Deployment(pinned.digest, draft.now, tuple(bundle.workflows), signals, hooks)
    draft.save(cells.DEPLOYMENTS, deployed)


def fire_schedule(draft: Draft, name: str) -> None:
    """After downtime this starts one run, for the latest instant that was missed."""
    pinned, workflow = find(draft, name)
    schedule, timetable = pinned.outline(workflow).workflow.schedule, draft.load(cells.timetable(name), Timetable)
    assert schedule is not None and timetable is not None
    due = timetable.due
    while (following := _next_instant(schedule, due)) <= draft.now:
        due = following
    instant = datetime.fromtimestamp(due, ZoneInfo(schedule.timezone))
    last = timetable.last_run
    overlaps = last is not None and draft.find_spec(last) is not None and draft.read(cells.ended(last)) is None
    if not (overlaps and schedule.overlap == "skip"):
        last = runs.new_id(workflow, f"{instant.astimezone(UTC):%Y%m%dT%H%M%SZ}-{fingerprint(name)[:8]}")
        runs.start(draft, pinned, workflow, schedule.input, last, Mode(), scheduled_at=instant.isoformat())
    draft.save(cells.timetable(name), Timetable(following, last))
    draft.changes.timers[Event(FLEET, name, "schedule")] = following


def _timing(schedule: Schedule | None) -> tuple[str, str] | None:
    return None if schedule is None else (schedule.cron, schedule.timezone)


def _set_timetable(draft: Draft, name: str, schedule: Schedule | None) -> None:
    old = draft.load(cells.timetable(name), Timetable)
    due = None if schedule is None else _next_instant(schedule, draft.now)
    draft.changes.timers[Event(FLEET, name, "schedule")] = due
    if due is None:
        draft.write(cells.timetable(name), None)
    else:
        draft.save(cells.timetable(name), Timetable(due, old.last_run if old else None))


def _next_instant(schedule: Schedule, after: float) -> float:
    instants = CronSim(schedule.cron, datetime.fromtimestamp(after, ZoneInfo(schedule.timezone)))
    # In the hour that happens twice, cronsim may offer an instant of its first pass.
    return next(due for instant in instants if (due := instant.timestamp()) > after)
