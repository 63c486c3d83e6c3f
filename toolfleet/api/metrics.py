"""The fleet's state for Prometheus. It is read from Redis at each scrape, so every server gives the same."""

from collections.abc import Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from toolfleet_scheduler.operations import Operations

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics(Collector):
    def __init__(self, operations: Operations) -> None:
        self._operations = operations

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._runs()
        yield from self._queues()
        yield from self._members()

    def _runs(self) -> Iterator[Metric]:
        operations = self._operations
        yield _gauges("runs", "Runs that are kept, by status.", "status", operations.counts())
        ended = CounterMetricFamily("toolfleet_runs_ended", "Runs that have ended.", labels=("workflow", "status"))
        for workflow, status, count in operations.totals():
            ended.add_metric((workflow, status), count)
        yield ended
        asks = operations.ask_counts()
        yield _gauges("steps_waiting_for_person", "Steps that wait for a person, by what for.", "kind", asks)
        yield _gauge("steps_in_doubt", "Calls whose effect nobody knows.", asks["doubt"])

    def _queues(self) -> Iterator[Metric]:
        queues = self._operations.queues()
        for name, meaning, values in (
            ("queue_length", "Steps that no worker has taken.", {q.name: q.waiting for q in queues}),
            (
                "queue_oldest_wait_seconds",
                "How long the oldest has waited.",
                {q.name: q.oldest_seconds for q in queues},
            ),
            ("queue_workers", "Workers that serve the queue.", {q.name: q.workers for q in queues}),
        ):
            yield _gauges(name, meaning, "queue", values)

    def _members(self) -> Iterator[Metric]:
        members = self._operations.members()
        workers = [member for member in members if member.role == "worker"]
        yield _gauge("workers", "Workers that are alive.", len(workers))
        yield _gauge("workers_without_sandbox", "Workers that cannot run tools.", sum(bool(w.trouble) for w in workers))
        yield _gauge("slots", "Calls and model turns that the workers can run at once.", sum(w.slots for w in workers))
        yield _gauge("busy_slots", "Calls and model turns that are running.", sum(w.busy for w in workers))
        yield _gauge("schedulers", "Schedulers that are alive.", len(members) - len(workers))


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"toolfleet_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"toolfleet_{name}", meaning, labels=(label,))
    for labelled, value in values.items():
        family.add_metric((labelled,), value)
    return family
