"""Whether a Redis keeps what it has acknowledged. It asks with `INFO`, since hosted servers may refuse `CONFIG`."""

from redis.exceptions import ResponseError

from toolfleet_scheduler.store.connection import Connection


def faults(connection: Connection) -> list[str]:
    """What could lose runs, each with its fix."""
    info, found = connection.call("INFO"), []
    if int(str(info["redis_version"]).split(".")[0]) < 7:
        found.append(f"Redis {info['redis_version']} is too old. Use Redis 7 or newer, or Valkey.")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        found.append(f"Redis may evict keys ({policy}). Set `maxmemory-policy noeviction` in redis.conf.")
    if not info.get("aof_enabled"):
        found.append(
            "Redis has no append-only file, so a restart loses runs. "
            "Set `appendonly yes` and `appendfsync always` in redis.conf."
        )
    return found


def fsync_policy(connection: Connection) -> str | None:
    """None if the server will not say."""
    try:
        with connection.translating():
            return str(connection.redis.config_get("appendfsync")["appendfsync"])
    except (ResponseError, KeyError):
        return None
