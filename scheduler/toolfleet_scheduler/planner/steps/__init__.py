"""One module for each kind of step."""

from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.steps.agent import AgentStep
from toolfleet_scheduler.planner.steps.approval import ApprovalStep
from toolfleet_scheduler.planner.steps.child_run import ChildRunStep
from toolfleet_scheduler.planner.steps.collection import CollectionStep
from toolfleet_scheduler.planner.steps.instant import AggregateStep, FailStep, SignalStep
from toolfleet_scheduler.planner.steps.listing import ListingStep
from toolfleet_scheduler.planner.steps.loop import LoopStep
from toolfleet_scheduler.planner.steps.parallel import ParallelStep
from toolfleet_scheduler.planner.steps.root import RootStep
from toolfleet_scheduler.planner.steps.router import RouterStep
from toolfleet_scheduler.planner.steps.sequence import SequenceStep
from toolfleet_scheduler.planner.steps.tool import ToolStep
from toolfleet_scheduler.planner.steps.turn import TurnStep
from toolfleet_scheduler.planner.steps.wait import WaitStep

_BEHAVIOURS: dict[str, Behaviour] = {
    "run": RootStep(),
    "tool": ToolStep(),
    "agent": AgentStep(),
    "turn": TurnStep(),
    "listing": ListingStep(),
    "workflow": ChildRunStep(),
    "aggregate": AggregateStep(),
    "composite": SequenceStep(),
    "parallel": ParallelStep(),
    "collection": CollectionStep(),
    "router": RouterStep(),
    "loop": LoopStep(),
    "wait": WaitStep(),
    "signal": SignalStep(),
    "approval": ApprovalStep(),
    "fail": FailStep(),
}


def behaviour_of(node: Node) -> Behaviour:
    return _BEHAVIOURS[node.step.kind]
