"""The spans of runs and attempts. They hold names, ids and counts, and never a value or an error's message."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode
from toolfleet_scheduler.conversation import Reply
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.planner.node import Node, fingerprint
from toolfleet_scheduler.records import Outcome, RunSpec
from toolfleet_scheduler.store.store import Store

_NANOSECONDS = 1_000_000_000


class _RunIds(IdGenerator):
    """Derives a run's ids from the run, so that workers agree on them without being told."""

    def __init__(self) -> None:
        self._digest = ContextVar("digest", default="")

    @contextmanager
    def of(self, spec: RunSpec) -> Iterator[None]:
        token = self._digest.set(fingerprint("trace", spec.id, spec.created_at))
        try:
            yield
        finally:
            self._digest.reset(token)

    def generate_trace_id(self) -> int:
        return int(self._digest.get() or os.urandom(16).hex(), 16)

    def generate_span_id(self) -> int:
        return self.generate_trace_id() >> 64


class Spans:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ids = _RunIds()
        resource = Resource.create({"service.name": "toolfleet"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("toolfleet")

    @contextmanager
    def attempt(self, node: Node) -> Iterator[Callable[[Outcome], None]]:
        name, attributes = _describe(node)
        span = self._tracer.start_span(name, self._within_run(node.draft, node.spec), SpanKind.CONSUMER, attributes)
        try:
            yield partial(_record, span, node.step.kind == "turn")
        except BaseException as error:
            span.set_status(StatusCode.ERROR, type(error).__name__)
            raise
        finally:
            span.end()

    def close(self) -> None:
        self._provider.shutdown()

    def _within_run(self, draft: Draft, spec: RunSpec) -> Context:
        """Every attempt starts the run's span, for its ids and sampling. Only the first ends it, which sends it."""
        if spec.parent:
            above = self._within_run(draft, draft.spec(spec.parent.run))
        else:
            above = TraceContextTextMapPropagator().extract({"traceparent": spec.trace}, Context())
        with self._ids.of(spec):
            span = self._tracer.start_span(
                f"run {spec.workflow}", above, SpanKind.PRODUCER, _of_run(spec), start_time=_time(spec.created_at)
            )
        if span.is_recording():
            with suppress(UnavailableError):
                if not draft.peek(cells.traced(spec.id)) and self._store.transact(partial(_mark_traced, spec.id)):
                    span.end(_time(max(draft.now, spec.created_at)))
        return set_span_in_context(span)


def _mark_traced(run: str, draft: Draft) -> bool:
    if draft.read(cells.traced(run)) or not draft.read(cells.spec(run)):
        return False
    draft.write(cells.traced(run), "1")
    return True


def _time(seconds: float) -> int:
    return int(seconds * _NANOSECONDS)


def _of_run(spec: RunSpec) -> dict[str, str | float]:
    return {
        "toolfleet.run": spec.id,
        "toolfleet.project": spec.project,
        "toolfleet.workflow": spec.workflow,
        "toolfleet.mock": spec.mode.mock,
    }


def _describe(node: Node) -> tuple[str, dict[str, str | float]]:
    """Under OpenTelemetry's names for generative AI, where it has one."""
    step = node.step
    attributes = _of_run(node.spec)
    attributes |= {
        "toolfleet.step": node.ref.path,
        "toolfleet.task": node.task_name,
        "toolfleet.attempt": step.tries + 1,
        "toolfleet.queued_seconds": max(0.0, node.draft.now - step.queued_at),
    }
    if step.kind == "listing":
        return f"tools/list {step.target}", attributes
    if step.kind == "turn":
        operation = "chat"
        attributes |= {"gen_ai.request.model": step.target, "gen_ai.agent.name": node.parent.step.target}
    else:
        operation = "execute_tool"
        attributes |= {"gen_ai.tool.name": step.target}
    return f"{operation} {step.target}", attributes | {"gen_ai.operation.name": operation}


def _record(span: Span, is_turn: bool, outcome: Outcome) -> None:
    span.set_attributes({"toolfleet.verdict": outcome.verdict, "toolfleet.adopted": outcome.adopted})
    if outcome.failure and outcome.verdict != "postponed":
        span.set_attribute("error.type", outcome.failure.kind)
        span.set_status(StatusCode.ERROR, outcome.failure.kind)
    if is_turn and outcome.verdict == "succeeded" and (spend := decode(outcome.output, Reply).spend):
        span.set_attribute("gen_ai.usage.input_tokens", spend.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", spend.output_tokens)
