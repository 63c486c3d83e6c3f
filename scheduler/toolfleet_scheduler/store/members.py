"""The workers and schedulers that are alive."""

from collections.abc import Iterable
from typing import Literal

from toolfleet_language.definitions.common import Value
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.records import Ref
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.connection import Connection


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


def beat(connection: Connection, member: Member, seconds: float, held: Iterable[tuple[Ref, str]] = ()) -> list[str]:
    """Say that a member lives, and renew its leases. Gives the tokens of those that it has lost."""
    claims = [(*ref, token) for ref, token in held]
    request = {"member": member.id, "description": encode(member), "lease": seconds, "claims": claims}
    return list(connection.run("renew", request)[0])


def alive(connection: Connection) -> list[Member]:
    ids = connection.call("ZRANGEBYSCORE", keys.HEARTBEATS, connection.now(), "+inf")
    texts = connection.call("HMGET", keys.MEMBERS, *ids) if ids else []
    return sorted((decode(text, Member) for text in texts if text), key=lambda member: member.started_at)


def served_queues(connection: Connection) -> set[str]:
    return {queue for member in alive(connection) for queue in member.queues}


def leave(connection: Connection, member: str) -> None:
    connection.call_all(
        [("HDEL", keys.MEMBERS, member), ("DEL", keys.kills(member)), ("ZREM", keys.HEARTBEATS, member)]
    )


def forget_dead(connection: Connection) -> None:
    for member in connection.call("ZRANGEBYSCORE", keys.HEARTBEATS, "-inf", connection.now()):
        leave(connection, member)


def next_kill(connection: Connection, worker: str, seconds: float) -> str | None:
    """Wait for the nonce of a claim to stop."""
    popped = connection.call("BLPOP", keys.kills(worker), seconds)
    return str(popped[1]) if popped else None
