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
    path: str
    """From the outermost run, on through child runs. In a triggered run it begins with `SIGNAL_STEP/WORKFLOW`."""

    def ancestors(self) -> Iterator["Step"]:
        if self.parent is not None:
            yield self.parent
            yield from self.parent.ancestors()


def _read_steps(store: Store, run: str, prefix: str, starter: Step | None = None) -> Iterator[Step]:
    """Each step before its children. Unlike the order in time, this one is the same whenever the run is repeated."""
    workflow = store.view().outline(run).workflow
    children: defaultdict[Ref, list[StepView]] = defaultdict(list)
    for view in reports.step_page(store, run, 0, ALL):
        if view.path:
            children[Ref(run, view.path).parent].append(view)

    def below(ref: Ref, parent: Step | None) -> Iterator[Step]:
        for view in children[ref]:
            yield (step := Step(Ref(run, view.path), view, workflow, parent, prefix + view.path))
            if view.child_run is not None:
                yield from _read_steps(store, view.child_run, f"{step.path}/", step)
            yield from below(step.ref, step)

    return below(Ref(run), starter)


def read_family(store: Store, run: str) -> tuple[list[str], list[Step]]:
    """The run, then those that its signals triggered in its project, and theirs; and the steps of them all."""
    tops, steps = [(run, "")], []
    for top, prefix in tops:
        for step in _read_steps(store, top, prefix):
            steps.append(step)
            if step.view.kind == "signal":
                tops += [(each, f"{step.path}/{name}/") for name, each in _triggered_by(Node(store.view(), step.ref))]
    return [top for top, _ in tops], steps


def _triggered_by(sender: Node) -> Iterator[tuple[str, str]]:
    """Each workflow's id, with that of its run."""
    draft, bundle = sender.draft, sender.draft.snapshot.bundle(sender.spec.bundle).bundle
    for workflow in bundle.workflows.values():
        if workflow.triggers and draft.find_spec(run := triggered_id(sender, bundle.project, workflow.id)):
            yield workflow.id, run
