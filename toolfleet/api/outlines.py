"""What any reader may see of a definition."""

from typing import Any

from msgspec.structs import replace

from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.tasks import (
    CollectionTask,
    CompositeTask,
    LoopTask,
    ParallelTask,
    RouterTask,
    Task,
)


def outline(workflow: Workflow) -> Workflow:
    """Its tasks and schemas. Code, `config` and `env` stay out, since people write passwords into them."""
    return Workflow(
        id=workflow.id,
        tasks=tuple(map(_bare, workflow.tasks)),
        description=workflow.description,
        version=workflow.version,
        input_schema=workflow.input_schema,
        output_schema=workflow.output_schema,
    )


def _bare(task: Task) -> Task:
    nested: dict[str, Any] = {}
    if isinstance(task, CompositeTask | ParallelTask):
        nested["tasks"] = tuple(map(_bare, task.tasks))
    elif isinstance(task, CollectionTask | LoopTask):
        nested["task"] = _bare(task.task)
    elif isinstance(task, RouterTask):
        nested["routes"] = {value: to if isinstance(to, str) else _bare(to) for value, to in task.routes.items()}
    return replace(task, config={}, env={}, compensate=task.compensate and _bare(task.compensate), **nested)
