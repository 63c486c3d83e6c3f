"""The Celery app. Redis holds the truth and a message only wakes a worker, so Celery's own bookkeeping is off."""

from typing import Any
from urllib.parse import quote, urlsplit

from celery import Celery
from celery.worker.request import Request
from redis.connection import parse_url

from toolfleet_scheduler.store.connection import SOCKET_SECONDS, sentinel_options


class StepFailedError(Exception):
    """Shows a failed attempt as failed in Flower. It names only the kind of failure, never users' data."""


class DiscreetRequest(Request):
    """Keeps a producer's input out of Celery's events, logs and inspection."""

    @property
    def argsrepr(self) -> str:
        return "(...)"

    @property
    def kwargsrepr(self) -> str:
        return "{...}"

    def info(self, safe: bool = False) -> Any:
        return {**super().info(safe), "args": self.argsrepr, "kwargs": self.kwargsrepr}


def make_app(redis_url: str) -> Celery:
    transport: dict[str, Any] = {
        "ack_emulation": False,
        "priority_steps": [0],
        "socket_timeout": SOCKET_SECONDS,
        "socket_connect_timeout": SOCKET_SECONDS / 2,
        "socket_keepalive": not redis_url.startswith("unix://"),
        "health_check_interval": 5,
    }
    if redis_url.startswith("sentinel://"):
        transport |= sentinel_options(redis_url)
    broker, tls = _broker(redis_url)
    app = Celery("toolfleet", set_as_current=False, fixups=[])
    app.conf.update(
        # These two are not overridden by a CELERY_BROKER_URL meant for some other app.
        broker_read_url=broker,
        broker_write_url=broker,
        broker_url=broker,
        broker_use_ssl=tls,
        broker_transport_options=transport,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        task_ignore_result=True,
        # Without it, a worker takes messages for which it has no free slot.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_rate_limits=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


def _broker(url: str) -> tuple[str, dict[str, Any] | None]:
    """Its URL and TLS options. kombu reads a query otherwise than redis-py, so it is given what redis-py read."""
    if url.startswith("sentinel://"):
        return url.partition("?")[0], None
    parts: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    login = ":".join(quote(parts.get(name, ""), safe="") for name in ("username", "password"))
    login, db = "" if login == ":" else f"{login}@", parts.get("db", 0)
    if "path" in parts:
        return f"redis+socket://{login}{quote(parts['path'])}?virtual_host={db}", None
    address = urlsplit(url)
    broker = f"{address.scheme}://{login}{address.netloc.rpartition('@')[2]}/{db}"
    if address.scheme != "rediss":
        return broker, None
    # kombu would otherwise accept any certificate.
    verified = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    return broker, verified | {name: value for name, value in parts.items() if name.startswith("ssl_")}
