"""The Celery app. Redis holds the truth and a message only wakes a worker, so Celery's own bookkeeping is off."""

from typing import Any

from celery import Celery
from celery.worker.request import Request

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
    broker = _broker_url(redis_url)
    app = Celery("toolfleet", set_as_current=False, fixups=[])
    app.conf.update(
        # These two are not overridden by a CELERY_BROKER_URL meant for some other app.
        broker_read_url=broker,
        broker_write_url=broker,
        broker_url=broker,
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


def _broker_url(url: str) -> str:
    if url.startswith("unix://"):
        return url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
    if url.startswith("sentinel://"):
        return url.partition("?")[0]
    if url.startswith("rediss://") and "ssl_cert_reqs" not in url:
        # kombu would otherwise accept any certificate.
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return url
