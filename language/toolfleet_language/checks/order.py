"""Which tasks can have run by the time that another's templates are rendered."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, takewhile

from toolfleet_language.checks.flow import jumps
from toolfleet_language.definitions.tasks import CollectionTask, CompositeTask, LoopTask, ParallelTask, Task
from toolfleet_language.loading.catalog import undefined


@dataclass(frozen=True)
class _Spot:
    lineage: tuple[Task, ...]
    """The task, after those around it."""
    position: int
    repeats: bool
    """Its list, or something around that, can run again."""
    undoing: bool


class Order:
    """Each method says why `tasks.<target>` cannot be read at some moment, or gives None."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._spots: dict[str, _Spot] = {}
        self._waits_for: dict[str, int] = {}
        """For a task of a graph, a bit for the position of each sibling that ends before it starts."""
        self._add(tasks, (), repeats=False, undoing=False)

    def fault_at_end(self, target: str, forgiven: bool) -> str | None:
        return self._out_of_sight((), target)

    def fault_after(self, reader: str, target: str, forgiven: bool) -> str | None:
        """Once the reader, and so all inside it, has done its work."""
        is_inside = target in self._spots and any(task.id == reader for task in self._spots[target].lineage)
        return self.fault_before(reader, target, forgiven or is_inside)

    def fault_before(self, reader: str, target: str, forgiven: bool) -> str | None:
        ours = self._spots[reader].lineage
        fault = self._out_of_sight(ours, target)
        if fault or forgiven or self._spots[reader].undoing:
            return fault
        theirs = self._spots[target].lineage
        shared = _shared_depth(ours, theirs)
        if shared in (len(ours), len(theirs)):
            return None if self._spots[ours[shared - 1].id].repeats else f'task "{target}" has not finished here'
        return self._sibling_fault(ours[shared], theirs[shared], ours[shared - 1] if shared else None, target)

    def _out_of_sight(self, ours: tuple[Task, ...], target: str) -> str | None:
        if target not in self._spots:
            return undefined("task", target, self._spots)
        theirs = self._spots[target].lineage
        for holder, inner in pairwise(theirs[max(_shared_depth(ours, theirs) - 1, 0) :]):
            if isinstance(holder, CollectionTask) and inner is holder.task:
                return f'task "{target}" runs once per item of "{holder.id}". Read the list tasks.{holder.id}.output.'
        return None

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

    def _add(self, tasks: Sequence[Task], around: tuple[Task, ...], *, repeats: bool, undoing: bool) -> None:
        positions = {task.id: position for position, task in enumerate(tasks)}
        jumps_back = any(positions.get(to, len(tasks)) <= positions[task.id] for task in tasks for to, _ in jumps(task))
        repeats = repeats or jumps_back
        for task in tasks:
            lineage = (*around, task)
            self._spots[task.id] = _Spot(lineage, positions[task.id], repeats, undoing)
            if task.children:
                self._add(task.children, lineage, repeats=repeats or isinstance(task, LoopTask), undoing=undoing)
            if task.compensate:
                self._add([task.compensate], lineage, repeats=repeats, undoing=True)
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


def _shared_depth(ours: Sequence[Task], theirs: Sequence[Task]) -> int:
    return len(list(takewhile(lambda pair: pair[0] is pair[1], zip(ours, theirs, strict=False))))
