"""Scripted models. A script is conversations, each ending in an answer; each use of the agent takes the next."""

from difflib import get_close_matches

from toolfleet_language.definitions.testing import ScriptedTurn
from toolfleet_language.errors import InvalidError
from toolfleet_language.runnable import scenario_of
from toolfleet_language.values import digest, shown
from toolfleet_scheduler import cells
from toolfleet_scheduler.conversation import Reply
from toolfleet_scheduler.planner.callees import setup_of
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Talk
from toolfleet_scheduler.toolbox import Toolbox


def next_reply(node: Node) -> Reply:
    script, setup = scenario_of(node.workflow, node.spec.mode).agents.get(node.step.target, ()), setup_of(node)
    number, *rest = node.state_as(Talk).script or _next_conversation(node, script, setup.prompt)
    node.update_state(script=tuple(rest))
    turn, toolbox = script[number], Toolbox(setup.offers)
    ids = {offer.name: offer.id for offer in setup.offers} | {offer.id: offer.id for offer in setup.offers}
    calls = tuple(toolbox.call_for(ids.get(call.tool, call.tool), call.input) for call in turn.tool_calls)
    return Reply(turn.text, calls, model="scripted")


def _next_conversation(node: Node, script: tuple[ScriptedTurn, ...], prompt: str) -> list[int]:
    """Those for this very prompt come first. The last one repeats."""
    conversations: dict[str | None, list[list[int]]] = {}
    for number, turn in enumerate(script):
        if number == 0 or not script[number - 1].tool_calls:
            conversations.setdefault(turn.prompt, []).append(current := [])
        current.append(number)
    key = prompt if prompt in conversations else None
    if key not in conversations:
        nearest = get_close_matches(prompt, [known for known in conversations if known], n=1, cutoff=0)
        hint = f" The nearest that it has is {shown(nearest[0], 500)}." if nearest else ""
        raise InvalidError(f'The script of "{node.step.target}" has no answer to {shown(prompt, 500)}.{hint}')
    use = node.draft.count(cells.counter(node.ref.run, f"agent {node.step.target}#{digest(key)}"))
    return conversations[key][min(use, len(conversations[key]) - 1)]
