"""Jumps and dependencies."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from toolfleet_language.definitions.tasks import (
    ApprovalTask,
    CompositeTask,
    FailTask,
    ParallelTask,
    RouterTask,
    Task,
    WaitTask,
)
from toolfleet_language.errors import did_you_mean
from toolfleet_language.loading.workflows import Built


def jumps(task: Task) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each id that the task may jump to, with the path of the key that says so."""
    if task.next:
        yield task.next, ("on_success",)
    if task.on_error:
        yield task.on_error, ("on_error",)
    if isinstance(task, WaitTask | ApprovalTask) and task.on_timeout:
        yield task.on_timeout, ("on_timeout",)
    if isinstance(task, RouterTask):
        yield from ((route, ("routes", value)) for value, route in task.routes.items() if isinstance(route, str))


def check_flow(built: Built) -> None:
    _check_group(built.workflow.tasks, None, built)


def _check_group(tasks: Sequence[Task], holder: Task | None, built: Built, *, undoing: bool = False) -> None:
    if not undoing and (holder is None or isinstance(holder, CompositeTask)):
        _check_list(tasks, built)
    else:
        for task in tasks:
            _refuse_jumps(task, built)
    if not undoing and isinstance(holder, ParallelTask):
        _check_graph(holder, built)
    for task in tasks:
        if task.depends_on and (undoing or not isinstance(holder, ParallelTask)):
            message = "`depends_on` belongs to the tasks of a `type: parallel`. Tasks in a list already run in order."
            built.tasks[task.id].at("depends_on").complain(message)
        _check_group(task.children, task, built)
        if task.compensate:
            _check_group([task.compensate], task, built, undoing=True)


def _refuse_jumps(task: Task, built: Built) -> None:
    for path in [path for _, path in jumps(task)] + [("final",)] * task.final:
        built.tasks[task.id].at(*path).complain(
            f'task "{task.id}" is not in a list that runs in order, so it cannot jump or be `final`.'
            " Move this to the task around it, or wrap it in a `type: composite`."
        )


def _check_list(tasks: Sequence[Task], built: Built) -> None:
    positions = {task.id: position for position, task in enumerate(tasks)}
    branches: dict[int, Task] = {}
    for position, task in enumerate(tasks):
        fields = built.tasks[task.id]
        if task.next and task.final:
            fields.at("final").complain("a task cannot both be `final` and have `on_success`. Keep one.")
        for target, path in jumps(task):
            if target not in positions:
                hint = " A jump stays within its list." if target in built.tasks else did_you_mean(target, positions)
                fields.at(*path).complain(f'task "{task.id}" jumps to "{target}", which is not in its list.{hint}')
            elif positions[target] > position:
                branches.setdefault(positions[target], task)
    for position, jumper in branches.items():
        before, branch = tasks[position - 1], tasks[position]
        if before.id not in built.faulty and (reason := _falls_through(before, branch)):
            built.tasks[before.id].node.complain(
                f'task "{before.id}" can fall through into "{branch.id}", which "{jumper.id}" jumps to. {reason}'
            )


def _falls_through(task: Task, into: Task) -> str | None:
    """The fix, if the task can run on into the next one without saying so."""
    if task.next == into.id:
        return None
    always_jumps = isinstance(task, RouterTask) and not task.children
    if not (task.next or task.final or always_jumps or isinstance(task, FailTask)):
        return f"Give it `final: true`, or `on_success: {{next: ID}}`; if that is meant, `next: {into.id}`."
    if task.when is not None:
        return "When its `if` is false, its jumps and `final` do nothing. Wrap it in a `type: composite` that has them."
    if task.continue_on_error:
        return "`on_error: continue` goes on to the next task. Write `on_error: {next: ID}`."
    return None


def _check_graph(parallel: ParallelTask, built: Built) -> None:
    graph = {task.id: task.depends_on for task in parallel.tasks}
    for task_id, needs in graph.items():
        for need in needs:
            if need not in graph:
                built.tasks[task_id].at("depends_on").complain(
                    f'task "{task_id}" depends on "{need}", which is not a task of "{parallel.id}".'
                    + did_you_mean(need, graph)
                )
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        built.tasks[cycle[0]].at("depends_on").complain(f"these tasks wait for each other: {' -> '.join(cycle)}")
