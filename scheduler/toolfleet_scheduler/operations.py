"""Everything that people and programs ask of a fleet. The CLI, the clients and the HTTP API are faces on this.

Arguments and results are JSON or `views`, so each operation can cross HTTP as it is.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Literal

from toolfleet_language.definitions.bundle import Bundle, WebhookTrigger, Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import InvalidError
from toolfleet_scheduler import cells, explanations, listings, reports
from toolfleet_scheduler.cells import Cell
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner import answers, commands, deployments, runs, triggers
from toolfleet_scheduler.planner.agents import memory
from toolfleet_scheduler.planner.draft import Draft, NotFoundError
from toolfleet_scheduler.planner.node import real_name
from toolfleet_scheduler.records import ENDED, Amount, Ref
from toolfleet_scheduler.store import feeds, keys, members
from toolfleet_scheduler.store.members import Member
from toolfleet_scheduler.store.store import Store
from toolfleet_scheduler.views import (
    Ending,
    LogView,
    QueueView,
    Reason,
    RunDetail,
    RunEvent,
    RunPage,
    RunResult,
    RunView,
    StepDetail,
    StepView,
    WorkflowView,
)

REAL = Mode()
_STARTS_PER_COMMIT = 100


class Operations:
    def __init__(self, store: Store, key: str | None = None) -> None:
        """Of the commands to one run that have the same `key`, only the first acts."""
        self.store = store
        self._key = key
        self._deployments: dict[Cell, str | None] = {}
        """As last seen. A start assumes them and its commit checks, which saves a round trip."""

    def deploy(self, bundle: Bundle) -> list[str]:
        """Make a project current. Live runs keep the definition that they began with."""
        pinned = self.store.bundles.add(Pinned.of(bundle))
        for workflow in bundle.workflows.values():
            # What starts by itself cannot be mocked, and nobody would be there to see it refused.
            if workflow.schedule or workflow.triggers:
                pinned.check_runnable(workflow.id, REAL, fleet=self.store.rules.fleet)
        self.store.transact(lambda draft: deployments.deploy(draft, pinned), new_work=True)
        return list(bundle.workflows)

    def start(
        self,
        workflow: str,
        inputs: Sequence[Json],
        ids: Sequence[str] | None = None,
        mode: Mode = REAL,
        bundle: Bundle | None = None,
        trace: str = "",
    ) -> list[str]:
        """Start a run for each input. The same id is the same run. `bundle` is used for these runs only."""
        if ids is not None and len(ids) != len(inputs):
            raise InvalidError(f"There are {len(inputs)} inputs and {len(ids)} ids.")
        name = workflow.rpartition("/")[2]
        pairs = list(zip(ids or [runs.new_id(name, secrets.token_hex(8)) for _ in inputs], inputs, strict=True))
        own = None if bundle is None else self.store.bundles.add(Pinned.of(bundle))

        def find(draft: Draft) -> tuple[Pinned, str]:
            return (own, workflow) if own else deployments.find(draft, workflow)

        def decide(batch: Sequence[tuple[str, Json]], draft: Draft) -> None:
            pinned, found = find(draft)
            if own is None:
                self._deployments = {cells.DEPLOYMENTS: draft.peek(cells.DEPLOYMENTS)}
            draft.peek_all(cells.spec(run) for run, _ in batch)
            for run, input in batch:
                runs.start(draft, pinned, found, input, run, mode, trace=trace)

        if len(pairs) > _STARTS_PER_COMMIT:  # So that a bad input starts nothing, although these take several commits.
            draft = self.store.view()
            pinned, found = find(draft)
            for run, input in pairs:
                runs.check_request(draft, pinned.outline(found).workflow, input, run)
        for first in range(0, len(pairs), _STARTS_PER_COMMIT):
            batch = pairs[first : first + _STARTS_PER_COMMIT]
            snapshot = self.store.snapshot({**self._deployments, **{cells.spec(run): None for run, _ in batch}})
            self.store.transact(partial(decide, batch), snapshot, new_work=True)
        return [run for run, _ in pairs]

    def _act(self, run: str, decide: Callable[[Draft], None], *, new_work: bool = False) -> None:
        receipt = cells.receipt(run, self._key or secrets.token_hex(8))

        def has_acted() -> bool:
            return self._key is not None and self.store.view().peek(receipt) is not None

        try:
            if not has_acted():
                self.store.transact(decide, receipt=receipt, new_work=new_work)
        except InvalidError:
            if not has_acted():  # Else its twin got there first.
                raise

    def cancel(self, run: str, by: str) -> None:
        self._act(run, lambda draft: commands.cancel(draft, run, by))

    def pause(self, run: str, by: str) -> None:
        self._act(run, lambda draft: commands.pause(draft, run, by))

    def resume(self, run: str, by: str) -> None:
        self._act(run, lambda draft: commands.resume(draft, run, by))

    def retry(self, run: str, by: str) -> None:
        self._act(run, lambda draft: commands.retry(draft, run, by), new_work=True)

    def fork(self, run: str, task: str, by: str, id: str | None = None, bundle: Bundle | None = None) -> str:
        """A new run that keeps the results before `task`: on `bundle`, or what is deployed, or else the run's own."""
        token = self._key or secrets.token_hex(8)

        def decide(draft: Draft) -> str:
            spec = draft.spec(run)
            fork = id or runs.new_id(spec.workflow, token)
            if id is None and draft.find_spec(fork):
                return fork
            deployed = deployments.current(draft).get(spec.project)
            current = deployed.bundle if deployed and spec.workflow in deployed.workflows else spec.bundle
            pinned = self.store.bundles.add(Pinned.of(bundle)) if bundle else draft.snapshot.bundle(current)
            commands.fork(draft, run, task, pinned, fork, by)
            return fork

        return self.store.transact(decide, new_work=True)

    def signal(self, run: str, name: str, by: str, payload: Json = None) -> None:
        def decide(draft: Draft) -> None:
            triggers.deliver(draft, run, name, payload)
            triggers.check_awaited(draft, run, name)
            commands.note(draft, run, f"signal {name}", by)

        self._act(run, decide)

    def approve(self, run: str, by: str, step: str | None = None, output: Json = None) -> None:
        self._act(run, lambda draft: answers.approve(draft, run, step, output, by))

    def reject(self, run: str, by: str, step: str | None = None, reason: str = "") -> None:
        self._act(run, lambda draft: answers.reject(draft, run, step, reason, by))

    def answer(self, run: str, text: str, by: str, step: str | None = None) -> None:
        self._act(run, lambda draft: answers.answer(draft, run, step, text, by))

    def resolve(
        self, run: str, how: Literal["output", "retry", "fail"], by: str, step: str | None = None, output: Json = None
    ) -> None:
        self._act(run, lambda draft: answers.resolve(draft, run, step, how, output, by))

    def top_up(self, run: str, by: str, tokens: int = 0, usd: float = 0.0, step: str | None = None) -> None:
        self._act(run, lambda draft: answers.top_up(draft, run, step, Amount(tokens, usd), by))

    def forget(self, agent: str, key: str, project: str | None = None, profile: str | None = None) -> None:
        """Erase a memory: in the project named, or else in each deployed one."""

        def decide(draft: Draft) -> None:
            deployed = {name: draft.snapshot.bundle(d.bundle).bundle for name, d in deployments.current(draft).items()}
            scopes = {name: profile or bundle.profile for name, bundle in deployed.items() if project in (None, name)}
            if project is not None:
                scopes.setdefault(project, profile or "default")
            if not [
                name for name in scopes if memory.forget(draft, real_name(name, scopes[name], "memory", agent, key))
            ]:
                hint = "" if project else " For a project that is not deployed, give --project."
                raise NotFoundError(f'Agent "{agent}" has no memory under "{key}".{hint}')

        self.store.transact(decide)

    def webhook(self, slug: str) -> tuple[Workflow, WebhookTrigger]:
        """What a delivery must be checked against."""
        return triggers.find_hook(self.store.view(), slug)[1:]

    def receive_webhook(self, slug: str, payload: Json, headers: Mapping[str, str], identity: str) -> str | None:
        """`identity` is a hash of the signed body. None if the trigger's filter says no."""
        receive = partial(triggers.receive_hook, slug=slug, payload=payload, headers=headers, identity=identity)
        return self.store.transact(partial(receive, token=secrets.token_hex(8)), new_work=True)

    def run(self, run: str) -> RunView:
        return reports.run_view(self.store.view(), run)

    def views(self, runs: Sequence[str]) -> list[RunView]:
        """Those that exist."""
        return reports.run_views(self.store.view(), runs)

    def endings(self, runs: Sequence[str]) -> list[Ending]:
        return reports.endings(self.store.view(), runs)

    def show(self, run: str, steps: int = 1000, values: bool = True) -> RunDetail:
        """Without `values`, its input and output are left null."""
        return reports.run_detail(self.store, run, steps, values=values)

    def result(self, run: str) -> RunResult:
        return reports.run_result(self.store.view(), run)

    def output(self, run: str) -> Json:
        return self.result(run).output

    def steps(self, run: str, offset: int = 0, limit: int = 1000) -> list[StepView]:
        return reports.step_page(self.store, run, offset, limit)

    def tree(self, run: str, first: int = 200, recent: int = 50) -> list[StepView]:
        return reports.step_tree(self.store, run, first, recent)

    def step(self, run: str, path: str) -> StepDetail:
        return reports.step_detail(self.store.view(), Ref(run, path))

    def definition(self, run: str) -> Workflow:
        """The workflow as the run is pinned to it."""
        return self.store.view().outline(run).workflow

    def logs(self, run: str, offset: int = 0, limit: int | None = None) -> list[LogView]:
        return list(islice(reports.logs(self.store, run), offset, None if limit is None else offset + limit))

    def why(self, run: str) -> list[Reason]:
        return explanations.why(self.store, run)

    def wait(self, run: str, timeout: float, changed_from: str | None = None) -> RunView:
        """The run once it has ended, or its status is no longer `changed_from`, or the time is up."""

        def look() -> tuple[RunView, bool]:
            view = self.run(run)
            return view, view.status in ENDED or changed_from not in (None, view.status)

        return feeds.wait_for(self.store.connection, keys.status_channel(run), look, timeout)

    def events(self, run: str, after: int = 0, timeout: float = 0.0, limit: int = 1000) -> list[RunEvent]:
        """The events after that id. If there are none and the run has not ended, waits up to `timeout` for one."""

        def look() -> tuple[list[RunEvent], bool]:
            has_ended = self.run(run).status in ENDED
            found = reports.events(self.store, run, after, limit)
            return found, has_ended or bool(found)

        return feeds.wait_for(self.store.connection, keys.events(run), look, timeout)

    def runs(
        self,
        workflow: str | None = None,
        status: str | None = None,
        search: str = "",
        cursor: str | None = None,
        limit: int = 50,
    ) -> RunPage:
        return listings.run_page(self.store, workflow, status, search, cursor, limit)

    def counts(self, workflow: str | None = None) -> dict[str, int]:
        return listings.run_counts(self.store, workflow)

    def asks(self, limit: int = 200) -> list[Reason]:
        return explanations.asks(self.store, limit)

    def ask_counts(self) -> dict[str, int]:
        """How many steps wait for a person, by kind."""
        return listings.ask_counts(self.store)

    def totals(self) -> list[tuple[str, str, int]]:
        """How many runs of each workflow have ever ended in each status."""
        return listings.totals(self.store)

    def workflows(self) -> list[WorkflowView]:
        return listings.workflows(self.store)

    def members(self) -> list[Member]:
        return members.alive(self.store.connection)

    def queues(self) -> list[QueueView]:
        return listings.queues(self.store)
