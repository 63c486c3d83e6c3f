"""A bundle under its content hash, with the look-ups that planning needs."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256

from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.definitions.tasks import CompositeTask, ParallelTask, Task
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_language.runnable import check_runnable
from toolfleet_scheduler.codec import decode, encode


class Outline:
    """One workflow's tasks by id."""

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.tasks: dict[str, Task] = {}
        """In the order of the file."""
        self.parents: dict[str, Task | None] = {}
        self.positions = {task.id: position for position, task in enumerate(workflow.tasks)}
        for task in workflow.tasks:
            self._add(task, None)
        self.compensates = any(task.compensate for task in self.tasks.values())

    def _add(self, task: Task, parent: Task | None) -> None:
        self.tasks[task.id] = task
        self.parents[task.id] = parent
        if isinstance(task, CompositeTask | ParallelTask):
            self.positions.update((child.id, position) for position, child in enumerate(task.tasks))
        for child in (*task.children, task.compensate):
            if child is not None:
                self._add(child, task)

    def enclosing(self, task_id: str) -> Iterator[Task]:
        """The task, then each one around it."""
        task: Task | None = self.tasks[task_id]
        while task is not None:
            yield task
            task = self.parents[task.id]

    @cached_property
    def order(self) -> dict[str, int]:
        return {task_id: number for number, task_id in enumerate(self.tasks)}


class Pinned:
    def __init__(self, text: str) -> None:
        self.text = text
        self.digest = sha256(text.encode()).hexdigest()[:32]
        self.bundle = decode(text, Bundle)
        self._outlines: dict[str, Outline] = {}
        self._runnable: set[tuple[str, Mode, bool]] = set()

    @classmethod
    def of(cls, bundle: Bundle) -> "Pinned":
        return cls(encode(bundle))

    def outline(self, workflow: str) -> Outline:
        if workflow not in self._outlines:
            if workflow not in self.bundle.workflows:
                known = self.bundle.workflows
                hint = did_you_mean(workflow, known) or f" It has: {', '.join(list(known)[:15]) or 'none'}."
                raise InvalidError(f'Project "{self.bundle.project}" has no workflow "{workflow}".{hint}')
            self._outlines[workflow] = Outline(self.bundle.workflows[workflow])
        return self._outlines[workflow]

    def check_runnable(self, workflow: str, mode: Mode, *, fleet: bool) -> None:
        if (workflow, mode, fleet) not in self._runnable:
            self.outline(workflow)
            check_runnable(self.bundle, workflow, mode, fleet=fleet)
            self._runnable.add((workflow, mode, fleet))
