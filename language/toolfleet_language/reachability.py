"""What a workflow holds, and the workflows that it can start."""

from collections.abc import Iterable, Iterator, Mapping

from toolfleet_language.definitions.agents import Agent, McpServer
from toolfleet_language.definitions.bundle import SignalTrigger, Workflow
from toolfleet_language.definitions.tasks import AgentTask, SignalTask, Task, ToolTask, WorkflowTask


def walk(tasks: Iterable[Task]) -> Iterator[Task]:
    """The tasks, and all those inside them, compensations included."""
    for task in tasks:
        yield task
        yield from walk((*task.children, task.compensate) if task.compensate else task.children)


def reachable(workflows: Mapping[str, Workflow], first: str, *, by_signal: bool = False) -> list[Workflow]:
    """A workflow, then all that it can start as child runs, and with `by_signal` through their triggers too."""
    found = {first: workflows[first]}
    waiting = [first]
    while waiting:
        workflow = workflows[waiting.pop()]
        children = [task.workflow for task in walk(workflow.tasks) if isinstance(task, WorkflowTask)]
        children += [tool.id for agent in workflow.agents.values() for tool in agent.tools if tool.kind == "workflow"]
        children += _triggered(workflows, workflow) if by_signal else []
        for child in children:
            if child in workflows and child not in found:
                found[child] = workflows[child]
                waiting.append(child)
    return list(found.values())


def _triggered(workflows: Mapping[str, Workflow], sender: Workflow) -> list[str]:
    names = {task.name for task in walk(sender.tasks) if isinstance(task, SignalTask) and task.run is None}
    return [
        workflow.id
        for workflow in workflows.values()
        for trigger in workflow.triggers
        if isinstance(trigger, SignalTrigger) and (trigger.name in names or any("{{" in name for name in names))
    ]


def servers_of(workflow: Workflow) -> list[McpServer]:
    return [server for agent in workflow.agents.values() for server in agent.mcps]


def agents_under(top: Agent, workflow: Workflow) -> list[Agent]:
    """An agent, then those that it can call within its run."""
    agents = [top]
    for agent in agents:
        called = (workflow.agents.get(tool.id) for tool in agent.tools if tool.kind == "agent")
        agents += [other for other in called if other and other not in agents]
    return agents


def tools_called(task: Task, workflow: Workflow) -> set[str]:
    """The tools that get this task's `config` and `env`."""
    if isinstance(task, AgentTask):
        agents = agents_under(workflow.agents[task.agent], workflow)
        return {tool.id for agent in agents for tool in agent.tools if tool.kind == "tool"}
    return {task.tool} if isinstance(task, ToolTask) else set()
