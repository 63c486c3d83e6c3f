"""A worker's hold on a step: claiming it, keeping it, and losing it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner import claims
from toolfleet_scheduler.planner.changes import Event
from toolfleet_scheduler.records import Claim, Outcome, Placement, Ref
from toolfleet_scheduler.store.snapshot import RedisSnapshot
from toolfleet_scheduler.store.store import Store


@dataclass(frozen=True)
class Lease:
    store: Store
    ref: Ref
    token: str
    snapshot: RedisSnapshot

    def place(self, placement: Placement) -> bool:
        return self.store.transact(lambda draft: claims.place(draft, self.ref, self.token, placement), self.snapshot)

    def commit(self, outcome: Outcome) -> bool:
        """False if the claim is gone, which it also is once an earlier try of this commit has got through."""
        return self.store.transact(lambda draft: claims.conclude(draft, self.ref, self.token, outcome), self.snapshot)

    def report(self, kind: str, text: str) -> None:
        self.store.transact(lambda draft: claims.report(draft, self.ref, self.token, kind, text), self.snapshot)

    def hand_over(self) -> None:
        """End the lease now, so that another worker need not wait for it to run out."""
        _take_away(self.store, [(self.ref, self.token)])


def claim(store: Store, ref: Ref, holder: Claim, seconds: float) -> Lease | None:
    """None if the message was stale."""
    wanted, token = claims.needed(ref), encode(holder)
    fields = [cell.field for cell in wanted]
    request = {"run": ref.run, "path": ref.path, "token": token, "lease": seconds, "fields": fields}
    answer = store.connection.run("claim", request)
    if not answer:
        return None
    texts, small_input = answer
    snapshot = store.snapshot(dict(zip(wanted, texts, strict=True)))
    if small_input is not None:
        snapshot.known[cells.input(Ref(ref.run))] = small_input
    return Lease(store, ref, token, snapshot)


def expire(store: Store, refs: Iterable[Ref]) -> None:
    """Recover these steps, unless their leases have been renewed meanwhile."""
    _take_away(store, [(ref, False) for ref in refs])


def _take_away(store: Store, leases: Sequence[tuple[Ref, str | bool]]) -> None:
    request = [(*ref, encode(Event(*ref, "lost")), token) for ref, token in leases]
    store.follow(store.connection.run("expire", request)[0])
