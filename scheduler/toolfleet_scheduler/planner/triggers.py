"""Signals and webhooks: delivering to a run, or starting the workflows that wait for them."""

from collections.abc import Mapping

from msgspec.structs import replace

from toolfleet_language.definitions.bundle import SignalTrigger, WebhookTrigger, Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tasks import WaitTask
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.environment import Environment
from toolfleet_language.errors import InvalidError
from toolfleet_language.templates import Scope, holds, is_template, render
from toolfleet_language.values import to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner import deployments, idempotency, runs
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import ConflictError, Draft, NotFoundError
from toolfleet_scheduler.planner.node import Node, check_depth, fingerprint, within_limit
from toolfleet_scheduler.records import Mailbox, Ref

DEDUPE_SECONDS = 7 * 86400


def deliver(draft: Draft, run: str, name: str, payload: Json) -> None:
    """Keep a signal in a run's mailbox, and let the waits for it look."""
    root = Node(draft, Ref(draft.spec(run).id))
    if ended := draft.read(cells.ended(run)):
        raise ConflictError(f'Run "{run}" has {ended}, so the signal "{name}" cannot reach it.')
    mailbox = draft.load(cells.mailbox(run, name), Mailbox) or Mailbox()
    number = mailbox.sent + 1
    draft.write(cells.signal(run, f"{name}#{number}"), within_limit(draft, to_json(payload), "The payload"))
    draft.save(cells.mailbox(run, name), replace(mailbox, sent=number, kept=(*mailbox.kept, number)))
    draft.announce(root.ref.run, "signal", name=name)
    for path in mailbox.waiters:
        draft.then(Ref(run, path), "mail")


def check_awaited(draft: Draft, run: str, name: str) -> None:
    """For a signal from outside. A mistyped one would be kept for ever, while its sender believes it arrived."""
    awaited = {task.wait_for for task in draft.outline(run).tasks.values() if isinstance(task, WaitTask)} - {None}
    if name not in awaited and not any(map(is_template, awaited)):
        names = ", ".join(sorted(map(str, awaited))) or "none"
        raise InvalidError(f'No task of run "{run}" waits for the signal "{name}". It waits for: {names}.')


def broadcast(sender: Node, name: str, payload: Json) -> None:
    """Start each workflow of the sender's own bundle, and of other deployed projects, that this signal triggers."""
    draft, spec = sender.draft, sender.spec
    deployed = {} if spec.mode.mock else deployments.current(draft)
    # A mocked run starts only mocked runs, and so stays inside its own bundle.
    bundles = {spec.project: spec.bundle} | {project: found.bundle for project, found in deployed.items()}
    for project, digest in bundles.items():
        if project in deployed and name not in deployed[project].signals:
            continue
        pinned = draft.snapshot.bundle(digest)
        for workflow in pinned.bundle.workflows.values():
            for trigger in workflow.triggers:
                if isinstance(trigger, SignalTrigger) and trigger.name == name:
                    run = triggered_id(sender, project, workflow.id)
                    _fire(
                        draft,
                        pinned,
                        workflow,
                        trigger,
                        _scope(workflow, payload, {}),
                        run,
                        spec.mode,
                        sender.depth + 1,
                    )


def triggered_id(sender: Node, project: str, workflow: str) -> str:
    """The same at each try of the sender, so that its signal starts one run."""
    return runs.new_id(workflow, fingerprint(sender.identity, project, workflow)[:16])


def find_hook(draft: Draft, slug: str) -> tuple[Pinned, Workflow, WebhookTrigger]:
    deployed = deployments.current(draft).values()
    for pinned in (draft.snapshot.bundle(found.bundle) for found in deployed if slug in found.hooks):
        for workflow in pinned.bundle.workflows.values():
            for trigger in workflow.triggers:
                if isinstance(trigger, WebhookTrigger) and trigger.slug == slug:
                    return pinned, workflow, trigger
    raise NotFoundError(f'No deployed workflow has the webhook "{slug}".')


def receive_hook(
    draft: Draft, slug: str, payload: Json, headers: Mapping[str, str], identity: str, token: str
) -> str | None:
    """The run that a delivery started, now or when it first came; None if the filter turned it away."""
    pinned, workflow, trigger = find_hook(draft, slug)
    scope = _scope(workflow, payload, headers)
    if trigger.filter is not None and not holds(trigger.filter, scope):
        return None
    # Headers are not signed, so a body that was seen before is a repeat whatever its dedupe_key says.
    marks = [("body", identity)]
    if trigger.dedupe_key is not None:
        marks.append(("key", idempotency.render_key(trigger.dedupe_key, scope, "The dedupe_key")))
    names = [fingerprint(pinned.bundle.project, slug, mark) for mark in marks]
    run = next(filter(None, [draft.read(cells.delivery(name)) for name in names]), None)
    if run is None:
        run = runs.new_id(workflow.id, token)
        _fire(draft, pinned, workflow, trigger, scope, run, Mode())
    for name in names:
        if draft.peek(cells.delivery(name)) is None:
            draft.write(cells.delivery(name), run)
            draft.changes.timers[Event(FLEET, name, "expire-delivery")] = draft.now + DEDUPE_SECONDS
    return run


def _scope(workflow: Workflow, payload: Json, headers: Mapping[str, str]) -> Scope:
    return {"payload": payload, "headers": headers, "env": Environment([(workflow.env, {})])}


def _fire(
    draft: Draft,
    pinned: Pinned,
    workflow: Workflow,
    trigger: SignalTrigger | WebhookTrigger,
    scope: Scope,
    run: str,
    mode: Mode,
    depth: int = 0,
) -> None:
    if trigger.filter is None or holds(trigger.filter, scope):
        input = scope["payload"] if trigger.input is None else render(trigger.input, scope)
        check_depth(draft, depth)
        runs.start(draft, pinned, workflow.id, input, run, mode, depth=depth)
