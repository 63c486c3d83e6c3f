"""What a call's step stands for: a tool or a tool of an MCP server, real or mocked."""

from dataclasses import dataclass
from typing import Literal

from toolfleet_language.definitions.agents import Agent, McpServer
from toolfleet_language.definitions.common import Json, Schema, Value
from toolfleet_language.definitions.tools import Mock, Tool
from toolfleet_language.runnable import mock_for
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.conversation import Brief
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.toolbox import Offer


class ListedTool(Value, frozen=True):
    """A tool, as its MCP server lists it."""

    name: str
    description: str = ""
    schema: Schema | None = None
    repeatable: bool = False


class Target(Value, frozen=True):
    """What an offer leads to."""

    kind: Literal["tool", "agent", "workflow"]
    id: str
    fixed: dict[str, Json] = {}
    server: str | None = None
    listed: ListedTool | None = None


class Setup(Value, frozen=True):
    """All that is settled when an agent's conversation opens."""

    brief: Brief
    prompt: str
    offers: tuple[Offer, ...]
    targets: dict[str, Target]
    output_schema: Schema | None


@dataclass(frozen=True)
class Callee:
    tool: Tool
    mock: Mock | None
    server: McpServer | None = None
    remote_name: str = ""

    @property
    def needs_sandbox(self) -> bool:
        if self.mock is not None:
            return self.mock.code is not None
        return self.server is None or self.server.is_sandboxed

    @property
    def keeps_state(self) -> bool:
        return self.tool.stateful if self.mock is None else self.mock.kind == "stateful_callable"

    @property
    def asks_a_person(self) -> bool:
        return self.tool.code is None and self.server is None and self.mock is None


def callee_of(node: Node) -> Callee:
    workflow, tool_id, mode = node.workflow, node.step.target, node.spec.mode
    mock = mock_for(workflow, tool_id, mode) if mode.mock else None
    if tool := workflow.tools.get(tool_id):
        return Callee(tool, mock)
    target = setup_of(node.parent).targets[tool_id]
    assert target.server is not None and target.listed is not None
    server, listed = server_named(node.parent, target.server), target.listed
    tool = Tool(
        tool_id,
        input_schema=listed.schema,
        policy=server.policy,
        approval=server.approval,
        on_doubt="retry" if listed.repeatable else "hold",
    )
    return Callee(tool, mock, server, listed.name)


def agent_of(node: Node) -> Agent:
    return node.workflow.agents[node.step.target]


def setup_of(agent: Node) -> Setup:
    return decode(agent.draft.peek(cells.setup(agent.ref)) or "", Setup)


def server_named(agent: Node, server_id: str) -> McpServer:
    return next(server for server in agent_of(agent).mcps if server.id == server_id)
