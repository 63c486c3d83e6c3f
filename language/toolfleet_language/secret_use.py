"""Which of the worker's variables a bundle reads."""

from collections.abc import Mapping

from toolfleet_language.definitions.agents import KEY_VARIABLES
from toolfleet_language.definitions.bundle import Bundle, WebhookTrigger, Workflow
from toolfleet_language.definitions.common import Template
from toolfleet_language.definitions.tasks import AgentTask, ToolTask
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.reachability import servers_of, walk
from toolfleet_language.references import secrets_behind, variables_read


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

    def given(tool: Tool, config: dict[str, Template], env: dict[str, Template]) -> set[str]:
        names = [*variables_read(tool.config | config, forgiven=forgiven), *tool.env, *env]
        return secrets_behind(names, (env, tool.env, workflow.env), forgiven=forgiven)

    tasks = [task for task in walk(workflow.tasks) if isinstance(task, ToolTask | AgentTask)]
    called_plainly = {tool.id for agent in workflow.agents.values() for tool in agent.tools}
    secrets: dict[str, set[str]] = {name: set() for name in workflow.tools}
    adjusted = set()
    for task in tasks:
        if isinstance(task, ToolTask) and not (task.config or task.env):
            called_plainly.add(task.tool)
        elif task.config or task.env:
            names = (
                [task.tool] if isinstance(task, ToolTask) else [tool.id for tool in workflow.agents[task.agent].tools]
            )
            for name in secrets.keys() & names:
                secrets[name] |= given(workflow.tools[name], task.config, task.env)
                adjusted.add(name)
    for name in secrets.keys() - (adjusted - called_plainly):
        secrets[name] |= given(workflow.tools[name], {}, {})
    return secrets
