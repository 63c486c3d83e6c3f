"""What the model that writes a plan is told. It sees names, descriptions and schemas: no code, `config` or `env`."""

from collections.abc import Iterable
from pathlib import Path

from toolfleet_language.definitions.agents import Agent
from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.values import to_json


def instructions(tools: Iterable[Tool], agents: Iterable[Agent], workflows: Iterable[Workflow]) -> str:
    sections = {
        "Tools": [_entry(tool, usage=tool.usage) for tool in tools],
        "Agents": [_agent(agent) for agent in agents],
        "Workflows": [_entry(workflow) for workflow in workflows],
    }
    guide = Path(__file__).with_name("guide.md").read_text(encoding="utf-8")
    listings = ("\n".join([f"## {name}", *(map(to_json, of) if of else ["None."])]) for name, of in sections.items())
    return "\n\n".join([guide.strip(), *listings])


def repair_request(request: str, plan: str, problems: str) -> str:
    return (
        f"{request}\n\nYou wrote this file, plan.yaml:\n\n```yaml\n{plan}```\n\n"
        f"It cannot be used:\n\n{problems}\n\nReply with the whole file, corrected."
    )


def _entry(of: Tool | Workflow, **more: Json) -> dict[str, Json]:
    return _given(id=of.id, description=of.description, input=of.input_schema, output=of.output_schema, **more)


def _agent(agent: Agent) -> dict[str, Json]:
    actions = [_given(id=a.id, input=a.input_schema, output=a.output_schema) for a in agent.actions.values()]
    return _given(id=agent.id, description=agent.description, tools=[tool.id for tool in agent.tools], actions=actions)


def _given(**keys: Json) -> dict[str, Json]:
    return {key: value for key, value in keys.items() if value}
