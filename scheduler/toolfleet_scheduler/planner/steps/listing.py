"""Asking an MCP server which tools it has."""

from toolfleet_scheduler.planner.attempts import Attempted, apply_policy
from toolfleet_scheduler.planner.callees import server_named
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Outcome


class ListingStep(Attempted):
    def begin(self, node: Node) -> None:
        server = server_named(node.parent, node.step.target)
        apply_policy(node, server.policy, sandboxed=server.is_sandboxed, setter=None)
        self.admit(node)

    def settle(self, node: Node, outcome: Outcome) -> None:
        if outcome.failure is None:
            self.succeed(node, outcome.output)
        elif outcome.verdict == "permanent":
            self.fail(node, outcome.failure)
        else:
            self.retry_or_fail(node, outcome.failure, free=outcome.verdict == "lost")
