"""A worker's hold on a step: claiming it, keeping it, and losing it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner import claims
from toolfleet_scheduler.planner.changes import Event
from toolfleet_scheduler.records import Claim, Outcome, Placement, Ref
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.commits import Pickup
from toolfleet_scheduler.store.snapshot import RedisSnapshot, cells_answered
from toolfleet_scheduler.store.store import Store


@dataclass(frozen=True)
class Lease:
    store: Store
    ref: Ref
    token: str
    snapshot: RedisSnapshot

    def place(self, placement: Placement) -> bool:
        return self.store.transact(lambda draft: claims.place(draft, self.ref, self.token, placement), self.snapshot)

    def commit(self, outcome: Outcome, pickup: Pickup | None = None) -> bool:
        """False if the claim is gone, which it also is once an earlier try of this commit has got through."""
        return self.store.transact(
            lambda draft: claims.conclude(draft, self.ref, self.token, outcome), self.snapshot, pickup=pickup
        )

    def report(self, kind: str, text: str) -> None:
        self.store.transact(lambda draft: claims.report(draft, self.ref, self.token, kind, text), self.snapshot)

    def hand_over(self) -> None:
        """End the lease now, so that another worker need not wait for it to run out."""
        _take_away(self.store, [(self.ref, self.token)])


def claim(store: Store, ref: Ref, queue: str, holder: Claim, seconds: float) -> Lease | None:
    """None if the message, which came from that queue, was stale."""
    token = encode(holder)
    request = {"run": ref.run, "path": ref.path, "queue": queue, "token": token, "lease": seconds}
    (answer,) = store.connection.run("claim", request)
    return answer and _lease(store, ref, token, *answer)


def picked_up(store: Store, pickup: Pickup) -> tuple[str, Lease] | None:
    """The message that a commit took, and the lease on its step."""
    if pickup.found is None:
        return None
    message, run, path, answer = pickup.found
    return message, _lease(store, Ref(run, path), pickup.token, *answer)


def find(store: Store, token: str) -> Lease | None:
    """What was claimed with this token, for when the reply that said so is lost."""
    refs = [Ref.parse(text) for text in store.connection.call("ZRANGE", keys.LEASES, 0, -1)]
    holders = store.view().peek_all(map(cells.claim, refs))
    return Lease(store, refs[holders.index(token)], token, store.snapshot()) if token in holders else None


def _lease(store: Store, ref: Ref, token: str, fields: list[str], texts: list[str | None]) -> Lease:
    return Lease(store, ref, token, store.snapshot(cells_answered(ref.run, fields, texts)))


def expire(store: Store, refs: Iterable[Ref]) -> None:
    """Recover these steps, unless their leases have been renewed meanwhile."""
    _take_away(store, [(ref, False) for ref in refs])


def _take_away(store: Store, leases: Sequence[tuple[Ref, str | bool]]) -> None:
    request = [(*ref, encode(Event(*ref, "lost")), token) for ref, token in leases]
    store.follow(store.connection.run("expire", request)[0])
