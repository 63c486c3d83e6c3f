"""Another workflow, as a run of its own."""

from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner import budgets, idempotency, outputs, runs
from toolfleet_scheduler.planner.behaviour import Behaviour, given_input
from toolfleet_scheduler.planner.node import Node, check_depth
from toolfleet_scheduler.records import Failure, Fork, Ref


class ChildRunStep(Behaviour):
    def begin(self, node: Node) -> None:
        draft, spec, workflow = node.draft, node.spec, node.step.target
        check_depth(node.draft, node.depth)
        input, earlier = given_input(node), draft.find_spec(node.step.child_run or _run_id(node))
        if earlier is not None and earlier.input_digest != runs.input_digest(input):
            node.update(redone=node.step.redone + 1)
            earlier = None
        run = _run_id(node)
        node.update(child_run=run)
        if earlier is not None and earlier.id == run:
            self._go_on(node, run)
            return
        runs.start(
            draft,
            draft.snapshot.bundle(spec.bundle),
            workflow,
            input,
            run,
            spec.mode,
            parent=node.ref,
            lineage=(*spec.lineage, spec.id),
            depth=node.depth,
            budgets=budgets.around(node),
            compensable=idempotency.compensable(node),
            trace=spec.trace,
            # In a fork, the child run of the source has results to keep too.
            fork=None if earlier is None else Fork(earlier.id, ""),
        )
        draft.changes.appends.append((cells.journal(node.ref.run), encode((run, None))))

    def _go_on(self, node: Node, run: str) -> None:
        if node.draft.read(cells.ended(run)) == "succeeded":
            self.handle(node, "run_ended", "")
        else:
            runs.reopen(Node(node.draft, Ref(run)))

    def handle(self, node: Node, kind: str, detail: str) -> None:
        root = Node(node.draft, Ref(node.step.child_run or ""))
        node.draft.rely_on(root.ref)
        if node.step.status != "running" or not (root.exists and root.step.has_ended):
            return
        node.update(acted=root.step.acted, borrowed=root.step.borrowed)
        if (error := root.step.error) is None:
            self.succeed(node, outputs.same_as(node.draft, root.ref))
        else:
            message = f'Child run "{root.ref.run}" {root.step.status}: {error.message}'
            self.fail(node, Failure(error.kind, message, node.task_name, error.traceback))

    def stop(self, node: Node) -> None:
        run = node.step.child_run
        if run is None or node.step.status != "running" or node.draft.find_spec(run) is None:
            super().stop(node)
        elif node.draft.read(cells.ended(run)) is None:
            runs.unpause(node.draft, run)
            node.draft.then(Ref(run), "stop")
        elif node.step.performed or node.draft.peek(cells.ended(run)) != "succeeded":
            super().stop(node)
        else:
            self.handle(node, "run_ended", "")


def _run_id(node: Node) -> str:
    return runs.new_id(node.step.target, node.identity[:16])
