"""Keys that any task may have, on a task where they could do nothing."""

import re
from collections.abc import Iterator

import msgspec

from toolfleet_language.definitions.agents import Agent
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tasks import (
    AgentTask,
    AggregateTask,
    FailTask,
    RouterTask,
    SignalTask,
    Task,
    ToolTask,
    WaitTask,
    WorkflowTask,
)
from toolfleet_language.errors import TemplateError
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import tools_called, walk
from toolfleet_language.references import template_references

_CALLERS = ToolTask | AgentTask | WorkflowTask


def check_effects(built: Built) -> None:
    for task in walk(built.workflow.tasks):
        fields = built.tasks[task.id]
        for key, reason in _idle_keys(task, built) if task.id not in built.faulty else ():
            if key in fields:
                fields.at(key).complain(f'`{key}` has no effect on task "{task.id}": {reason}')


def _idle_keys(task: Task, built: Built) -> Iterator[tuple[str, str]]:
    yield from _idle_policy(task)
    if isinstance(task, FailTask):
        keys = ["outputs", "compensate", *([] if task.continue_on_error else ["on_success"])]
        yield from ((key, "it never succeeds. Remove it.") for key in keys)
    if built.tasks[task.id].keys() & {"queue", "config", "env", "with"}:
        yield from _idle_settings(task, built)


def _idle_policy(task: Task) -> Iterator[tuple[str, str]]:
    only_computes = isinstance(task, AggregateTask | FailTask | RouterTask) and not task.children
    if only_computes or isinstance(task, SignalTask):
        yield "timeout", "it ends as soon as it begins. Remove it."
    if only_computes or (isinstance(task, WaitTask) and task.wait_for is None):
        yield "retry", "every try would end the same way. Move it to the task around the work that is to be retried."


def _idle_settings(task: Task, built: Built) -> Iterator[tuple[str, str]]:
    # A call's compensation does not inherit what is set for that call.
    reached: list[Task] = [task] if isinstance(task, _CALLERS) else list(walk([task]))
    if any(each.id in built.faulty for each in reached):
        return
    asks_model = any(isinstance(each, AgentTask) for each in reached)
    calls_tool = any(tools_called(each, built.workflow) for each in reached)
    fix = "Remove it."
    if any(isinstance(each, WorkflowTask) for each in reached):
        fix = "It does not reach a child run. Set it there, or pass the value in `with`."
    if not calls_tool and not _lost_a_tool(reached, built):
        yield "config", "it calls no tool. " + ("A model's settings go under `model`." if asks_model else fix)
    if not (calls_tool or asks_model):
        yield "queue", f"it calls no tool or model. {fix}"
        if not _mentions(task, "env", apart_from="env"):
            yield "env", f"it calls no tool or model, and no template in it reads `env`. {fix}"
    if isinstance(task, AgentTask) and not _shows_input(task, built.workflow.agents[task.agent]):
        yield "with", "the model sees only the prompt and the instructions, and neither reads `input`. Read it there."
    if not (isinstance(task, _CALLERS) or asks_model or _mentions(task, "input", apart_from="with_")):
        yield "with", "it becomes `input` inside the task, and no template there reads `input`. Read it, or remove it."


def _shows_input(task: AgentTask, agent: Agent) -> bool:
    readers = [
        task.prompt,
        agent.instructions,
        agent.memory and agent.memory.key,
        *(tool.fixed for tool in agent.tools),
    ]
    try:
        return not task.prompt or any("input" in each.path[:2] for each in template_references(readers))
    except TemplateError:
        return True  # Reported where templates are checked.


def _lost_a_tool(tasks: list[Task], built: Built) -> bool:
    """Whether an agent lists tools of which none could be built, which has been reported."""
    agents = (task.agent for task in tasks if isinstance(task, AgentTask))
    return any(built.reach.agent_fields[name].get("tools") and not built.workflow.agents[name].tools for name in agents)


def _mentions(task: Task, name: str, *, apart_from: str) -> bool:
    """By its text alone, since an expression needs no braces and one variable may be read through another."""
    texts = _texts(msgspec.to_builtins(task) | {apart_from: None})
    return any(re.search(rf"\b{name}\b", text) for text in texts)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*(key for key in value if "{{" in key), *value.values()]
    if isinstance(value, list | tuple):
        for member in value:
            yield from _texts(member)
    elif isinstance(value, str):
        yield value
