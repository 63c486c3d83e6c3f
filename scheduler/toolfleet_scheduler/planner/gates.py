"""Passing a step's gates one after another. Their order is the same for all steps, so none can deadlock."""

from toolfleet_scheduler.planner.changes import Event
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Blocker, Gate

_PER_ATTEMPT = ("slot", "rate")


def permit(node: Node, gate: Gate) -> Event:
    """The step's name at a gate, and the event that says it is through."""
    return Event(*node.ref, "granted", f"{gate.name}#{node.step.passage}" if gate.purpose == "rate" else gate.name)


def await_next(node: Node) -> bool:
    """Queue at the next gate. False if there is none left."""
    step = node.step
    if step.held == len(step.gates):
        return False
    gate = step.gates[step.held]
    node.wait(Blocker("gate"))
    node.draft.changes.gates.append(("acquire", gate, permit(node, gate)))
    return True


def awaited(node: Node) -> Gate | None:
    step = node.step
    return step.gates[step.held] if step.blocker is not None and step.blocker.kind == "gate" else None


def leave_attempt(node: Node) -> None:
    """Give back what lasts one attempt. A rate permit comes back by its timer."""
    step = node.step
    kept = sum(gate.purpose not in _PER_ATTEMPT for gate in step.gates)
    if step.held > kept:
        for gate in step.gates[kept : step.held]:
            if gate.purpose != "rate":
                node.draft.changes.gates.append(("release", gate, permit(node, gate)))
        node.update(held=kept, passage=step.passage + 1)


def leave_all(node: Node) -> None:
    step = node.step
    if step.gates:
        for gate in step.gates[: step.held + (awaited(node) is not None)]:
            node.draft.changes.gates.append(("release", gate, permit(node, gate)))
        node.update(gates=(), held=0, passage=step.passage + 1)
