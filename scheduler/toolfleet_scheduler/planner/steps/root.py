"""The run itself: its admission, its result, and its compensations."""

from toolfleet_language.definitions.tasks import Task
from toolfleet_language.errors import SchemaError
from toolfleet_language.schemas import checked
from toolfleet_language.templates import render
from toolfleet_language.values import from_json, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import budgets, children, endings, gates, idempotency, outputs, runs
from toolfleet_scheduler.planner.node import Node, within_limit
from toolfleet_scheduler.planner.scope import UNDO, task_scope
from toolfleet_scheduler.planner.steps.sequence import SequenceStep
from toolfleet_scheduler.records import Failure, Gate, Ref, Sequence, StepStatus, Undoing


class RootStep(SequenceStep):
    def tasks(self, node: Node) -> tuple[Task, ...]:
        return node.workflow.tasks

    def begin(self, node: Node) -> None:
        budgets.open_ledger(node, node.workflow.budget)
        if needed := _gates(node):
            node.update(gates=needed)
            gates.await_next(node)
        else:
            self.admitted(node)

    def admitted(self, node: Node) -> None:
        super().begin(node)

    def succeed(self, node: Node, result: str) -> None:
        workflow, draft = node.workflow, node.draft
        if node.step.stopping is not None:
            self.fail(node, node.step.stopping)
            return
        if workflow.outputs is not None:
            result = within_limit(draft, to_json(render(workflow.outputs, task_scope(node))), "The output")
        if workflow.output_schema is not None:
            try:
                checked(workflow.output_schema, from_json(outputs.expand(draft, node.ref, result)))
            except SchemaError as error:
                raise SchemaError(f'The output of workflow "{workflow.id}" is invalid: {error}') from None
        draft.write(cells.output(node.ref), result)
        _finish(node, "succeeded", None)

    def fail(self, node: Node, failure: Failure) -> None:
        step = node.step
        failure = step.stopping or failure
        status: StepStatus = "cancelled" if step.stopping and failure.kind == "cancelled" else "failed"
        if node.outline.compensates and isinstance(step.state, Sequence):
            node.clear_timers()
            node.update(state=Undoing(step.state, failure, status), stopping=None)
            # The undo log may have grown in this very commit.
            node.draft.defer(node.ref, "undo")
        else:
            _finish(node, status, failure)

    def abort(self, node: Node, failure: Failure) -> None:
        """Nothing cuts compensations short."""
        if not isinstance(node.step.state, Undoing):
            super().abort(node, failure)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        if kind == "undo":
            _undo_next(node)
        elif kind == "undone":
            _undone(node, Node(node.draft, Ref(node.ref.run, detail)))
        else:
            path, _, retired = detail.rpartition("#")
            _retire_keys(node, Ref(node.ref.run, path), int(retired))


def _gates(node: Node) -> tuple[Gate, ...]:
    workflow, needed = node.workflow, []
    if node.spec.scheduled_at and workflow.schedule and workflow.schedule.overlap == "queue":
        needed.append(Gate("run", node.shared_name("schedule", workflow.id), f'the schedule of "{workflow.id}"'))
    if limit := workflow.concurrency:
        key = "" if limit.key is None else idempotency.render_key(limit.key, task_scope(node), "The concurrency key")
        label = f'workflow "{workflow.id}"' + (f' for "{key}"' if key else "")
        needed.append(Gate("run", node.shared_name("run", workflow.id, key), label, limit.limit))
    return tuple(needed)


def _finish(node: Node, status: StepStatus, failure: Failure | None) -> None:
    draft, spec = node.draft, node.spec
    endings.end(node, status, failure)
    draft.write(cells.ended(spec.id), status)
    if draft.read(cells.paused(spec.id)):
        draft.write(cells.paused(spec.id), None)
    runs.keep_for_retention(draft, spec.id)
    if spec.parent is not None:
        draft.then(spec.parent, "run_ended")


def _undo_next(root: Node) -> None:
    draft, state, log = root.draft, root.state_as(Undoing), cells.undo_log(root.ref.run)
    cursor = int(draft.peek(log) or 0) if state.cursor is None else state.cursor
    if cursor == 0:
        _finish(root, state.ending, state.failure)
        return
    root.update_state(cursor=cursor - 1)
    node = Node(draft, Ref(root.ref.run, draft.peek(cells.element(log, cursor)) or ""))
    task, step, this_round = node.task, node.step, root.step.tries + 1
    # A step that a retry has redone is in the log twice.
    if task is not None and task.compensate and step.performed and not step.undone and step.undo_round != this_round:
        node.update(undo_round=this_round)
        undo = node.child(UNDO)
        children.create(undo, children.step_for(task.compensate))
        draft.then(undo.ref, "begin")
    else:
        draft.then(root.ref, "undo")


def _undone(root: Node, node: Node) -> None:
    if node.child(UNDO).step.status == "succeeded":
        node.update(undone=True)
        _retire_keys(root, node.ref, 0)
    else:
        root.draft.then(root.ref, "undo")


def _retire_keys(root: Node, ref: Ref, retired: int) -> None:
    draft, keys = root.draft, cells.covered_keys(ref)
    total = int(draft.peek(keys) or 0)
    upto = min(total, retired + draft.rules.batch)
    for entry in draft.peek_all(cells.element(keys, number + 1) for number in range(retired, upto)):
        idempotency.retire(draft, entry or "")
    if upto < total:
        draft.defer(root.ref, "retire", f"{ref.path}#{upto}")
    else:
        draft.then(root.ref, "undo")
