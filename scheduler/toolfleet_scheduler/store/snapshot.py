"""Redis as the planner reads it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from threading import Lock

from toolfleet_scheduler.cells import Cell, run_table
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner.draft import NotFoundError
from toolfleet_scheduler.records import Ref
from toolfleet_scheduler.store import keys, members
from toolfleet_scheduler.store.connection import Connection

_FIELDS_PER_READ = 1000
_INBOX_BATCH = 128
_BUNDLES_KEPT = 64


class Bundles:
    """A bundle never changes, so each process parses it once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._known: dict[str, Pinned] = {}
        self._lock = Lock()

    def get(self, digest: str) -> Pinned:
        if pinned := self._known.get(digest):
            return pinned
        text = self._connection.call("HGET", keys.BUNDLES, digest)
        if text is None:
            raise NotFoundError("That definition is no longer stored.")
        return self.add(Pinned(text))

    def add(self, pinned: Pinned) -> Pinned:
        with self._lock:
            if len(self._known) >= _BUNDLES_KEPT and pinned.digest not in self._known:
                del self._known[next(iter(self._known))]
            return self._known.setdefault(pinned.digest, pinned)


def cells_answered(run: str, fields: list[str], texts: list[str | None]) -> dict[Cell, str | None]:
    """What `lineage.lua` gives."""
    table = run_table(run)
    return {Cell(table, field): text for field, text in zip(fields, texts, strict=True)}


class RedisSnapshot:
    """Its reads are not atomic. A commit checks those that matter, and `is_stale` tells of the rest."""

    def __init__(self, connection: Connection, bundles: Bundles, known: Mapping[Cell, str | None]) -> None:
        self._connection = connection
        self._bundles = bundles
        self.known = dict(known)
        self._inboxes: dict[Ref, list[str]] = {}
        self.used_bundles: dict[str, Pinned] = {}

    def read(self, wanted: Sequence[Cell]) -> list[str | None]:
        known = self.known
        if missing := [cell for cell in wanted if cell not in known]:
            known.update(self._fetch(missing))
        return [known[cell] for cell in wanted]

    def inbox(self, ref: Ref) -> list[str]:
        if ref not in self._inboxes:
            request = {"run": ref.run, "path": ref.path, "most": _INBOX_BATCH}
            self._inboxes[ref], found = self._connection.run("inbox", request)
            self.known = cells_answered(ref.run, *found) | self.known
        return self._inboxes[ref]

    def open_steps(self, under: Ref) -> list[Ref]:
        # "0" is the character after "/".
        bounds = (f"[{under.path}/", f"({under.path}0") if under.path else ("-", "+")
        return [
            Ref(under.run, path) for path in self._connection.call("ZRANGEBYLEX", keys.open_steps(under.run), *bounds)
        ]

    def is_served(self, queue: str) -> bool:
        return queue in members.served_queues(self._connection)

    def bundle(self, digest: str) -> Pinned:
        if digest not in self.used_bundles:
            self.used_bundles[digest] = self._bundles.get(digest)
        return self.used_bundles[digest]

    def is_stale(self) -> bool:
        return self._fetch(list(self.known)) != self.known

    def _fetch(self, wanted: Sequence[Cell]) -> dict[Cell, str | None]:
        tables: defaultdict[str, list[Cell]] = defaultdict(list)
        for cell in wanted:
            tables[cell.table].append(cell)
        groups = [
            group[first : first + _FIELDS_PER_READ]
            for group in tables.values()
            for first in range(0, len(group), _FIELDS_PER_READ)
        ]
        commands: list[tuple[object, ...]] = [
            ("HMGET", keys.table(group[0].table), *(cell.field for cell in group)) for group in groups
        ]
        replies = (
            [self._connection.call_raw(*commands[0])] if len(commands) == 1 else self._connection.call_all(commands)
        )
        return {
            cell: text
            for group, reply in zip(groups, replies, strict=True)
            for cell, text in zip(group, reply, strict=True)
        }
