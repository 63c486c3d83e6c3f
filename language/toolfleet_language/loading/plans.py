"""Workflows that a model wrote. A plan arranges what the project has, and can give itself nothing new."""

from toolfleet_language.grammar.nodes import Fields, Node, Source
from toolfleet_language.grammar.yaml_file import parse_yaml
from toolfleet_language.loading.catalog import Catalog
from toolfleet_language.loading.files import Files
from toolfleet_language.loading.layout import workflow_file
from toolfleet_language.loading.tasks import all_tasks
from toolfleet_language.values import format_size

_WORKFLOW_KEYS = {"resource", "id", "description", "version", "schema", "tasks", "outputs", "timeout", "budget"}
_REFUSED_TASK_KEYS = ("config", "env", "queue")


def read_plan(text: str, files: Files, catalog: Catalog) -> Fields:
    """The plan's keys, without those that it may not have, which are reported."""
    source = Source(files.root / "plan.yaml", "plan.yaml", files.problems)
    if len(text) > files.limits.definition_bytes:
        raise Node(None, source, 1).refuse(
            f"the plan is larger than the limit of {format_size(files.limits.definition_bytes)}"
        )
    plan = workflow_file(
        parse_yaml(text.removeprefix("\ufeff").encode(errors="replace").decode(), source, files.limits)
    )
    for key in plan.nodes.keys() - _WORKFLOW_KEYS:
        plan.nodes.pop(key).complain(
            f"a plan cannot have `{key}`. Remove it: tasks name the project's tools and agents by id."
        )
        plan.pop(key, None)
    models = {model.get("id") for model in catalog.models}
    for task in all_tasks(plan.get("tasks", ())):
        for key in task.nodes.keys() & _REFUSED_TASK_KEYS:
            task.pop(key, None)
            task.nodes.pop(key).complain(
                f"a task of a plan cannot have `{key}`. Remove it, and pass values through `with`."
            )
        if any(choice.get("id") not in models - {None} for choice in task.get("model", ())):
            task.at("model").complain(
                "a plan cannot define a model. Remove `model`, or name an entry of the project's `models`."
            )
            del task["model"]
    return plan
