"""What a kind of step does at each event."""

from toolfleet_language.definitions.common import Json
from toolfleet_language.templates import render
from toolfleet_scheduler.planner import endings, gates, outputs
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import task_scope
from toolfleet_scheduler.records import CANCELLED, Failure


class Behaviour:
    """A method may raise `InvalidError`, which fails the step."""

    def begin(self, node: Node) -> None:
        raise NotImplementedError

    def result_holds(self, node: Node) -> bool:
        """Whether the result of an earlier try still stands, in a retry or a fork."""
        return True

    def child_ended(self, node: Node, child: Node) -> None:
        """By default, a step with one child ends as that child does."""
        if child.step.error is None:
            self.succeed(node, outputs.same_as(node.draft, child.ref))
        else:
            self.fail(node, child.step.error)

    def granted(self, node: Node) -> None:
        """It has passed a gate."""
        if not gates.await_next(node):
            node.proceed()
            self.admitted(node)

    def admitted(self, node: Node) -> None:
        """It has passed all its gates."""
        raise NotImplementedError

    def handle(self, node: Node, kind: str, detail: str) -> None:
        """A timer or continuation that only this kind of step sets."""
        raise NotImplementedError(kind)

    def stop(self, node: Node) -> None:
        """It has just been marked as stopping, and has no open child."""
        self.fail(node, node.step.stopping or CANCELLED)

    def time_out(self, node: Node, failure: Failure) -> None:
        self.abort(node, failure)

    def succeed(self, node: Node, result: str) -> None:
        endings.succeed(node, result)

    def fail(self, node: Node, failure: Failure) -> None:
        endings.fail(node, failure)

    def abort(self, node: Node, failure: Failure) -> None:
        """End with this failure, once all that runs beneath the step has stopped."""
        step = node.step
        if step.stopping is None or failure.kind == "cancelled":
            node.update(stopping=failure)
        if step.open:
            node.draft.defer(node.ref, "sweep")
        else:
            self.stop(node)


def given_input(node: Node) -> Json:
    """A task's `with`, or what the agent that started the step gave it."""
    task = node.task
    if task is None:
        return node.input
    return {} if task.with_ is None else render(task.with_, task_scope(node, entering=True))
