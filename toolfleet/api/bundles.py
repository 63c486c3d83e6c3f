"""A bundle that comes over HTTP may not be a build's. This refuses what would break starts or the schedulers."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from cronsim import CronSim, CronSimError

from toolfleet_language.definitions.bundle import Bundle, Schedule, Workflow
from toolfleet_language.definitions.common import Schema
from toolfleet_language.definitions.tasks import AgentTask, ToolTask, WorkflowTask
from toolfleet_language.errors import InvalidError, TemplateError
from toolfleet_language.expressions.times import time_zone
from toolfleet_language.reachability import walk
from toolfleet_language.values import shown


def check_bundle(bundle: Bundle) -> None:
    if fault := next(_faults(bundle), None):
        raise InvalidError(f"The bundle is unsound: {fault}. Build it with `Client.deploy`.")


def _faults(bundle: Bundle) -> Iterator[str]:
    for name in (bundle.project, *bundle.workflows):
        if not name or "/" in name:
            yield f"{shown(name)} is not an id"
    for name, workflow in bundle.workflows.items():
        if name != workflow.id:
            yield f"workflow {shown(workflow.id)} is filed under {shown(name)}"
        yield from _task_faults(bundle, workflow)
        if workflow.schedule is not None:
            yield from _schedule_faults(workflow.schedule)
        if workflow.input_schema is not None:
            yield from _schema_faults(workflow.input_schema)


def _task_faults(bundle: Bundle, workflow: Workflow) -> Iterator[str]:
    tasks = list(walk(workflow.tasks))
    ids = Counter(task.id for task in tasks)
    for task in tasks:
        if ids[task.id] > 1:
            yield f"several tasks have the id {shown(task.id)}"
        if (
            not {task.next, task.on_error, *task.depends_on} - {None} <= ids.keys()
            or (isinstance(task, ToolTask) and task.tool not in workflow.tools)
            or (isinstance(task, AgentTask) and task.agent not in workflow.agents)
            or (isinstance(task, WorkflowTask) and task.workflow not in bundle.workflows)
        ):
            yield f"task {shown(task.id)} names something that is not defined"


def _schedule_faults(schedule: Schedule) -> Iterator[str]:
    try:
        next(CronSim(schedule.cron, datetime(2000, 1, 1, tzinfo=time_zone(schedule.timezone))))
    except (CronSimError, StopIteration, TemplateError):
        yield f"the schedule {shown(schedule.cron)} in {shown(schedule.timezone)} never comes due"


def _schema_faults(schema: Schema) -> Iterator[str]:
    from jsonschema import SchemaError
    from jsonschema.validators import Draft202012Validator, validator_for

    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        yield f"an input schema is invalid at {error.json_path}"
