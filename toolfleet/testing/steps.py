"""The steps of a run and of its child runs, as one tree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from toolfleet_language.definitions.bundle import Workflow
from toolfleet_scheduler import reports
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.triggers import triggered_id
from toolfleet_scheduler.records import Ref
from toolfleet_scheduler.store.store import Store
from toolfleet_scheduler.views import StepView

ALL = 2**31


@dataclass(frozen=True, eq=False)
class Step:
    ref: Ref
    view: StepView
    workflow: Workflow
    parent: "Step | None"
    """For the first steps of a child run, the step that started it."""

    @property
    def path(self) -> str:
        """From the outermost run, on through child runs."""
        return f"{self.parent.path}/{self.ref.segment}" if self.parent else self.ref.path

    def ancestors(self) -> Iterator["Step"]:
        if self.parent is not None:
            yield self.parent
            yield from self.parent.ancestors()


def read_steps(store: Store, run: str, starter: Step | None = None) -> Iterator[Step]:
    """Each step before its children. Unlike the order in time, this one is the same whenever the run is repeated."""
    workflow = store.view().outline(run).workflow
    children: defaultdict[Ref, list[StepView]] = defaultdict(list)
    for view in reports.step_page(store, run, 0, ALL):
        if view.path:
            children[Ref(run, view.path).parent].append(view)

    def below(ref: Ref, parent: Step | None) -> Iterator[Step]:
        for view in children[ref]:
            yield (step := Step(Ref(run, view.path), view, workflow, parent))
            if view.child_run is not None:
                yield from read_steps(store, view.child_run, step)
            yield from below(step.ref, step)

    return below(Ref(run), starter)


def read_family(store: Store, run: str) -> tuple[list[str], list[Step]]:
    """The run, then those that its signals triggered in its project, and theirs; and the steps of them all."""
    runs, steps = [run], []
    for each in runs:
        for step in read_steps(store, each):
            steps.append(step)
            if step.view.kind == "signal":
                runs += _triggered_by(Node(store.view(), step.ref))
    return runs, steps


def _triggered_by(sender: Node) -> list[str]:
    draft, bundle = sender.draft, sender.draft.snapshot.bundle(sender.spec.bundle).bundle
    ids = (
        triggered_id(sender, bundle.project, workflow.id) for workflow in bundle.workflows.values() if workflow.triggers
    )
    return [run for run in ids if draft.find_spec(run)]
