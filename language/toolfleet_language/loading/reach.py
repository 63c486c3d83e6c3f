"""The tools and agents that one workflow can reach, built as its tasks name them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from toolfleet_language.checks.templates import UNKNOWN, check_agent_templates, check_tool_templates
from toolfleet_language.definitions.agents import Action, Agent, AgentTool
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.errors import did_you_mean
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError
from toolfleet_language.loading.catalog import Catalog, by_id, undefined
from toolfleet_language.loading.layout import code_named, how_to_declare
from toolfleet_language.loading.loader import Loader
from toolfleet_language.loading.mcp_servers import mcp_server
from toolfleet_language.loading.models import agent_models, chosen_models
from toolfleet_language.loading.tools import has_code, policy

CALLEE = re.compile(r"(tool|agent|workflow)\(\s*([\w-]+)\s*\)")
_AS_WRITTEN = (
    "description",
    "instructions",
    "tool_format",
    "tool_format_overrides",
    "max_iterations",
    "budget",
    "memory",
)


@dataclass
class Reach:
    loader: Loader
    catalog: Catalog
    builtins: bool = True
    """Whether a task may name a built-in tool that no `tools` list has."""
    tools: dict[str, Tool] = field(default_factory=dict)
    agents: dict[str, Agent] = field(default_factory=dict)
    tool_fields: dict[str, Fields] = field(default_factory=dict)
    agent_fields: dict[str, Fields] = field(default_factory=dict)

    def tool(self, tool_id: str, node: Node) -> Tool:
        entries = self.loader.entries
        fields = self.catalog.tools.get(tool_id)
        if fields is None and self.builtins and entries.builtin(tool_id):
            fields = entries.resolve(Fields(node, {"id": tool_id}, {"id": node}), {})
        if fields is None and (code := code_named(self.loader.files.root, tool_id)):
            raise node.refuse(f'tool "{tool_id}" is not defined. {how_to_declare(code)}')
        if fields is None:
            hint = did_you_mean(tool_id, entries.builtin_paths) if self.builtins else ""
            near = did_you_mean(tool_id, self.catalog.tools) or not hint
            raise node.refuse(undefined("tool", tool_id, self.catalog.tools if near else entries.builtin_paths))
        return self._add_tool(fields, node)

    def agent(self, agent_id: str, node: Node) -> Agent:
        if agent_id not in self.catalog.agents:
            raise node.refuse(undefined("agent", agent_id, self.catalog.agents))
        waiting = [agent_id]
        while waiting:
            name = waiting.pop()
            if name not in self.agent_fields:
                self.agent_fields[name] = self.catalog.agents[name]
                with suppress(ReportedError):
                    self.agents[name] = self._agent(self.catalog.agents[name])
                    waiting += [tool.id for tool in self.agents[name].tools if tool.kind == "agent"]
        if agent_id not in self.agents:
            raise ReportedError
        return self.agents[agent_id]

    def prompt_agent(self, task_id: str, task: Fields) -> Agent:
        """The agent without tools that answers a `prompt` task."""
        if task_id in self.catalog.agents:
            raise task.node.refuse(
                f"a `prompt` task cannot share its id with an agent. Rename it, or add `agent: {task_id}`."
            )
        self.agent_fields[task_id] = Fields(
            task.node, task.pick("instructions"), {key: task.at(key) for key in task.pick("instructions")}
        )
        self.agents[task_id] = Agent(
            id=task_id,
            models=chosen_models(task.get("model"), self.catalog, self.loader.preparer),
            **task.pick("instructions"),
            policy=policy(self.catalog.defaults),
            where=task.node.where,
        )
        return self.agents[task_id]

    def workflow(self, workflow_id: str, node: Node) -> str:
        if workflow_id not in self.loader.workflow_ids:
            raise node.refuse(undefined("workflow", workflow_id, self.loader.workflow_ids))
        return workflow_id

    def _add_tool(self, fields: Fields, node: Node) -> Tool:
        tool_id = fields["id"]
        if "faulty" not in fields and not has_code(fields):
            hint = did_you_mean(tool_id, {*self.catalog.tools, *self.loader.entries.builtin_paths} - {tool_id})
            raise node.refuse(
                f'tool "{tool_id}" has no code. Give it `execute` or `use`, at {fields.node.where}.{hint}'
            )
        earlier = self.tool_fields.get(tool_id)
        if earlier is fields:
            return self.tools[tool_id]
        tool = self.loader.builder.build(fields, self.catalog.defaults)
        if earlier is not None:
            if replace(tool, where="") != replace(self.tools[tool_id], where=""):
                raise node.refuse(
                    f'this workflow uses two different tools called "{tool_id}", at {earlier.node.where} and'
                    f" {fields.node.where}. Give one another id, as in {{id: {tool_id}-2, use: {tool_id}}}."
                )
            return self.tools[tool_id]
        self.tools[tool_id], self.tool_fields[tool_id] = tool, fields
        check_tool_templates(fields, None)
        if tool.reconcile == tool_id:
            fields.at("on_doubt").complain("a tool cannot reconcile itself. Name a tool that only looks the effect up.")
        elif tool.reconcile:
            self.tool(tool.reconcile, fields.at("on_doubt"))
        return tool

    def _agent(self, fields: Fields) -> Agent:
        check_agent_templates(fields, UNKNOWN)
        servers = []
        for server in by_id("MCP server", fields.get("mcps", ()), self.catalog.mcps).values():
            with suppress(ReportedError):
                servers.append(mcp_server(server, self.catalog, self.loader.reader))
        tools, complete = self._agent_tools(fields)
        agent = Agent(
            id=fields["id"],
            tools=tools,
            mcps=tuple(servers),
            actions=_actions(fields),
            tool_choice=fields.get("config", {}).get("tool_choice", "auto"),
            **fields.pick(*_AS_WRITTEN),
            models=agent_models(fields, self.catalog, self.loader.preparer),
            policy=policy(self.catalog.defaults, fields),
            where=fields.node.where,
        )
        if complete and "mcps" not in fields.nodes:  # What a server offers is known only once it runs.
            _check_named_tools(agent, fields)
        return agent

    def _agent_tools(self, agent: Fields) -> tuple[tuple[AgentTool, ...], bool]:
        """Its tools, and whether all of them could be built."""
        tools: dict[str, AgentTool] = {}
        complete = True
        for entry in agent.get("tools", self._inherited()):
            try:
                for tool in self._entry_tools(entry):
                    if tool.id in tools:
                        raise entry.node.refuse(f'agent "{agent["id"]}" has two tools called "{tool.id}"')
                    tools[tool.id] = tool
            except ReportedError:
                complete = False
        return tuple(tools.values()), complete

    def _inherited(self) -> list[Fields]:
        nodes = {name: self.catalog.tools[name].node for name in sorted(self.catalog.listed)}
        return [Fields(node, {"id": name}, {"id": node}) for name, node in nodes.items()]

    def _entry_tools(self, entry: Fields) -> list[AgentTool]:
        fixed = entry.get("with", {})
        own = Fields(entry.node, entry, entry.nodes)
        own.pop("with", None)
        target = own.get("id", own.get("use"))
        callee = CALLEE.fullmatch(target) if isinstance(target, str) else None
        if callee is None:
            if own.keys() == {"id"} and "/" not in own["id"]:
                return [AgentTool("tool", self.tool(own["id"], entry.node).id, fixed)]
            resolved = self.loader.entries.resolve_all([own], self.catalog.tools)
            return [AgentTool("tool", self._add_tool(tool, entry.node).id, fixed) for tool in resolved.values()]
        if len(own) > 1:
            raise entry.node.refuse(f"{target} takes no other key than `with`")
        kind, name = callee.groups()
        if kind == "tool":
            return [AgentTool("tool", self.tool(name, entry.node).id, fixed)]
        if kind == "workflow":
            return [AgentTool("workflow", self.workflow(name, entry.node), fixed)]
        if name not in self.catalog.agents:
            raise entry.node.refuse(undefined("agent", name, self.catalog.agents))
        return [AgentTool("agent", name, fixed)]


def _actions(agent: Fields) -> dict[str, Action]:
    return {
        name: Action(name, action.get("prompt", ""), **action.pick(input_schema="input", output_schema="output"))
        for name, action in by_id("action", agent.get("actions", ()), {}).items()
    }


def _check_named_tools(agent: Agent, fields: Fields) -> None:
    own = [tool.id for tool in agent.tools]
    named = {name: fields.at("tool_format_overrides", name) for name in agent.tool_format_overrides}
    choice = fields.at("config", "tool_choice")
    if agent.tool_choice not in ("auto", "none", "required"):
        named[agent.tool_choice] = choice
    if agent.tool_choice == "required" and not own:
        choice.complain(f'`tool_choice` is required, but agent "{agent.id}" has no tools')
    for name, node in named.items():
        if name not in own:
            node.complain(f'"{name}" is not a tool of agent "{agent.id}".{did_you_mean(name, own)}')
