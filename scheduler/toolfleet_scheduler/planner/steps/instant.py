"""Tasks that end as soon as they begin."""

from toolfleet_language.definitions.tasks import AggregateTask, FailTask, SignalTask
from toolfleet_language.errors import InvalidError
from toolfleet_language.templates import render, render_text
from toolfleet_scheduler.planner import endings, triggers
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import task_scope


class AggregateStep(Behaviour):
    def begin(self, node: Node) -> None:
        endings.succeed_with(node, render(node.task_as(AggregateTask).outputs, task_scope(node)))


class FailStep(Behaviour):
    def begin(self, node: Node) -> None:
        self.fail(node, node.failure("fail", render_text(node.task_as(FailTask).message, task_scope(node))))


class SignalStep(Behaviour):
    def begin(self, node: Node) -> None:
        task, scope = node.task_as(SignalTask), task_scope(node)
        name, payload = render_text(task.name, scope), render(task.payload, scope)
        if task.run is None:
            triggers.broadcast(node, name, payload)
        else:
            run = render_text(task.run, scope)
            if node.spec.mode.mock and not node.draft.spec(run).mode.mock:
                raise InvalidError(f'A mocked run cannot signal the real run "{run}".')
            triggers.deliver(node.draft, run, name, payload)
        self.succeed(node, "null")
