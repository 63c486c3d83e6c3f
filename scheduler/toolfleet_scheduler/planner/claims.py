"""What a worker that holds a claim tells the planner. Each is refused once the claim has passed to another."""

from toolfleet_scheduler import cells
from toolfleet_scheduler.planner.attempts import Attempted
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.engine import guarded
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.steps import behaviour_of
from toolfleet_scheduler.records import Outcome, Placement, Ref


def holds(draft: Draft, ref: Ref, token: str) -> bool:
    return draft.read(cells.claim(ref)) == token


def place(draft: Draft, ref: Ref, token: str, placement: Placement) -> bool:
    """Say where the call is about to begin. It may begin only if this is true."""
    draft.rely_on(ref)
    if not holds(draft, ref, token) or Node(draft, ref).step.stopping is not None:
        return False
    draft.save(cells.placement(ref), placement)
    if placement.container:
        draft.write(cells.container(placement.container), str(ref))
    return True


def conclude(draft: Draft, ref: Ref, token: str, outcome: Outcome) -> bool:
    if not holds(draft, ref, token):
        return False
    node = Node(draft, ref)
    behaviour = behaviour_of(node)
    assert isinstance(behaviour, Attempted)
    guarded(node, lambda: behaviour.conclude(node, outcome))
    return True


def report(draft: Draft, ref: Ref, token: str, kind: str, text: str) -> None:
    """Progress or a model's text, for those who watch."""
    if holds(draft, ref, token):
        draft.announce(ref.run, kind, path=ref.path, attempt=Node(draft, ref).step.tries + 1, text=text)
