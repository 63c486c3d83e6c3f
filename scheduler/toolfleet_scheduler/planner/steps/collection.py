"""One task for each item of a list."""

from collections import ChainMap

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tasks import CollectionTask
from toolfleet_language.errors import TemplateError
from toolfleet_language.templates import holds, render
from toolfleet_language.values import shown, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.planner.children import start_task
from toolfleet_scheduler.planner.node import LimitError, Node, fingerprint
from toolfleet_scheduler.planner.scope import task_scope
from toolfleet_scheduler.planner.steps.join import JoinStep
from toolfleet_scheduler.records import Join

_CHUNK_BYTES = 8192
_CHUNK_ITEMS = 256


class CollectionStep(JoinStep):
    def begin(self, node: Node) -> None:
        items, before = _items(node), node.step.state
        text = to_json(items)
        chunk = max(1, min(_CHUNK_ITEMS, _CHUNK_BYTES * len(items) // len(text)))
        join = Join(len(items), chunk=chunk, digest=fingerprint(text))
        for number, first in enumerate(range(0, len(items), chunk)):
            node.draft.write(cells.items(node.ref, number), to_json(items[first : first + chunk]))
        # Results of other items must not be taken for those of these.
        if isinstance(before, Join) and before.digest != join.digest:
            node.update(redone=node.step.redone + 1, sealed=False, standing=None)
        self.open_with(node, join)

    def start_some(self, node: Node, most: int) -> None:
        join, task = node.state_as(Join), node.task_as(CollectionTask).task
        indexes = range(join.started, min(join.total if join.bound is None else join.bound, join.started + most))
        if node.step.replay:
            refs = [node.ref.child(str(index)) for index in indexes]
            node.draft.peek_all(cell(ref) for ref in refs for cell in (cells.step, cells.output, cells.result))
        for index in indexes:
            start_task(node, task, str(index))
        node.update_state(started=indexes.stop)

    def gathered(self, node: Node) -> str:
        return outputs.list_of(node.state_as(Join).total)


def _items(node: Node) -> list[Json]:
    task, scope = node.task_as(CollectionTask), task_scope(node)
    items = render(task.items, scope)
    if not isinstance(items, list):
        raise TemplateError(f'The items of "{task.id}" must be a list, not {shown(items)}')
    if len(items) > (limit := node.draft.rules.limits.collection_items):
        raise LimitError(
            f'Task "{task.id}" has {len(items):,} items, over the limit of {limit:,} (TOOLFLEET_MAX_COLLECTION_ITEMS).'
        )
    if (keep := task.filter) is not None:
        items = [
            item
            for index, item in enumerate(items)
            if holds(keep, ChainMap({task.item_var: item, task.index_var: index}, scope))  # type: ignore[arg-type]
        ]
    if size := task.batch:
        items = [items[first : first + size] for first in range(0, len(items), size)]
    return items
