"""One of several tasks, or a jump, chosen by a value."""

from toolfleet_language.definitions.tasks import RouterTask
from toolfleet_language.templates import evaluate
from toolfleet_language.values import as_label, as_text, shown
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.children import is_tolerated, skip_task, start_task
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import task_scope
from toolfleet_scheduler.records import Failure


class RouterStep(Behaviour):
    def begin(self, node: Node) -> None:
        task = node.task_as(RouterTask)
        value = evaluate(task.condition, task_scope(node))
        route = task.routes.get(as_text(value)) or task.routes.get(as_label(value)) or task.routes.get("default")
        if route is None:
            message = f"No route matches {shown(value)}. The routes are {', '.join(task.routes)}; add it, or `default`."
            self.fail(node, node.failure("route", message))
            return
        for other in task.children:
            if other is not route:
                skip_task(node, other, other.id)
        node.update(jump=route if isinstance(route, str) else None)
        if isinstance(route, str):
            self.succeed(node, "null")
        else:
            start_task(node, route)

    def fail(self, node: Node, failure: Failure) -> None:
        node.update(jump=None)  # A failed step that has a jump counts as handled.
        super().fail(node, failure)

    def child_ended(self, node: Node, child: Node) -> None:
        if is_tolerated(child.task, child.step):
            self.succeed(node, "null")
        else:
            super().child_ended(node, child)
