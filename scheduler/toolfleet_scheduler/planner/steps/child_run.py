"""Another workflow, as a run of its own."""

from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import budgets, idempotency, outputs, runs
from toolfleet_scheduler.planner.behaviour import Behaviour, given_input
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Failure, Ref


class ChildRunStep(Behaviour):
    def begin(self, node: Node) -> None:
        draft, spec, workflow = node.draft, node.spec, node.step.target
        run = runs.new_id(workflow, node.identity[:16])
        node.check_depth()
        if node.step.replay and draft.find_spec(run) is not None:
            node.update(child_run=run)
            if draft.read(cells.ended(run)) == "succeeded":
                self.handle(node, "run_ended", "")
            else:
                runs.reopen(Node(draft, Ref(run)))
            return
        runs.start(
            draft,
            draft.snapshot.bundle(spec.bundle),
            workflow,
            given_input(node),
            run,
            spec.mode,
            parent=node.ref,
            lineage=(*spec.lineage, spec.id),
            depth=node.depth,
            budgets=budgets.around(node),
            compensable=idempotency.compensable(node),
            trace=spec.trace,
        )
        node.update(child_run=run)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        root = Node(node.draft, Ref(node.step.child_run or ""))
        node.draft.rely_on(root.ref)
        if not root.step.has_ended:
            return
        if (error := root.step.error) is None:
            self.succeed(node, outputs.same_as(node.draft, root.ref))
        else:
            message = f'Child run "{root.ref.run}" {root.step.status}: {error.message}'
            self.fail(node, Failure(error.kind, message, node.task_name, error.traceback))

    def stop(self, node: Node) -> None:
        run = node.step.child_run
        if run is None or node.step.status != "running":
            super().stop(node)
        elif node.draft.read(cells.ended(run)) is None:
            node.draft.write(cells.paused(run), None)
            node.draft.then(Ref(run), "stop")
        elif node.step.performed or node.draft.peek(cells.ended(run)) != "succeeded":
            super().stop(node)
        else:
            self.handle(node, "run_ended", "")
