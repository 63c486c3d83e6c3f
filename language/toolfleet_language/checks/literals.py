"""Values written in the files that can never fit their schema."""

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING

from toolfleet_language.defaults import with_defaults
from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.common import Schema, Template
from toolfleet_language.definitions.tasks import AgentTask, ToolTask, WorkflowTask
from toolfleet_language.errors import SchemaError
from toolfleet_language.grammar.nodes import Node
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import walk
from toolfleet_language.schemas import explain, faults
from toolfleet_language.templates import is_template

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MOST_FAULTS = 20
# Rules that look only at which keys or how many items there are, whatever templates give for their values.
_OF_STRUCTURE = {"type", "required", "additionalProperties", "minItems", "maxItems", "minProperties", "maxProperties"}


def check_literals(built: Built, workflows: Mapping[str, Workflow]) -> None:
    workflow = built.workflow
    for task in walk(workflow.tasks):
        fields = built.tasks[task.id]
        if "with" not in fields and fields.unknown:
            continue  # A misspelt `with` was reported.
        if isinstance(task, ToolTask):
            tool = workflow.tools[task.tool]
            _check(tool.input_schema, task.with_, fields.at("with"), f'the input of tool "{tool.id}"')
            node = fields.at("config") if task.config else built.reach.tool_fields[tool.id].at("config")
            _check(tool.config_schema, tool.config | task.config, node, f'the config of tool "{tool.id}"', secret=True)
        elif isinstance(task, AgentTask) and task.with_ is not None:
            _check(task.input_schema, task.with_, fields.at("with"), f'the input of agent "{task.agent}"')
        elif isinstance(task, WorkflowTask) and task.with_ is not None and task.workflow in workflows:
            _check(
                workflows[task.workflow].input_schema,
                task.with_,
                fields.at("with"),
                f'the input of workflow "{task.workflow}"',
            )
    if workflow.schedule:
        given = {} if workflow.schedule.input is None else workflow.schedule.input
        _check(workflow.input_schema, given, built.file.at("schedule", "input"), "the schedule's input")
    if workflow.outputs is not None:
        _check(
            workflow.output_schema, workflow.outputs, built.file.at("outputs"), "the workflow's output", defaults=False
        )


def _check(
    schema: Schema | None, value: Template, node: Node, subject: str, *, secret: bool = False, defaults: bool = True
) -> None:
    if schema is None or (isinstance(value, str) and is_template(value)):
        return
    try:
        found = faults(schema, with_defaults(schema, value) if defaults else value)
        for fault in islice((fault for fault in found if _is_certain(fault, value)), _MOST_FAULTS):
            node.at(*fault.absolute_path).complain(f"{subject} breaks its schema: {explain(fault, secret=secret)}")
    except SchemaError as error:
        node.complain(f"{subject} cannot be checked: {error}")


def _is_certain(fault: "ValidationError", whole: Template) -> bool:
    """Whether the fault stands whatever the templates give."""
    if not is_template(whole):
        return True
    if {"then", "else", "unevaluatedProperties", "unevaluatedItems"} & set(fault.absolute_schema_path):
        return False
    if _has_template_key(whole):
        return False
    return not is_template(fault.instance) or (not isinstance(fault.instance, str) and fault.validator in _OF_STRUCTURE)


def _has_template_key(value: Template) -> bool:
    if isinstance(value, dict):
        return any(is_template(key) or _has_template_key(member) for key, member in value.items())
    return isinstance(value, list) and any(map(_has_template_key, value))
