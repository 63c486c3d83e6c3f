"""Opening an agent's conversation: its input, prompt, instructions and tools."""

from collections.abc import Iterator

from toolfleet_language.definitions.agents import Action, AgentTool, McpServer
from toolfleet_language.definitions.common import Schema
from toolfleet_language.definitions.tasks import AgentTask
from toolfleet_language.definitions.tools import Usage
from toolfleet_language.errors import SchemaError
from toolfleet_language.runnable import is_contacted, scenario_of
from toolfleet_language.schemas import checked
from toolfleet_language.templates import Scope, render, render_text
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.conversation import Brief, Prompt
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.agents import memory, transcript
from toolfleet_scheduler.planner.behaviour import given_input
from toolfleet_scheduler.planner.callees import ListedTool, Setup, Target, agent_of
from toolfleet_scheduler.planner.node import Node, fingerprint, within_limit
from toolfleet_scheduler.planner.scope import prompt_scope, task_scope
from toolfleet_scheduler.toolbox import Offer, Toolbox, answer_instructions

_PLAIN_REQUEST = Action(
    "prompt",
    "{{ input.prompt }}",
    {"type": "object", "properties": {"prompt": {"type": "string"}}, "required": ["prompt"]},
)


def take_input(node: Node) -> None:
    task = node.task
    input = task_scope(node)["input"] if task is not None and task.with_ is None else given_input(node)
    try:
        node.set_input(checked(_request(node).input_schema, input, fill_defaults=True))
    except SchemaError as error:
        raise SchemaError(f'The input of agent "{node.step.target}" is invalid: {error}') from None


def what_is_asked(node: Node) -> str:
    """A hash of all that the workflow's data puts into the conversation."""
    agent = agent_of(node)
    templates = [_request(node).prompt, agent.instructions, *(tool.fixed for tool in agent.tools)]
    return fingerprint(render(templates, prompt_scope(node)))


def servers_to_list(node: Node) -> list[McpServer]:
    return [server for server in agent_of(node).mcps if is_contacted(server, node.workflow, node.spec.mode)]


def listing_segment(server: McpServer) -> str:
    return f"tools-{server.id}"


def open_conversation(node: Node) -> None:
    agent, request, scope = agent_of(node), _request(node), prompt_scope(node)
    pairs = [*(_own_offer(node, tool, scope) for tool in agent.tools), *_mcp_offers(node)]
    offers = tuple(offer for offer, _ in pairs)
    toolbox, schema = Toolbox(offers), request.output_schema
    parts = (render_text(agent.instructions, scope), "" if schema is None else answer_instructions(schema))
    brief = Brief("\n\n".join(filter(None, parts)), toolbox.specs)
    prompt = within_limit(node.draft, render_text(request.prompt, scope), "The prompt")
    node.draft.save(cells.setup(node.ref), Setup(brief, prompt, offers, {o.id: t for o, t in pairs}, schema))
    size = transcript.most_tokens(encode(brief))
    node.update_state(choice=toolbox.choice(agent.tool_choice), size=size, bound=size)
    for entry in (*memory.recall(node), Prompt(prompt)):
        transcript.append(node, entry)


def _request(node: Node) -> AgentTask | Action:
    return node.task_as(AgentTask) if node.task is not None else _as_tool(node, node.step.target)


def _as_tool(node: Node, agent_id: str) -> Action:
    """An agent with one action offers that; any other takes a prompt."""
    actions = node.workflow.agents[agent_id].actions
    return next(iter(actions.values())) if len(actions) == 1 else _PLAIN_REQUEST


def _own_offer(node: Node, entry: AgentTool, scope: Scope) -> tuple[Offer, Target]:
    usage: Usage | None = None
    schema: Schema | None
    if entry.kind == "tool":
        tool = node.workflow.tools[entry.id]
        description, schema, usage = tool.description, tool.input_schema, tool.usage
    elif entry.kind == "agent":
        description, schema = node.workflow.agents[entry.id].description, _as_tool(node, entry.id).input_schema
    else:
        workflow = node.draft.snapshot.bundle(node.spec.bundle).bundle.workflows[entry.id]
        description, schema = workflow.description, workflow.input_schema
    agent = agent_of(node)
    format = agent.tool_format_overrides.get(entry.id, agent.tool_format)
    offer = Offer(entry.id, entry.id, description, schema, usage, tuple(entry.fixed), format)
    return offer, Target(entry.kind, entry.id, render(entry.fixed, scope))


def _mcp_offers(node: Node) -> Iterator[tuple[Offer, Target]]:
    agent, real = agent_of(node), servers_to_list(node)
    for server in agent.mcps:
        if server in real:
            tools = decode(outputs.text_of(node.draft, node.ref.child(listing_segment(server))), list[ListedTool])
        else:
            ids = (tool_id.partition(".") for tool_id in scenario_of(node.workflow, node.spec.mode).tools)
            tools = [ListedTool(name) for owner, _, name in ids if owner == server.id and name]
        for tool in tools:
            tool_id, overrides = f"{server.id}.{tool.name}", agent.tool_format_overrides
            format = overrides.get(tool_id) or overrides.get(tool.name, agent.tool_format)
            offer = Offer(tool_id, tool.name, tool.description, tool.schema, format=format)
            yield offer, Target("tool", tool_id, server=server.id, listed=tool)
