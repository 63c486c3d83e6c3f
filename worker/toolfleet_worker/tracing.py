"""Whether attempts are traced. OpenTelemetry is imported only if its standard variables name an exporter."""

import logging
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Outcome
from toolfleet_scheduler.store.store import Store

log = logging.getLogger("toolfleet.worker")

_UNTRACED: AbstractContextManager[Callable[[Outcome], None]] = nullcontext(lambda outcome: None)
_PROTOCOL = "http/protobuf"


class Tracer:
    def __init__(self, store: Store) -> None:
        self._spans = None
        if _is_wanted():
            from toolfleet_worker.spans import Spans

            self._spans = Spans(store)

    def attempt(self, node: Node) -> AbstractContextManager[Callable[[Outcome], None]]:
        """A span around one attempt. Call what it gives with the outcome."""
        return self._spans.attempt(node) if self._spans else _UNTRACED

    def close(self) -> None:
        """Send the spans that are still in hand."""
        if self._spans:
            self._spans.close()


def _is_wanted() -> bool:
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "").lower()
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if not ("otlp" in exporters if exporters else _exporter_option("ENDPOINT")):
        return False
    if (protocol := _exporter_option("PROTOCOL") or _PROTOCOL) != _PROTOCOL:
        # Not fatal: these variables are often set for a whole host.
        log.error('No traces are sent: the OTLP protocol "%s" is not supported. Use %s.', protocol, _PROTOCOL)
        return False
    return True


def _exporter_option(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
