"""Whether a workflow of a bundle can run in a given mode, and what it then needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolfleet_language.definitions.agents import Agent, McpServer
from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.definitions.testing import Mode, Scenario
from toolfleet_language.definitions.tools import PATH_KINDS, Mock, Tool
from toolfleet_language.errors import DefinitionError, Problem, did_you_mean
from toolfleet_language.reachability import reachable, servers_of
from toolfleet_language.secret_use import tool_secrets

WORKSPACE = "workspace"


def scenario_of(workflow: Workflow, mode: Mode) -> Scenario:
    """Empty if the run has none."""
    return workflow.scenarios.get(mode.scenario or "") or Scenario()


def mock_for(workflow: Workflow, tool_id: str, mode: Mode) -> Mock | None:
    """What answers in place of a tool, or of an MCP server's `SERVER.TOOL`; None if it runs for real."""
    if not mode.mock:
        return None
    tool = workflow.tools.get(tool_id)
    chosen = scenario_of(workflow, mode).tools.get(tool_id, tool.mock if tool else None)
    return chosen if isinstance(chosen, Mock) else None


def check_runnable(bundle: Bundle, workflow_id: str, mode: Mode, *, fleet: bool) -> None:
    """Raise `DefinitionError` with all that would stop this workflow, or one that it can start."""
    if workflow_id not in bundle.workflows:
        message = f'project "{bundle.project}" has no workflow "{workflow_id}".'
        raise DefinitionError([Problem("", message + _choices(workflow_id, bundle.workflows))])
    first = bundle.workflows[workflow_id]
    if mode.scenario is not None and mode.scenario not in first.scenarios:
        message = f'workflow "{workflow_id}" has no scenario "{mode.scenario}".'
        raise DefinitionError([Problem(first.where, message + _choices(mode.scenario, first.scenarios))])
    problems = [
        problem
        for workflow in reachable(bundle.workflows, workflow_id)
        for problem in _Check(workflow, bundle.profile, mode, fleet).problems()
    ]
    if problems:
        raise DefinitionError(list(dict.fromkeys(problems)))


def check_profile(bundle: Bundle, *, fleet: bool) -> None:
    """Raise `DefinitionError` unless the profile binds all that real runs need. A mocked tool may have `mock_only`."""
    problems = [
        problem
        for workflow in bundle.workflows.values()
        for problem in _Check(workflow, bundle.profile, Mode(), fleet).binding_problems()
    ]
    if problems:
        raise DefinitionError(list(dict.fromkeys(problems)))


def needs_sandbox(bundle: Bundle, workflow_id: str, mode: Mode) -> bool:
    for workflow in reachable(bundle.workflows, workflow_id):
        if any((mock_for(workflow, tool.id, mode) or tool).code for tool in workflow.tools.values()):
            return True
        for server in servers_of(workflow):
            mocks = [mock_for(workflow, name, mode) for name in _mentioned(server, scenario_of(workflow, mode))]
            if any(mock and mock.code for mock in mocks):
                return True
            if server.is_sandboxed and is_contacted(server, workflow, mode):
                return True
    return False


def _choices(name: str, known: Iterable[str]) -> str:
    return did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."


def _mentioned(server: McpServer, scenario: Scenario) -> list[str]:
    return [name for name in scenario.tools if name.startswith(f"{server.id}.")]


def is_contacted(server: McpServer, workflow: Workflow, mode: Mode) -> bool:
    """A mocked run reaches a server only if its scenario makes one of the server's tools `real`."""
    scenario = scenario_of(workflow, mode)
    return not mode.mock or any(scenario.tools[name] == "real" for name in _mentioned(server, scenario))


@dataclass(frozen=True)
class _Check:
    workflow: Workflow
    profile: str
    mode: Mode
    fleet: bool

    def problems(self) -> Iterator[Problem]:
        secrets = tool_secrets(self.workflow) if self.mode.mock else {}
        for tool in self.workflow.tools.values():
            if mock_for(self.workflow, tool.id, self.mode) is None:
                yield from self._real_tool(tool, secrets.get(tool.id, set()))
        for agent in self.workflow.agents.values():
            yield from self._agent(agent)
        for server in servers_of(self.workflow):
            if is_contacted(server, self.workflow, self.mode):
                yield from self._resources(f'MCP server "{server.id}"', server.resources, server.where)

    def binding_problems(self) -> Iterator[Problem]:
        workflow = self.workflow
        mock_only = {name for name, binding in workflow.bindings.items() if binding.mock_only}
        mocked = {name for each in workflow.scenarios.values() for name, mock in each.tools.items() if mock != "real"}
        for tool in workflow.tools.values():
            eased = mock_only if tool.mock is not None or tool.id in mocked else set()
            yield from self._resources(f'tool "{tool.id}"', [n for n in tool.resources if n not in eased], tool.where)
        for server in servers_of(workflow):
            yield from self._resources(f'MCP server "{server.id}"', server.resources, server.where)

    def _real_tool(self, tool: Tool, secrets: set[str]) -> Iterator[Problem]:
        reaches = {"network access": tool.network != "none", "resources": tool.resources, "secrets": secrets}
        reasons = [reason for reason, has in reaches.items() if has]
        if self.mode.mock and reasons and tool.id not in scenario_of(self.workflow, self.mode).tools:
            yield Problem(
                tool.where,
                f'tool "{tool.id}" has {" and ".join(reasons)}, so a mocked run will not call it. Give it a `mock`,'
                f" or say `{tool.id}: real` under the scenario's `tools`.",
            )
        else:
            yield from self._resources(f'tool "{tool.id}"', tool.resources, tool.where)

    def _resources(self, user: str, names: Iterable[str], where: str) -> Iterator[Problem]:
        for name in names:
            binding = self.workflow.bindings.get(name)
            needs = f'{user} needs the resource "{name}", which'
            if binding is None:
                if name != WORKSPACE or self.fleet:
                    fix = f"Add it under `profiles.{self.profile}.bindings`, or choose another profile with --profile."
                    yield Problem(where, f'{needs} profile "{self.profile}" does not bind. {fix}')
            elif binding.mock_only:
                fix = "Mock the tool, or choose another profile."
                yield Problem(binding.where, f'{needs} is `mock_only` in profile "{self.profile}". {fix}')
            elif self.fleet and binding.kind in PATH_KINDS and not binding.shared:
                fix = "Add `shared: true` if that is the same storage on every worker that serves the tool's queue."
                yield Problem(binding.where, f"{needs} is a path, and a fleet has many hosts. {fix}")

    def _agent(self, agent: Agent) -> Iterator[Problem]:
        if self.mode.mock and agent.id not in scenario_of(self.workflow, self.mode).agents:
            scripted = [name for name, scenario in self.workflow.scenarios.items() if agent.id in scenario.agents]
            fix = f"Add its turns under `scenarios.{self.mode.scenario or 'NAME'}.agents.{agent.id}`."
            if scripted and not self.mode.scenario:
                fix = f"Run with --scenario {scripted[0]}, or in a test give `scenario: {scripted[0]}`."
            yield Problem(agent.where, f'agent "{agent.id}" has no script, and a mocked run never calls a model. {fix}')
        if not self.mode.mock and not agent.models:
            fix = 'Give it one, such as `model: "openai:gpt-4o"`, or mark an entry of `models` with `default: true`.'
            yield Problem(agent.where, f'agent "{agent.id}" has no model. {fix}')
