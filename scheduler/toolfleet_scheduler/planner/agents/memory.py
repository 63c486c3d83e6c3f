"""Earlier exchanges under a key. An exchange is a prompt and its answer."""

from toolfleet_scheduler import cells
from toolfleet_scheduler.conversation import Prompt, Reply
from toolfleet_scheduler.planner import idempotency
from toolfleet_scheduler.planner.callees import agent_of, setup_of
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import prompt_scope
from toolfleet_scheduler.records import Gate, Talk

Exchanges = list[tuple[str, str]]


def queue_for(node: Node) -> None:
    agent = agent_of(node)
    if agent.memory is not None:
        key = idempotency.render_key(agent.memory.key, prompt_scope(node), f'The memory key of agent "{agent.id}",')
        name = node.shared_name("memory", agent.id, key)
        node.update(gates=(Gate("memory", name, key),))
        node.update_state(memory=name)


def recall(node: Node) -> list[Prompt | Reply]:
    name = node.state_as(Talk).memory
    exchanges = node.draft.load(cells.memory(name), Exchanges) if name else None
    return [entry for prompt, answer in exchanges or () for entry in (Prompt(prompt), Reply(answer))]


def remember(node: Node, reply: Reply) -> None:
    draft, name, memory = node.draft, node.state_as(Talk).memory, agent_of(node).memory
    if name is not None and memory is not None:
        exchanges = [*(draft.load(cells.memory(name), Exchanges) or ()), (setup_of(node).prompt, reply.text)]
        draft.save(cells.memory(name), exchanges[max(0, len(exchanges) - memory.max_messages // 2) :])
        draft.changes.timers[Event(FLEET, name, "expire-memory")] = draft.now + memory.ttl


def forget(draft: Draft, name: str) -> bool:
    known = draft.read(cells.memory(name)) is not None
    draft.write(cells.memory(name), None)
    draft.changes.timers[Event(FLEET, name, "expire-memory")] = None
    return known
