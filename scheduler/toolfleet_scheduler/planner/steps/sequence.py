"""Tasks in order, with jumps."""

from msgspec.structs import replace

from toolfleet_language.definitions.tasks import CompositeTask, Task
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.children import is_tolerated, skip_task, start_task
from toolfleet_scheduler.planner.node import LimitError, Node
from toolfleet_scheduler.planner.scope import visit_segment
from toolfleet_scheduler.records import Sequence

MOST_VISITS = 100


class SequenceStep(Behaviour):
    def tasks(self, node: Node) -> tuple[Task, ...]:
        return node.task_as(CompositeTask).tasks

    def begin(self, node: Node) -> None:
        self._go_to(node, Sequence(), 0)

    def child_ended(self, node: Node, child: Node) -> None:
        state, step, tasks = node.state_as(Sequence), child.step, self.tasks(node)
        task, positions = tasks[state.position], node.outline.positions
        if step.status == "skipped":
            self._go_to(node, state, state.position + 1)
            return
        state = replace(state, last=child.ref.segment, error=step.error or state.error)
        if step.error is not None and not is_tolerated(task, step):
            self.fail(node, step.error)
        elif target := step.jump or (task.on_error if step.error else task.next):
            self._go_to(node, state, positions[target])
        elif step.error is not None and task.next is not None:
            self._go_to(node, state, positions[task.next])
        else:
            self._go_to(node, state, len(tasks) if task.final else state.position + 1)

    def _go_to(self, node: Node, state: Sequence, position: int) -> None:
        tasks, visits = self.tasks(node), dict(state.visits)

        def visit(number: int) -> str:
            task_id = tasks[number].id
            if number <= state.reached:
                visits[task_id] = visits.get(task_id, 1) + 1
            return visit_segment(task_id, visits.get(task_id, 1))

        ends = position == len(tasks)
        node.update(state=(state := replace(state, lap=state.lap + (position <= state.position))))
        # What the end of the list cuts off keeps its latest visit, if it has had one.
        for number in range((state.reached if ends else state.position) + 1, position):
            skip_task(node, tasks[number], visit(number))
        segment = None if ends else visit(position)
        if not ends and visits.get(tasks[position].id, 1) > MOST_VISITS:
            raise LimitError(f'Jumps have led to task "{tasks[position].id}" {MOST_VISITS} times, which is the limit.')
        node.update(state=replace(state, position=position, reached=max(state.reached, position), visits=visits))
        if segment is not None:
            start_task(node, tasks[position], segment)
        else:
            self.succeed(node, outputs.same_as(node.draft, node.ref.child(state.last)) if state.last else "null")
