"""Every template of a workflow, checked against the names that it will see."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toolfleet_language.checks.order import Order
from toolfleet_language.checks.templates import (
    CALL_NAMES,
    Place,
    check_agent_templates,
    check_expression,
    check_templates,
    check_tool_templates,
)
from toolfleet_language.definitions.tasks import (
    AgentTask,
    AggregateTask,
    CollectionTask,
    LoopTask,
    Task,
    ToolTask,
    WaitTask,
)
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import walk

_TASK_NAMES = CALL_NAMES | {"tasks"}
_RENDERED_FIRST = ("with", "prompt", "message", "items", "duration", "wait_for", "signal")


def check_names(built: Built) -> None:
    order = Order(built.workflow.tasks)
    env = (built.workflow.env,)
    _Checker(built, order).check(built.workflow.tasks, _TASK_NAMES)
    check_templates(built.file.nodes.get("outputs"), Place(_TASK_NAMES, env, task_fault=order.fault_at_end))
    check_templates(built.file.nodes.get("concurrency"), Place(CALL_NAMES, env))


class _Checker:
    def __init__(self, built: Built, order: Order) -> None:
        self._built = built
        self._order = order
        self._checked_tools: set[tuple[str, str]] = set()

    def check(self, tasks: Sequence[Task], names: frozenset[str]) -> None:
        if any(task.on_error or task.continue_on_error or getattr(task, "on_timeout", None) for task in tasks):
            names |= {"error"}
        for task in tasks:
            env = (task.env, self._built.workflow.env)
            before = Place(names, env, task_fault=partial(self._order.fault_before, task.id))
            self._check_start(task, before)
            self._check_end(task, before)
            self._check_callee(task, before)
            self.check(task.children, names | _added_by(task))
            if task.compensate:
                self.check([task.compensate], names | {"output", "error"})

    def _check_start(self, task: Task, place: Place) -> None:
        fields = self._built.tasks[task.id]
        check_expression(fields, "if", place)
        for key in fields.nodes.keys() & _RENDERED_FIRST:
            check_templates(fields.at(key), place)
        for key in fields.nodes.keys() & {"condition", "filter"}:
            check_expression(
                fields, key, place.plus("signal") if isinstance(task, WaitTask) else place.plus(*_added_by(task))
            )
        for key in fields.nodes.keys() & {"config", "env"}:
            check_templates(fields.at(key), replace(_for_all_inside(task, place), secrets=True))

    def _check_end(self, task: Task, before: Place) -> None:
        fields = self._built.tasks[task.id]
        if "outputs" not in fields and "until" not in fields:
            return
        place = replace(before.plus("output"), task_fault=partial(self._order.fault_after, task.id))
        if isinstance(task, AggregateTask) and task.id not in self._built.faulty:
            place = before
        elif isinstance(task, LoopTask):
            place = place.plus("index")
        elif isinstance(task, WaitTask):
            place = place.plus("signal")
        check_expression(fields, "until", place)
        check_templates(fields.nodes.get("outputs"), place)

    def _check_callee(self, task: Task, place: Place) -> None:
        if isinstance(task, ToolTask):
            self._check_tool(task.tool, place)
        if not isinstance(task, AgentTask):
            return
        agents = self._built.reach.agent_fields
        check_agent_templates(agents[task.agent], place, prompt=task.prompt)
        for tool in self._built.workflow.agents[task.agent].tools:
            if tool.kind == "tool":
                self._check_tool(tool.id, place)
            elif tool.kind == "agent":
                check_agent_templates(agents[tool.id], place)

    def _check_tool(self, tool_id: str, caller: Place) -> None:
        key = (tool_id, repr(caller.env[0]))
        if key not in self._checked_tools:
            self._checked_tools.add(key)
            check_tool_templates(self._built.reach.tool_fields[tool_id], caller.env)


def _added_by(task: Task) -> set[str]:
    """The names that a task gives to those inside it."""
    if isinstance(task, CollectionTask):
        return {task.item_var, task.index_var}
    return {"index"} if isinstance(task, LoopTask) else set()


def _for_all_inside(task: Task, place: Place) -> Place:
    """`config` and `env` are handed down, and rendered with the names of whichever task uses them."""
    return Place(place.names.union({"error"}, *map(_added_by, walk([task])))) if task.children else place
