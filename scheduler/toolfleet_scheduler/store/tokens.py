"""API tokens. Redis holds only their hashes; they are long and random, so a fast hash is enough."""

import re
import secrets
from hashlib import sha256
from typing import Literal, TypeAlias, get_args

from msgspec.structs import replace

from toolfleet_language.definitions.common import Value
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_language.values import shown
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.planner.draft import NotFoundError
from toolfleet_scheduler.store import keys
from toolfleet_scheduler.store.connection import Connection

Role: TypeAlias = Literal["viewer", "producer", "approver", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
_SECRET = re.compile(r"[A-Za-z0-9._~+/=-]{32,512}")


class Token(Value, frozen=True):
    id: str
    name: str
    """What a run's record calls whoever acts with it."""
    role: Role
    created_at: float
    revoked_at: float | None = None
    """A revoked token is kept, so that a file which still holds it cannot bring it back."""


def create(connection: Connection, role: Role, name: str | None = None) -> tuple[str, Token]:
    """The secret, which cannot be had again, and its record."""
    secret = f"tf_{secrets.token_urlsafe(32)}"
    return secret, add(connection, secret, role, name)


def add(connection: Connection, secret: str, role: Role, name: str | None = None) -> Token:
    """Accept a secret that was made elsewhere. One that is known already stays as it is."""
    if not _SECRET.fullmatch(secret):
        raise InvalidError("A token is 32 to 512 random letters, digits and ._~+/=-. Try `openssl rand -hex 32`.")
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= 100):
        raise InvalidError(f"{shown(name)} is not a token's name. Use 1 to 100 printable characters.")
    hashed = _hash(secret)
    token = Token(hashed[:12], name or f"{role}-{hashed[:12]}", role, connection.now())
    connection.call("HSETNX", keys.TOKENS, hashed, encode(token))
    return decode(connection.call("HGET", keys.TOKENS, hashed), Token)


def find(connection: Connection, secret: str) -> Token | None:
    """None if it is unknown or revoked."""
    text = connection.call("HGET", keys.TOKENS, _hash(secret))
    token = decode(text, Token) if text else None
    return token if token and token.revoked_at is None else None


def live(connection: Connection) -> list[Token]:
    return sorted(_live(connection).values(), key=lambda token: token.created_at)


def revoke(connection: Connection, which: str) -> list[Token]:
    """Revoke the token with this id, or all with this name."""
    tokens = _live(connection)
    chosen = {hashed: token for hashed, token in tokens.items() if which in (token.id, token.name)}
    if not chosen:
        hint = did_you_mean(which, (token.name for token in tokens.values()))
        raise NotFoundError(f"No token has the id or name {shown(which)}.{hint}")
    for hashed, token in chosen.items():
        connection.call("HSET", keys.TOKENS, hashed, encode(replace(token, revoked_at=connection.now())))
    return list(chosen.values())


def _live(connection: Connection) -> dict[str, Token]:
    tokens = {hashed: decode(text, Token) for hashed, text in connection.call("HGETALL", keys.TOKENS).items()}
    return {hashed: token for hashed, token in tokens.items() if token.revoked_at is None}


def _hash(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()
