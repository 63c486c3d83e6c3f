"""The workers and schedulers that are alive."""

from collections.abc import Iterable
from typing import Literal

from toolfleet_language.definitions.common import Value
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.leases import Lease
from toolfleet_scheduler.store.store import Store


class Member(Value, frozen=True, omit_defaults=False):
    id: str
    role: Literal["worker", "scheduler"]
    host: str
    pid: int
    started_at: float
    queues: tuple[str, ...] = ()
    """The Celery queues that it takes messages from now."""
    slots: int = 0
    busy: int = 0
    sandbox: str = ""
    trouble: str = ""
    """Why it cannot run containers, if it cannot."""


def beat(store: Store, member: Member, seconds: float, leases: Iterable[Lease] = ()) -> list[str]:
    """Say that a member lives, and renew its leases. Gives the tokens of those that it has lost."""
    claims = [(*lease.ref, lease.token) for lease in leases]
    request = {"member": member.id, "description": encode(member), "lease": seconds, "claims": claims}
    return list(store.connection.run("renew", request)[0])


def alive(store: Store) -> list[Member]:
    ids = store.connection.call("ZRANGEBYSCORE", keys.HEARTBEATS, store.connection.now(), "+inf")
    texts = store.connection.call("HMGET", keys.MEMBERS, *ids) if ids else []
    return sorted((decode(text, Member) for text in texts if text), key=lambda member: member.started_at)


def leave(store: Store, member: str) -> None:
    store.connection.call_all(
        [("HDEL", keys.MEMBERS, member), ("DEL", keys.kills(member)), ("ZREM", keys.HEARTBEATS, member)]
    )


def forget_dead(store: Store) -> None:
    for member in store.connection.call("ZRANGEBYSCORE", keys.HEARTBEATS, "-inf", store.connection.now()):
        leave(store, member)


def next_kill(store: Store, worker: str, seconds: float) -> str | None:
    """Wait for the nonce of a claim to stop."""
    popped = store.connection.call("BLPOP", keys.kills(worker), seconds)
    return str(popped[1]) if popped else None
