"""An agent's transcript, one cell for each entry, and an upper bound on its size in tokens."""

from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.conversation import Entry, Reply
from toolfleet_scheduler.planner.callees import agent_of
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Ref, Talk

_FRAMING = 32
"""Tokens that a provider may put around one entry."""
_TOOL_PREAMBLE = {"anthropic": 800}
_USUAL_PREAMBLE = 256
"""Tokens that a provider may add to explain tools to its model."""


def most_tokens(text: str) -> int:
    """No tokenizer makes more than one token of a byte."""
    return len(text.encode()) + _FRAMING


def append(node: Node, entry: Entry) -> None:
    talk, text = node.state_as(Talk), encode(entry)
    node.draft.write(cells.entry(node.ref, talk.entries), text)
    size = most_tokens(text)
    node.update_state(entries=talk.entries + 1, size=talk.size + size, bound=talk.bound + size)


def count_reply(node: Node, reply: Reply) -> None:
    """The turn has stored it. The provider's own count of all so far is a far tighter bound than bytes are."""
    talk = node.state_as(Talk)
    size = most_tokens(node.draft.peek(cells.entry(node.ref, talk.entries)) or "")
    shown = most_tokens(reply.text + encode(reply.calls))
    bound = (
        talk.bound + size if reply.spend is None else reply.spend.input_tokens + max(reply.spend.output_tokens, shown)
    )
    node.update_state(entries=talk.entries + 1, answered=talk.answered + 1, size=talk.size + size, bound=bound)


def input_bound(node: Node) -> int:
    talk, agent = node.state_as(Talk), agent_of(node)
    if not (agent.models and (agent.tools or agent.mcps)):
        return talk.bound
    return talk.bound + _TOOL_PREAMBLE.get(agent.models[talk.model].provider, _USUAL_PREAMBLE)


def last_reply(node: Node) -> Reply:
    return decode(node.draft.peek(cells.entry(node.ref, node.state_as(Talk).entries - 1)) or "", Reply)


def read(draft: Draft, agent: Ref, count: int) -> tuple[Entry, ...]:
    texts = draft.peek_all(cells.entry(agent, number) for number in range(count))
    return decode(f"[{','.join(filter(None, texts))}]", tuple[Entry, ...])
