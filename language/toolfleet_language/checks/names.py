"""Every template of a workflow, checked against the names that it will see."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toolfleet_language.checks.order import Moment, Order
from toolfleet_language.checks.templates import (
    CALL_NAMES,
    Place,
    check_expression,
    check_templates,
    check_tool_templates,
)
from toolfleet_language.definitions.common import Template
from toolfleet_language.definitions.tasks import AgentTask, CollectionTask, LoopTask, Task, ToolTask, WaitTask
from toolfleet_language.grammar.nodes import Fields
from toolfleet_language.loading.workflows import Built
from toolfleet_language.runnable import walk

_TASK_NAMES = CALL_NAMES | {"tasks"}
_TEMPLATE_KEYS = ("with", "prompt", "message", "items", "duration", "wait_for", "signal")


def check_names(built: Built) -> None:
    order = Order(built.workflow.tasks)
    env = (built.workflow.env,)
    _Checker(built, order).check(built.workflow.tasks, _TASK_NAMES)
    check_templates(
        built.file.nodes.get("outputs"),
        Place(_TASK_NAMES | {"output"}, env, task_fault=partial(order.fault, None, "after")),
    )
    check_templates(built.file.nodes.get("concurrency"), Place(CALL_NAMES, env))


class _Checker:
    def __init__(self, built: Built, order: Order) -> None:
        self._built = built
        self._order = order
        self._checked: set[tuple[str, str, str]] = set()

    def check(self, tasks: Sequence[Task], names: frozenset[str]) -> None:
        if any(task.on_error or task.continue_on_error or getattr(task, "on_timeout", None) for task in tasks):
            names |= {"error"}
        for task in tasks:
            inside = names | _added_by(task)
            self._check_task(task, names, inside)
            self.check(task.children, inside)
            if task.compensate:
                self.check([task.compensate], names | {"output", "error"})

    def _place(self, task: Task, names: frozenset[str], moment: Moment) -> Place:
        return Place(
            names, (task.env, self._built.workflow.env), task_fault=partial(self._order.fault, task.id, moment)
        )

    def _check_task(self, task: Task, names: frozenset[str], inside: frozenset[str]) -> None:
        fields = self._built.tasks[task.id]
        before = self._place(task, names, "before")
        check_expression(fields, "if", before)
        for key in fields.nodes.keys() & _TEMPLATE_KEYS:
            check_templates(fields.at(key), before)
        for key in fields.nodes.keys() & {"config", "env"}:
            # These are rendered by each task inside that calls something, with the names that it has.
            below = names.union(*(_added_by(inner) for inner in walk([task])), {"error"} if task.children else ())
            check_templates(
                fields.at(key),
                replace(self._place(task, below, "after") if not task.children else Place(below), secrets=True),
            )
        waited = ("signal",) if isinstance(task, WaitTask) else ()
        if "condition" in fields:
            check_expression(fields, "condition", before.plus(*waited))
        if "filter" in fields:
            check_expression(fields, "filter", before.plus(*inside))
        if fields.nodes.keys() & {"outputs", "until"} and task.id not in self._built.faulty:
            after = self._place(task, names, "after").plus("output", "error", *waited)
            if isinstance(task, LoopTask):
                after = after.plus("index")
            check_expression(fields, "until", after)
            check_templates(
                fields.nodes.get("outputs"), after if "type" not in fields or fields["type"] != "aggregate" else before
            )
        if isinstance(task, ToolTask):
            self._check_tool(task.tool, task.env)
        if isinstance(task, AgentTask):
            self._check_agent_task(task, before)

    def _check_tool(self, tool_id: str, env: dict[str, Template]) -> None:
        if tool_id in self._built.reach.tool_fields and self._is_new("tool", tool_id, env):
            check_tool_templates(self._built.reach.tool_fields[tool_id], (env, self._built.workflow.env))

    def _check_agent_task(self, task: AgentTask, place: Place) -> None:
        agent = self._built.reach.agent_fields[task.agent]
        for action in agent.get("actions", ()):
            if "prompt" not in self._built.tasks[task.id] and action.get("prompt") == task.prompt:
                check_templates(action.at("prompt"), place)
        check_agent_templates(agent, place)
        if self._is_new("agent", task.agent, task.env):
            for tool in self._built.workflow.agents[task.agent].tools:
                if tool.kind == "tool":
                    self._check_tool(tool.id, task.env)
                elif tool.kind == "agent":
                    check_agent_templates(self._built.reach.agent_fields[tool.id], place)

    def _is_new(self, kind: str, name: str, env: dict[str, Template]) -> bool:
        key = (kind, name, repr(env))
        is_new = key not in self._checked
        self._checked.add(key)
        return is_new


def check_agent_templates(agent: Fields, place: Place) -> None:
    for key in ("instructions", "memory"):
        check_templates(agent.nodes.get(key), place)
    for tool in agent.get("tools", ()):
        check_templates(tool.nodes.get("with"), place)


def _added_by(task: Task) -> set[str]:
    """The names that a task gives to those inside it."""
    if isinstance(task, CollectionTask):
        return {task.item_var, task.index_var}
    return {"index"} if isinstance(task, LoopTask) else set()
