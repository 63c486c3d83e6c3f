"""Which of the worker's variables a bundle reads, and which tools get them."""

from collections.abc import Mapping
from typing import NamedTuple

from toolfleet_language.definitions.agents import KEY_VARIABLES
from toolfleet_language.definitions.bundle import Bundle, WebhookTrigger, Workflow
from toolfleet_language.definitions.common import Template
from toolfleet_language.definitions.tasks import Task
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.reachability import servers_of, tools_called, walk
from toolfleet_language.references import secrets_behind, variables_read


class Withheld(NamedTuple):
    """The keys of a task's `config` and `env` that a tool does not get."""

    config: frozenset[str] = frozenset()
    env: frozenset[str] = frozenset()


NOTHING = Withheld()


def secret_names(bundle: Bundle) -> set[str]:
    """The variables that must be set in the environment of a worker, or of `serve`."""
    names: set[str] = set()
    for workflow in bundle.workflows.values():
        names = names.union(*tool_secrets(workflow, forgiven=False).values())
        models = [model for agent in workflow.agents.values() for model in agent.models]
        templates: list[Template] = [[model.model, model.api_key, model.api_url] for model in models]
        names |= {KEY_VARIABLES.get(model.provider, "*") for model in models if model.api_key is None}
        templates += [binding.config for binding in workflow.bindings.values()]
        templates += [trigger.secret for trigger in workflow.triggers if isinstance(trigger, WebhookTrigger)]
        names |= _secrets(templates, workflow.env)
        for server in servers_of(workflow):
            names |= _secrets([server.args, server.env, server.url, server.headers], server.env, workflow.env)
    return names - {"*"}


def _secrets(template: Template, *layers: Mapping[str, Template]) -> set[str]:
    return secrets_behind(variables_read(template, forgiven=False), layers, forgiven=False)


def tool_secrets(workflow: Workflow, *, forgiven: bool = True) -> dict[str, set[str]]:
    """The secrets that each tool is given, by its own keys or by a task's."""
    secrets: dict[str, set[str]] = {}

    def give(tool: Tool, task: Task | None, withheld: Withheld = NOTHING) -> None:
        config, env = (task.config, task.env) if task else ({}, {})
        config = tool.config | {key: value for key, value in config.items() if key not in withheld.config}
        names = [*variables_read(config, forgiven=forgiven), *tool.env, *(env.keys() - withheld.env)]
        found = secrets_behind(names, (env, tool.env, workflow.env), forgiven=forgiven)
        secrets.setdefault(tool.id, set()).update(found)

    for task in walk(workflow.tasks):
        for tool in (workflow.tools[name] for name in tools_called(task, workflow)):
            give(tool, task)
            for reconciler in _reconcilers(tool, workflow):
                give(reconciler, task, withheld_from(reconciler, task, workflow))
    for name in workflow.tools.keys() - secrets.keys():
        give(workflow.tools[name], None)
    return secrets


def withheld_from(reconciler: Tool, task: Task, workflow: Workflow) -> Withheld:
    """A tool that reconciles must look where its task's call went, but gets only the secrets that it has a key for."""
    layers = (task.env, reconciler.env, workflow.env)
    named = {*reconciler.config, *(reconciler.config_schema or {}).get("properties", ())}
    unnamed = {key: variables_read({key: value}) for key, value in task.config.items() if key not in named}
    return Withheld(
        frozenset(key for key, variables in unnamed.items() if secrets_behind(variables, layers)),
        frozenset(name for name in task.env.keys() - reconciler.env.keys() if secrets_behind([name], layers)),
    )


def _reconcilers(tool: Tool, workflow: Workflow) -> list[Tool]:
    """A tool that reconciles may have one of its own."""
    chain: list[Tool] = []
    while tool.reconcile and (tool := workflow.tools[tool.reconcile]) not in chain:
        chain.append(tool)
    return chain
