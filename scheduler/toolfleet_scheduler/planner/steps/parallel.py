"""Tasks side by side, each after those that it depends on."""

from toolfleet_language.definitions.tasks import ParallelTask
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.children import skip_task, start_task
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.steps.join import JoinStep
from toolfleet_scheduler.records import Join

_WAITING, _OPEN, _DONE, _FAILED = "w", "o", "d", "f"


class ParallelStep(JoinStep):
    def begin(self, node: Node) -> None:
        total = len(node.task_as(ParallelTask).tasks)
        self.open_with(node, Join(total, marks=_WAITING * total))

    def heard(self, node: Node, child: Node, *, failed: bool) -> None:
        _mark(node, node.outline.positions[child.step.task], _FAILED if failed else _DONE)
        if failed:
            _skip_dependants(node)

    def start_some(self, node: Node, most: int) -> None:
        tasks, positions = node.task_as(ParallelTask).tasks, node.outline.positions
        marks = node.state_as(Join).marks
        position = marks.find(_WAITING)
        while most and position >= 0:
            if all(marks[positions[other]] == _DONE for other in tasks[position].depends_on):
                start_task(node, tasks[position])
                _mark(node, position, _OPEN)
                most -= 1
            position = marks.find(_WAITING, position + 1)

    def gathered(self, node: Node) -> str:
        return outputs.map_of([task.id for task in node.task_as(ParallelTask).tasks])

    def all_failed(self, node: Node) -> bool:
        return _DONE not in node.state_as(Join).marks


def _mark(node: Node, position: int, mark: str) -> None:
    join = node.state_as(Join)
    marks = join.marks[:position] + mark + join.marks[position + 1 :]
    node.update_state(marks=marks, started=join.started + (join.marks[position] == _WAITING))


def _skip_dependants(node: Node) -> None:
    tasks, positions = node.task_as(ParallelTask).tasks, node.outline.positions
    while True:
        marks = node.state_as(Join).marks
        doomed = [
            position
            for position, task in enumerate(tasks)
            if marks[position] == _WAITING and any(marks[positions[other]] == _FAILED for other in task.depends_on)
        ]
        if not doomed:
            return
        for position in doomed:
            skip_task(node, tasks[position], tasks[position].id)
            _mark(node, position, _FAILED)
