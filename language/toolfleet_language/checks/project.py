"""Faults that lie between the workflows of a project."""

from collections.abc import Iterable, Sequence

from toolfleet_language.checks.effects import check_effects
from toolfleet_language.checks.flow import check_flow
from toolfleet_language.checks.literals import check_literals
from toolfleet_language.checks.names import check_names
from toolfleet_language.checks.slips import check_slips
from toolfleet_language.definitions.agents import Agent
from toolfleet_language.definitions.bundle import WebhookTrigger, Workflow
from toolfleet_language.grammar.nodes import Node
from toolfleet_language.loading.workflows import Built
from toolfleet_language.reachability import agents_under, reachable


def check_workflows(all_built: Sequence[Built]) -> None:
    workflows = {built.workflow.id: built.workflow for built in all_built}
    for built in all_built:
        check_flow(built)
        check_effects(built)
        check_slips(built)
        check_names(built)
        check_literals(built, workflows)
        _check_prices(built, workflows)
    _check_slugs(all_built)


def _check_slugs(all_built: Sequence[Built]) -> None:
    owners: dict[str, str] = {}
    for built in all_built:
        for trigger in built.workflow.triggers:
            if isinstance(trigger, WebhookTrigger):
                if trigger.slug in owners:
                    message = (
                        f'the slug "{trigger.slug}" is also that of a webhook of workflow "{owners[trigger.slug]}"'
                    )
                    built.file.at("triggers").complain(message)
                owners[trigger.slug] = built.workflow.id


def _check_prices(built: Built, workflows: dict[str, Workflow]) -> None:
    workflow = built.workflow
    if workflow.budget and workflow.budget.usd:
        _need_prices(_agents_from([workflow.id], workflows), built.file.at("budget"))
    for agent in workflow.agents.values():
        if agent.budget and agent.budget.usd:
            _need_prices(_agents_covered(agent, workflow, workflows), built.reach.agent_fields[agent.id].at("budget"))


def _agents_from(workflow_ids: Iterable[str], workflows: dict[str, Workflow]) -> list[Agent]:
    return [agent for first in workflow_ids for each in reachable(workflows, first) for agent in each.agents.values()]


def _agents_covered(top: Agent, workflow: Workflow, workflows: dict[str, Workflow]) -> list[Agent]:
    agents = agents_under(top, workflow)
    children = {tool.id for agent in agents for tool in agent.tools if tool.kind == "workflow"}
    return agents + _agents_from(children, workflows)


def _need_prices(agents: Iterable[Agent], budget: Node) -> None:
    for model in (model for agent in agents for model in agent.models if model.price is None):
        budget.complain(
            f'a budget in dollars needs the price of model "{model.label}", which is not known.'
            " Give the model `price: {input: 2.5, output: 10}`, in dollars per million tokens, or budget `tokens`."
        )
