"""Scenarios, and how they reach child runs."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.testing import Scenario
from toolfleet_language.grammar.nodes import Node
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import reachable


def with_parents_scenarios(all_built: Sequence[Built]) -> dict[str, Workflow]:
    """The workflows, each also with the mocks and scripts of those that can start it, where it has none of its own."""
    workflows = {built.workflow.id: built.workflow for built in all_built}
    scenarios = {name: dict(workflow.scenarios) for name, workflow in workflows.items()}
    for parent in all_built:
        for child in reachable(workflows, parent.workflow.id, by_signal=True)[1:] if parent.workflow.scenarios else ():
            for name, offered in parent.workflow.scenarios.items():
                own, lent = child.scenarios.get(name, Scenario()), scenarios[child.id].get(name, Scenario())
                place = parent.reach.catalog.scenarios[name]
                servers = {server.id for agent in child.agents.values() for server in agent.mcps}
                tools = {
                    key: mock
                    for key, mock in offered.tools.items()
                    if key in child.tools or key.partition(".")[0] in servers
                }
                agents = {key: turns for key, turns in offered.agents.items() if key in child.agents}
                scenarios[child.id][name] = Scenario(
                    _joined(own.tools, lent.tools, tools, child, place.at("tools")),
                    _joined(own.agents, lent.agents, agents, child, place.at("agents")),
                )
    return {name: replace(workflow, scenarios=scenarios[name]) for name, workflow in workflows.items()}


def _joined(
    own: dict[str, Any], lent: dict[str, Any], offered: dict[str, Any], child: Workflow, node: Node
) -> dict[str, Any]:
    for key in (lent.keys() & offered.keys()) - own.keys():
        if lent[key] != offered[key]:
            node.at(key).complain(
                f'another workflow that starts "{child.id}" has a scenario of this name that answers for "{key}"'
                " differently. Rename one of the two scenarios."
            )
    return offered | lent
