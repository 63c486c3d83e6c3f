"""One task again and again, until a condition holds."""

from toolfleet_language.definitions.tasks import LoopTask
from toolfleet_language.templates import holds
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.children import is_tolerated, start_task
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import task_scope, visit_segment
from toolfleet_scheduler.records import Blocker, Loop


class LoopStep(Behaviour):
    def begin(self, node: Node) -> None:
        before, limit = node.step.state, node.task_as(LoopTask).max_iterations
        if isinstance(before, Loop):
            # A loop that ran out of visits gets as many again when it is retried.
            ran_out = before.index + 1 == before.limit and not node.step.sealed
            limit = before.limit + limit * ran_out
        node.update(state=Loop(-1, limit))
        self._visit(node)

    def child_ended(self, node: Node, child: Node) -> None:
        task, loop, step = node.task_as(LoopTask), node.state_as(Loop), child.step
        if step.error is not None and not is_tolerated(task.task, step):
            self.fail(node, step.error)
        elif holds(task.until, task_scope(node, output=lambda: outputs.value_of(node.draft, child.ref))):
            self.succeed(node, outputs.same_as(node.draft, child.ref))
        elif node.step.stopping is not None:
            self.fail(node, node.step.stopping)
        elif loop.index + 1 >= loop.limit:
            message = f"`until` was still false after {loop.limit} visits. Raise max_iterations to allow more."
            self.fail(node, node.failure("max_iterations", message))
        elif task.interval and not (node.step.replay and node.child(_segment(task, loop.index + 1)).exists):
            due = node.draft.now + task.interval
            node.wait(Blocker("timer", until=due))
            node.set_timer("visit", due)
        else:
            self._visit(node)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        node.proceed()
        self._visit(node)

    def _visit(self, node: Node) -> None:
        task, index = node.task_as(LoopTask), node.state_as(Loop).index + 1
        node.update_state(index=index)
        start_task(node, task.task, _segment(task, index))


def _segment(task: LoopTask, index: int) -> str:
    return visit_segment(task.task.id, index + 1)
