"""Making a run, and going on with one that has failed."""

import re
from typing import Any

from msgspec.structs import replace

from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import InvalidError, SchemaError
from toolfleet_language.schemas import checked
from toolfleet_language.values import check_nesting, digest, shown, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import ConflictError, Draft
from toolfleet_scheduler.planner.node import Node, within_limit
from toolfleet_scheduler.records import Ref, RunSpec, Step

_RUN_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:@+=-]{0,199}")


def new_id(workflow: str, suffix: str) -> str:
    """A workflow's id may have letters that a run's may not."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', workflow)[:150].strip('-') or 'run'}-{suffix}"


def start(draft: Draft, pinned: Pinned, workflow: str, input: Json, run: str, mode: Mode, **origin: Any) -> bool:
    """False if this very run exists already. `origin` holds further fields of its `RunSpec`."""
    bundle, input = pinned.bundle, {} if input is None else input
    text = check_request(draft, pinned.outline(workflow).workflow, input, run)
    spec = RunSpec(run, bundle.project, workflow, pinned.digest, bundle.profile, draft.now, input_digest(input), mode)
    if existing := draft.find_spec(run):
        _check_same(existing, spec)
        return False
    pinned.check_runnable(workflow, mode, fleet=draft.rules.fleet)
    spec = replace(spec, **origin)
    draft.create_run(spec)
    draft.write(cells.input(Ref(run)), text)
    draft.put_step(Ref(run), Step("run", target=workflow, replay=spec.fork is not None))
    draft.then(Ref(run), "begin")
    return True


def input_digest(input: Json) -> str:
    return digest({} if input is None else input)[:32]


def check_request(draft: Draft, workflow: Workflow, input: Json, run: str) -> str:
    """The input as it is stored."""
    if not _RUN_ID.fullmatch(run):
        raise InvalidError(f"{shown(run)} is not a run id. Use up to 200 letters, digits and _-.:@+=")
    input = {} if input is None else input
    text = within_limit(draft, to_json(input), "The input")
    check_nesting(input, draft.rules.limits.nesting, "The input")
    if workflow.input_schema is None:
        return text
    try:
        return to_json(checked(workflow.input_schema, input, fill_defaults=True))
    except SchemaError as error:
        raise SchemaError(f'{workflow.where}: the input of workflow "{workflow.id}" is invalid: {error}') from None


def _check_same(existing: RunSpec, wanted: RunSpec) -> None:
    if (existing.project, existing.workflow) != (wanted.project, wanted.workflow):
        difference = f'is of workflow "{existing.project}/{existing.workflow}"'
    elif existing.input_digest != wanted.input_digest:
        difference = "has another input"
    elif existing.profile != wanted.profile:
        difference = f'has the profile "{existing.profile}"'
    elif existing.mode != wanted.mode:
        difference = "is mocked differently" if existing.mode.mock else "is not mocked"
    else:
        return
    raise ConflictError(f'Run "{existing.id}" exists already and {difference}. Choose another id.')


def reopen(root: Node) -> None:
    """Go through the run again. What has a result keeps it, unless it was compensated."""
    old, draft = root.step, root.draft
    draft.put_step(
        root.ref, Step("run", target=old.target, started_at=old.started_at, replay=True, tries=old.tries + 1)
    )
    draft.write(cells.ended(root.ref.run), None)
    draft.changes.timers[expiry(root.ref.run)] = None
    draft.then(root.ref, "begin")


def unpause(draft: Draft, run: str) -> bool:
    if was_paused := draft.read(cells.paused(run)) is not None:
        draft.write(cells.paused(run), None)
        nudge_all(draft, run)
    return was_paused


def nudge_all(draft: Draft, run: str) -> None:
    # Deferred, so that it sees every step that was parked before this commit; dated, so that it is never merged.
    draft.defer(Ref(run), "resume", str(draft.now))


def expiry(run: str) -> Event:
    return Event(FLEET, run, "expire-run")


def keep_for_retention(draft: Draft, run: str) -> None:
    draft.changes.timers[expiry(run)] = draft.now + draft.rules.limits.retention_seconds
