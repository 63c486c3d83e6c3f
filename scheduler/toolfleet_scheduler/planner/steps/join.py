"""What graphs and collections share: a limit on children at once, and the four strategies."""

from msgspec.structs import replace

from toolfleet_language.definitions.tasks import CollectionTask, ParallelTask
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.children import is_tolerated
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import error_value
from toolfleet_scheduler.records import Failure, Join


class JoinStep(Behaviour):
    def start_some(self, node: Node, most: int) -> None:
        """Start up to this many children, and count them in `Join.started`."""
        raise NotImplementedError

    def gathered(self, node: Node) -> str:
        raise NotImplementedError

    def open_with(self, node: Node, join: Join) -> None:
        """An accepted outcome that timing decided is not decided again."""
        step, before = node.step, node.step.state
        if step.sealed and isinstance(before, Join):
            favourite = before.favourite or before.winner
            bound = (before.bound or before.started) if favourite or step.standing else None
            join = replace(join, bound=bound, favourite=favourite)
        node.update(state=join)
        self.advance(node)

    def heard(self, node: Node, child: Node, *, failed: bool) -> None:
        """A child has ended."""

    def child_ended(self, node: Node, child: Node) -> None:
        join, step, strategy = node.state_as(Join), child.step, _task(node).strategy
        failed = step.error is not None and not is_tolerated(child.task, step)
        self.heard(node, child, failed=failed)
        if not node.step.halted:
            if failed:
                error = {**error_value(step.error), "index": int(child.ref.segment) if _is_list(node) else None}
                node.draft.save(cells.child_error(node.ref, join.failed), error)
                node.update_state(failed=join.failed + 1, failure=join.failure or step.error)
            elif strategy == "race" and step.status == "succeeded" and join.favourite in (None, child.ref.segment):
                node.update_state(winner=child.ref.segment)
            is_decided = (failed and strategy == "fail_fast") or node.state_as(Join).winner is not None
            if is_decided and join.bound is None:
                node.update(halted=True)
                if node.step.open:
                    node.draft.defer(node.ref, "sweep")
        self.advance(node)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        if node.step.status == "running":
            self.advance(node)

    def advance(self, node: Node) -> None:
        step, join, batch = node.step, node.state_as(Join), node.draft.rules.batch
        cut_short = step.halted or step.stopping is not None
        room = (_task(node).max_workers or join.total) - step.open
        if not cut_short and room > 0 and join.started < join.total:
            self.start_some(node, min(room, batch))
            if room > batch and node.state_as(Join).started - join.started >= batch:
                node.draft.defer(node.ref, "fill")
        if node.step.open == 0:
            self._conclude(node)

    def _conclude(self, node: Node) -> None:
        join, strategy = node.state_as(Join), _task(node).strategy
        if node.step.stopping is not None:
            self.fail(node, node.step.stopping)
        elif join.winner is not None:
            self.succeed(node, outputs.same_as(node.draft, node.ref.child(join.winner)))
        elif strategy == "race":
            self.fail(node, join.failure or node.failure("race", "No task of the race succeeded."))
        elif join.failure is not None and (strategy != "best_effort" or self.all_failed(node)):
            self.fail(node, _summary(join, join.failure))
        else:
            self.succeed(node, self.gathered(node))

    def all_failed(self, node: Node) -> bool:
        join = node.state_as(Join)
        return join.failed == join.total


def _task(node: Node) -> CollectionTask | ParallelTask:
    task = node.task
    assert isinstance(task, CollectionTask | ParallelTask)
    return task


def _is_list(node: Node) -> bool:
    return node.step.kind == "collection"


def _summary(join: Join, first: Failure) -> Failure:
    if join.failed == 1:
        return first
    message = f"{first.message} ({join.failed:,} of {join.total:,} failed; this was the first.)"
    return Failure(first.kind, message, first.task, first.traceback)
