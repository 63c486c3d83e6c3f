"""Declared idempotency keys: one record for each, read only by the step that holds the key's gate."""

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.errors import TemplateError
from toolfleet_language.templates import Scope, pieces_of, render
from toolfleet_language.values import as_label, as_text, digest
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.planner.changes import FLEET, Event
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node, fingerprint
from toolfleet_scheduler.planner.scope import UNDO
from toolfleet_scheduler.records import CallState, KeyRecord, Ref, Step


def render_key(template: Json, scope: Scope, what: str) -> str:
    """A null or a blank inside text is refused too: `charge:null` would make unrelated calls the same call."""
    pieces = pieces_of(template.strip(), scope) if isinstance(template, str) else [(render(template, scope), True)]
    key = "".join(as_label(piece) for piece, _ in pieces)
    if not key.strip() or any(piece is None or not as_text(piece).strip() for piece, is_value in pieces if is_value):
        raise TemplateError(
            f"{what} {as_text(template)} is empty or null for this input, or a part of it is. "
            "Where that is allowed, write the part as `{{ value | default('none', true) }}`"
        )
    return key


def find(node: Node, name: str) -> KeyRecord | None:
    record = node.draft.load(cells.key_record(name), KeyRecord)
    return record if record is not None and node.draft.now < record.at + record.ttl else None


def record(node: Node, tool: Tool, name: str, output: str) -> None:
    draft = node.draft
    _keep(draft, name, KeyRecord(node.ref, draft.now, tool.idempotency_ttl, digest(node.input)))
    draft.write(cells.key_output(name), output)
    node.update_state(recorded_at=draft.now)
    draft.changes.appends.extend((cells.covered_keys(ref), encode((name, node.ref))) for ref in compensable(node))


def compensable(node: Node) -> tuple[Ref, ...]:
    """The steps, in any run, whose compensation undoes this one."""
    own = (above.ref for above in node.upward() if (task := above.task) and task.compensate)
    return (*node.spec.compensable, *own)


def retire(draft: Draft, entry: str) -> None:
    """Forget a compensated result, so that the next call really runs, under a key that outside systems take as new."""
    name, owner = decode(entry, tuple[str, Ref])
    found = draft.load(cells.key_record(name), KeyRecord)
    if found is not None and found.owner == owner:
        _keep(draft, name, KeyRecord(None, draft.now, found.ttl, suffix=_suffix(found)))
        draft.write(cells.key_output(name), None)


def new_suffix(node: Node, found: KeyRecord) -> str | None:
    """None if the result on record stands for this call. A refund cannot undo a charge that came after it."""
    if found.owner is None:
        return found.suffix
    undone = _undone_by(node)
    return _suffix(found) if undone is not None and found.at < undone.step.ended_at else None


def is_outdated(draft: Draft, step: Step) -> bool:
    """Whether a result that this step took from another has been compensated since."""
    if step.reused is None or not isinstance(step.state, CallState) or step.state.record is None:
        return False
    found = draft.load(cells.key_record(step.state.record), KeyRecord)
    return found is not None and (found.owner is None or found.at != step.state.recorded_at)


def _undone_by(node: Node) -> Node | None:
    """The step whose compensation this one is part of, through child runs too."""
    for above in node.upward():
        if above.ref.segment == UNDO:
            return above.parent
    return _undone_by(Node(node.draft, node.spec.parent)) if node.spec.parent else None


def _suffix(found: KeyRecord) -> str:
    return f"#{fingerprint(found.owner, found.at)[:8]}"


def _keep(draft: Draft, name: str, record: KeyRecord) -> None:
    draft.save(cells.key_record(name), record)
    draft.changes.timers[Event(FLEET, name, "expire-key")] = record.at + record.ttl
