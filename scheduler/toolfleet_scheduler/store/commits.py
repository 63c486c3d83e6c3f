"""The planner's `Changes` as the request that `commit.lua` takes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from toolfleet_scheduler import cells
from toolfleet_scheduler.cells import Cell
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner.changes import Changes, Event
from toolfleet_scheduler.records import ENDED, RunSpec
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.messages import envelope

Command = tuple[object, ...]
_LARGE = 2**16
_MOST_ARGUMENTS = 2000
"""Lua's `unpack` fails at about 8,000."""


class Commit(Struct, omit_defaults=True):
    """MessagePack's nil would end a Lua array, so False stands for what is absent."""

    receipt: tuple[str, str] | None = None
    expected: list[tuple[str, str, str | bool]] = []
    fired: list[str] = []
    continued: list[str] = []
    drained: list[dict[str, Any]] = []
    commands: list[Command] = []
    large: list[tuple[str, str]] = []
    """Cells whose texts are the script's further arguments, which Lua then copies once and not twice."""
    appends: list[tuple[str, str, str]] = []
    continuations: list[str] = []
    gates: list[tuple[str, str, int, str]] = []
    pins: list[tuple[str, int, str | bool]] = []
    busy: dict[str, int] = {}
    pickup: tuple[Sequence[str], str, float] | None = None


@dataclass
class Pickup:
    """Has the commit that ends a claim make the next one, which spares two round trips and their syncs."""

    queues: Callable[[], Sequence[str]]
    """Asked at each try, since a worker may be told to leave during an outage."""
    token: str
    seconds: float
    found: tuple[str, str, str, Any] | None = None
    """The message, its run and path, and what the claim answered."""


def build(
    changes: Changes, now: float, receipt: Cell | None, bundle_texts: dict[str, str], pickup: Pickup | None
) -> Commit:
    drains = dict.fromkeys(Event(*ref.parent, "drain") for ref in changes.notices)
    return Commit(
        receipt=receipt and (keys.table(receipt.table), receipt.field),
        expected=[(keys.table(t), f, False if text is None else text) for (t, f), text in changes.expected.items()],
        fired=list(map(encode, changes.fired)),
        continued=list(map(encode, changes.continued)),
        drained=[
            {
                "key": keys.inbox(ref),
                "first": segments[0] if segments else False,
                "count": len(segments),
                "event": encode((*ref, "drain", "")),
            }
            for ref, segments in changes.drained
        ],
        commands=_commands(changes, now),
        large=[(keys.table(cell.table), cell.field) for cell in large_cells(changes)],
        appends=[(keys.table(cell.table), cell.field, text) for cell, text in changes.appends],
        continuations=[encode(event) for event in (*changes.continuations, *drains)],
        gates=[(action, gate.name, gate.limit, encode(permit)) for action, gate, permit in changes.gates],
        pins=[(bundle, change, bundle_texts.get(bundle, False)) for bundle, change in changes.pins.items() if change],
        busy=changes.busy,
        pickup=(pickup.queues(), pickup.token, pickup.seconds) if pickup and changes.released else None,
    )


def large_cells(changes: Changes) -> dict[Cell, str]:
    return {cell: text for cell, text in changes.cells.items() if text and len(text) > _LARGE}


def _commands(changes: Changes, now: float) -> list[Command]:
    """Those that take many values are gathered by key, since Redis pays for each command."""
    many: defaultdict[tuple[str, str], list[object]] = defaultdict(list)
    for (table, field), text in changes.cells.items():
        if text is None:
            many["HDEL", keys.table(table)].append(field)
        elif len(text) <= _LARGE:
            many["HSET", keys.table(table)] += (field, text)
    for spec in changes.created:
        many["HSET", keys.table(cells.run_table(spec.id))] += _for_scripts(spec)
        many["SADD", keys.WORKFLOWS].append(f"{spec.project}/{spec.workflow}")
    for event, due in changes.timers.items():
        many["ZREM" if due is None else "ZADD", keys.TIMERS] += (
            (encode(event),) if due is None else (due, encode(event))
        )
    _add_indexes(many, changes, now)
    _add_work(many, changes, now)
    commands = [(*head, *values) for head, all_values in many.items() for values in _chunks(all_values)]
    commands += [("HINCRBYFLOAT", keys.table(cell.table), cell.field, by) for cell, by in changes.increments]
    commands += [("PUBLISH", keys.events(run), "") for run in {run for run, _ in changes.events}]
    # A worker that was forgotten already is listed as dead again, so that its orders are cleared away.
    commands += [("ZADD", keys.HEARTBEATS, "NX", 0, claim.worker) for claim in changes.kills]
    for spec in changes.deleted:
        commands += _deletion(spec)
    return commands


def _add_indexes(many: defaultdict[tuple[str, str], list[object]], changes: Changes, now: float) -> None:
    for ref in changes.listed:
        many["RPUSH", keys.steps(ref.run)].append(ref.path)
    for ref, is_open in changes.opened.items():
        many["ZADD" if is_open else "ZREM", keys.open_steps(ref.run)] += (0, ref.path) if is_open else (ref.path,)
    for ref, asks in changes.asking.items():
        many["ZADD" if asks else "ZREM", keys.ASKS] += (now, str(ref)) if asks else (str(ref),)
    for ref in changes.notices:
        many["RPUSH", keys.inbox(ref.parent)].append(ref.segment)
    for run, event in changes.events:
        many["RPUSH", keys.events(run)].append(event)


def _add_work(many: defaultdict[tuple[str, str], list[object]], changes: Changes, now: float) -> None:
    for ref in changes.released:
        many["ZREM", keys.LEASES].append(str(ref))
    for ref, queue in changes.withdrawn:
        if (again := changes.messages.get(ref)) is None or again.queue != queue:
            many["ZREM", keys.ready(queue)].append(str(ref))
    for ref, message in changes.messages.items():
        many["ZADD", keys.ready(message.queue)] += (now, str(ref))
        many["LPUSH", message.queue].append(envelope(message, now))
        many["SADD", keys.QUEUES].append(message.queue)
    for claim in changes.kills:
        many["RPUSH", keys.kills(claim.worker)].append(claim.nonce)


def _for_scripts(spec: RunSpec) -> tuple[object, ...]:
    """The fields from which scripts keep a run's status and indexes."""
    parent = ("parent", spec.parent.run) if spec.parent else ()
    return ("workflow", f"{spec.project}/{spec.workflow}", "created", spec.created_at, *parent)


def _deletion(spec: RunSpec) -> list[Command]:
    run, workflows = spec.id, (keys.ANY, f"{spec.project}/{spec.workflow}")
    indexes = [keys.runs(workflow, status) for workflow in workflows for status in (keys.ANY, *ENDED)]
    owned = (keys.table(cells.run_table(run)), keys.steps(run), keys.open_steps(run), keys.events(run))
    return [("UNLINK", *owned), *(("ZREM", index, run) for index in indexes)]


def _chunks(values: Sequence[object]) -> Iterator[Sequence[object]]:
    return (values[first : first + _MOST_ARGUMENTS] for first in range(0, len(values), _MOST_ARGUMENTS))
