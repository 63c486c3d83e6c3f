"""Reaching Redis: URLs, errors, scripts and the clock."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from toolfleet_language.errors import InvalidError, UnavailableError

SOCKET_SECONDS = 10.0
_TRUST_SECONDS = 30.0
_LUA = Path(__file__).parent / "lua"
_USES = {"claim": ("lineage", "claiming"), "commit": ("lineage", "claiming"), "inbox": ("lineage",)}
_OUTAGES = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError, exceptions.MasterDownError)
_PASSING = ("BUSY ", "MISCONF ", "NOREPLICAS ", "UNBLOCKED ")


class RedisUnavailableError(UnavailableError):
    """Redis does not answer, or cannot take writes for now."""


class Connection:
    def __init__(self, url: str) -> None:
        self.url = url
        self.redis: Any = _client(url)
        self._ahead = 0.0
        self._heard_at = 0.0
        self._asked_at = 0.0
        self._links: list[Any] = []

    def call(self, *command: object) -> Any:
        with self.translating():
            return self.redis.execute_command(*command)

    def call_raw(self, *command: object) -> Any:
        """For the hot path: on a connection kept out of the pool, whose checks cost as much as the command does."""
        try:
            link = self._links.pop()
        except IndexError:
            with self.translating():
                link = self.redis.connection_pool.get_connection()
        try:
            if link.pid == os.getpid():
                link.send_command(*command)
                return link.read_response()
        except (exceptions.ConnectionError, exceptions.ReadOnlyError):
            link.disconnect()  # It may only have been idle for too long.
        except exceptions.RedisError as error:
            raise self._translate(error) from None
        finally:
            if link.pid == os.getpid():
                self._links.append(link)
        return self.call(*command)

    def call_all(self, commands: list[tuple[object, ...]]) -> list[Any]:
        """In one round trip, and not atomically."""
        with self.translating(), self.redis.pipeline(transaction=False) as pipeline:
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

    def run(
        self, script: str, request: object, *, large: Collection[str] = (), needs_memory: bool = False
    ) -> list[Any]:
        """Every script is safe to repeat, since its reply can be lost. Only new work is refused when Redis is full."""
        source, digest = _script(script, needs_memory)
        argument, asked_at = msgspec.msgpack.encode(request), time.monotonic()
        try:
            now, *answer = self.call_raw("EVALSHA", digest, 0, argument, *large)
        except exceptions.NoScriptError:
            now, *answer = self.call("EVAL", source, 0, argument, *large)
        if asked_at >= self._asked_at:  # Another thread may have had a newer answer meanwhile.
            self._ahead = float(now) - time.monotonic()
            self._asked_at, self._heard_at = asked_at, time.time()
        return list(answer)

    def now(self) -> float:
        """Redis's time, carried forward from the last script's answer."""
        # By the wall clock, since the monotonic one stands still while a laptop sleeps.
        if abs(time.time() - self._heard_at) > _TRUST_SECONDS:
            self.run("due", {"most": 0})
        return time.monotonic() + self._ahead

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except exceptions.RedisError as error:
            raise self._translate(error) from None

    def _translate(self, error: exceptions.RedisError) -> Exception:
        if isinstance(error, exceptions.OutOfMemoryError):
            return RedisUnavailableError(
                "Redis is out of memory, so it takes no new runs. Raise its maxmemory, or lower TOOLFLEET_RETENTION."
            )
        if isinstance(error, _OUTAGES) or str(error).startswith(_PASSING):
            return RedisUnavailableError(f"Cannot use Redis at {address(self.url)}: {error}")
        return error

    def close(self) -> None:
        self.redis.close()
        self.redis.connection_pool.disconnect()


def address(url: str) -> str:
    """A URL without its password."""
    parts = urlsplit(url.split(";")[0])
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def sentinel_options(url: str) -> dict[str, Any]:
    """From `sentinel://:PASSWORD@HOST:PORT/DB;sentinel://...?master_name=NAME&sentinel_password=PASSWORD`."""
    query = parse_qs(url.partition("?")[2])
    password = query.get("sentinel_password", [None])[0]
    return {"master_name": query.get("master_name", ["mymaster"])[0], "sentinel_kwargs": {"password": password}}


def _client(url: str) -> redis.Redis:
    options: dict[str, Any] = {
        "decode_responses": True,
        "protocol": 2,
        "socket_timeout": SOCKET_SECONDS,
        "socket_connect_timeout": SOCKET_SECONDS / 2,
        "retry": Retry(NoBackoff(), 1),
        "max_connections": 10_000,
    }
    try:
        if not url.startswith("sentinel://"):
            return redis.Redis.from_url(url, **options)
        nodes, named = [urlsplit(node) for node in url.partition("?")[0].split(";")], sentinel_options(url)
        sentinel = redis.Sentinel(
            [(node.hostname or "localhost", node.port or 26379) for node in nodes],
            sentinel_kwargs={**named["sentinel_kwargs"], "socket_timeout": 1.0},
        )
        first = nodes[0]
        master: redis.Redis = sentinel.master_for(
            named["master_name"],
            db=int(first.path.strip("/") or 0),
            username=unquote(first.username or "") or None,
            password=unquote(first.password or "") or None,
            **options,
        )
    except ValueError:
        raise InvalidError("TOOLFLEET_REDIS_URL must look like redis://:PASSWORD@HOST:6379/0.") from None
    return master


@cache
def _script(name: str, needs_memory: bool) -> tuple[str, str]:
    parts = [(_LUA / f"{part}.lua").read_text(encoding="utf-8") for part in ("prelude", *_USES.get(name, ()), name)]
    source = "\n".join(["#!lua" if needs_memory else "#!lua flags=allow-oom", *parts])
    return source, sha1(source.encode()).hexdigest()
