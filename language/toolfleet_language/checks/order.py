"""Which tasks can have run by the time that another's templates are rendered."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypeAlias

from toolfleet_language.checks.flow import jumps
from toolfleet_language.definitions.tasks import CollectionTask, CompositeTask, LoopTask, ParallelTask, Task
from toolfleet_language.loading.catalog import undefined

Moment: TypeAlias = Literal["before", "after"]
"""Before the task's own work, or after it."""


@dataclass(frozen=True)
class _Spot:
    line: tuple[Task, ...]
    """The task, after those around it."""
    position: int
    repeats: bool
    """Its list, or something around that, can run again."""
    undoing: bool


class Order:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._spots: dict[str, _Spot] = {}
        self._waits_for: dict[str, int] = {}
        """For a task of a graph, a bit for the position of each sibling that ends before it starts."""
        self._add(tasks, (), repeats=False, undoing=False)

    def fault(self, reader: str | None, moment: Moment, target: str, forgiven: bool) -> str | None:
        """Why `reader`, or the workflow's `outputs` if that is None, cannot read `tasks.<target>`."""
        if target not in self._spots:
            return undefined("task", target, self._spots)
        theirs = self._spots[target].line
        ours = self._spots[reader].line if reader else ()
        shared = next(
            (n for n, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] is not pair[1]),
            min(len(ours), len(theirs)),
        )
        # A collection's own templates are outside its items too.
        first_foreign = shared - 1 if shared == len(ours) else shared
        for holder, inner in zip(theirs[max(first_foreign, 0) :], theirs[max(first_foreign, 0) + 1 :], strict=False):
            if isinstance(holder, CollectionTask) and inner is holder.task:
                return (
                    f'task "{target}" runs once for each item of "{holder.id}". Read the list tasks.{holder.id}.output.'
                )
        if reader is None or forgiven or self._spots[reader].undoing:
            return None
        if shared in (len(ours), len(theirs)):
            ended = moment == "after" and shared == len(ours)
            return (
                None if ended or self._spots[ours[shared - 1].id].repeats else f'task "{target}" has not finished here'
            )
        return self._sibling_fault(ours[shared], theirs[shared], ours[shared - 1] if shared else None, target)

    def _sibling_fault(self, ours: Task, theirs: Task, holder: Task | None, target: str) -> str | None:
        here, there = self._spots[ours.id], self._spots[theirs.id]
        if here.repeats:
            return None
        if isinstance(holder, ParallelTask):
            if self._waits_for.get(ours.id, -1) >> there.position & 1:
                return None
            return f'task "{target}" runs at the same time. Add `depends_on: [{theirs.id}]` to task "{ours.id}".'
        in_order = holder is None or isinstance(holder, CompositeTask)
        return None if in_order and there.position < here.position else f'task "{target}" cannot have run yet'

    def _add(self, tasks: Sequence[Task], line: tuple[Task, ...], *, repeats: bool, undoing: bool) -> None:
        positions = {task.id: position for position, task in enumerate(tasks)}
        jumps_back = any(positions.get(to, len(tasks)) <= positions[task.id] for task in tasks for to, _ in jumps(task))
        repeats = repeats or jumps_back
        for task in tasks:
            own = (*line, task)
            self._spots[task.id] = _Spot(own, positions[task.id], repeats, undoing)
            self._add(task.children, own, repeats=repeats or isinstance(task, LoopTask), undoing=undoing)
            if task.compensate:
                self._add([task.compensate], own, repeats=repeats, undoing=True)
            if isinstance(task, ParallelTask):
                self._add_graph(task)

    def _add_graph(self, parallel: ParallelTask) -> None:
        siblings = {task.id for task in parallel.tasks}
        graph = {task.id: siblings.intersection(task.depends_on) for task in parallel.tasks}
        try:
            for task_id in TopologicalSorter(graph).static_order():
                self._waits_for[task_id] = 0
                for need in graph[task_id]:
                    self._waits_for[task_id] |= self._waits_for[need] | 1 << self._spots[need].position
        except CycleError:
            return  # Reported with the flow.
