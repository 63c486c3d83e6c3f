import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.fleet import Fleet, clean_environment
from tests.support.model_server import API_KEY, Answer, ModelServer
from tests.support.sandboxes import until

INPUT, OUTPUT, ERROR, REPLY = "in-55aa", "out-09bf", "err-e41d", "reply-3c77"
TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PROJECT = {
    "toolfleet.yaml": f"""
tools:
  - {{id: echo, execute: "def run(input): return '{OUTPUT}'"}}
  - {{id: refuse, execute: "import toolfleet\\ndef run(input): raise toolfleet.PermanentError('{ERROR}')"}}
""",
    "workflows/wide.yaml": f"""
tasks:
  - {{id: each, type: collection, items: [1, 2, 3, 4, 5, 6], task: {{id: one, tool: echo, with: {{v: {INPUT}}}}}}}
""",
    "workflows/outer.yaml": "tasks: [{id: inner, workflow: fails}]",
    "workflows/fails.yaml": "tasks: [{id: ship, tool: refuse}]",
}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies = []
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, collector):
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": 20,
        "TOOLFLEET_LOG_FORMAT": "json",
    }
    with Fleet(tmp_path_factory.mktemp("fleet"), **settings) as fleet:
        fleet.workers = fleet.up(2, "--concurrency", 2)
        for name, text in PROJECT.items():
            path = fleet.folder / "shop" / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        deployed = fleet.command("deploy", "shop")
        assert deployed.returncode == 0, deployed.stderr
        yield fleet


def spans_of(collector, trace=None, run=None):
    requests = map(ExportTraceServiceRequest.FromString, list(collector.bodies))
    scopes = (scope for request in requests for each in request.resource_spans for scope in each.scope_spans)
    spans = [
        SimpleNamespace(
            name=span.name,
            trace=span.trace_id.hex(),
            id=span.span_id.hex(),
            parent=span.parent_span_id.hex(),
            start=span.start_time_unix_nano / 1e9,
            failed=span.status.code == span.status.STATUS_CODE_ERROR,
            tags={each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes},
        )
        for scope in scopes
        for span in scope.spans
    ]
    return [span for span in spans if span.trace == trace or span.tags["toolfleet.run"] == run]


def await_spans(collector, count, **which):
    until(lambda: len(spans_of(collector, **which)) >= count)
    return sorted(spans_of(collector, **which), key=lambda span: span.name)


def test_attempts_on_several_workers_share_one_trace_under_one_span_of_the_run(fleet, collector):
    run, other = fleet.operations.start("wide", [None, None])
    *calls, root = await_spans(collector, 7, run=run)

    assert (root.name, root.parent) == ("run wide", "")
    assert root.start == pytest.approx(fleet.ended(run).created_at, abs=0.001)
    assert [(call.name, call.trace, call.parent) for call in calls] == [("execute_tool echo", root.trace, root.id)] * 6
    assert len({call.id for call in calls}) == len({call.tags["toolfleet.step"] for call in calls}) == 6
    assert {(call.tags["toolfleet.verdict"], call.failed) for call in calls} == {("succeeded", False)}
    assert await_spans(collector, 7, run=other)[0].trace != root.trace
    assert not [each for each in (INPUT, OUTPUT) if each.encode() in b"".join(collector.bodies)]


def test_a_run_and_its_child_run_go_under_the_starters_span(fleet, collector):
    fleet.operations.start("outer", [None], trace=f"00-{TRACE}-{CALLER}-01")
    call, child, outer = await_spans(collector, 3, trace=TRACE)

    assert [span.name for span in (outer, child, call)] == ["run outer", "run fails", "execute_tool refuse"]
    assert [span.parent for span in (outer, child, call)] == [CALLER, outer.id, child.id]
    assert (call.failed, call.tags["toolfleet.verdict"], call.tags["toolfleet.task"]) == (True, "permanent", "ship")
    assert ERROR.encode() not in b"".join(collector.bodies)


def test_a_model_turn_has_its_tokens_and_none_of_its_words(fleet, collector):
    with ModelServer(lambda request: Answer(REPLY)) as server:
        fleet.deploy(json.dumps({"tasks": [{"id": "ask", "prompt": INPUT, "model": server.model()}]}))
        turn, _ = await_spans(collector, 2, run=fleet.start())

    [request] = server.requests
    assert (turn.tags["gen_ai.operation.name"], turn.name) == ("chat", f"chat {turn.tags['gen_ai.request.model']}")
    assert "test-model" in turn.name
    assert turn.tags["gen_ai.usage.input_tokens"] == request.input_tokens > 0
    assert turn.tags["gen_ai.usage.output_tokens"] == request.output_tokens > 0
    assert not [each for each in (INPUT, REPLY, API_KEY) if each.encode() in b"".join(collector.bodies)]


def test_a_json_log_is_all_json_and_names_the_run_and_step_that_failed(fleet):
    run = fleet.start(workflow="fails")

    def lines():
        texts = (process.log.read_text() for process in fleet.processes)
        return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]

    [line] = until(lambda: [line for line in lines() if line.get("run") == run])
    assert (line["step"], line["level"], line["logger"]) == ("ship", "INFO", "toolfleet.worker")
    assert ERROR not in json.dumps(lines())


def test_a_run_that_its_starter_does_not_sample_sends_nothing_and_a_stopping_worker_sends_the_rest(tmp_path, collector):
    endpoint = f"http://127.0.0.1:{collector.server_port}/v1/traces"
    with Fleet(tmp_path, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=endpoint, OTEL_BSP_SCHEDULE_DELAY=600_000) as fleet:
        fleet.worker()
        fleet.deploy("tools: [{id: t, execute: 'def run(input): pass'}]\ntasks: [{id: a, tool: t}]")
        for run, flags in (("sampled", "01"), ("unsampled", "00")):
            fleet.operations.start("flow", [None], [run], trace=f"00-{TRACE[::-1]}-{CALLER}-{flags}")
            fleet.result(run)

    assert (len(spans_of(collector, run="sampled")), spans_of(collector, run="unsampled")) == (2, [])


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({}, ""),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_SDK_DISABLED": "true"}, ""),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318", "OTEL_TRACES_EXPORTER": "none"}, ""),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, '"grpc" is not supported'),
    ],
)
def test_with_no_usable_exporter_the_tracing_library_is_not_even_imported(variables, complaint):
    script = "import sys, toolfleet_worker.tracing as t; t.Tracer(None).close(); print(*sys.modules)"
    env = {name: value for name, value in clean_environment().items() if not name.startswith("OTEL_")} | variables
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)

    assert "toolfleet_worker.tracing" in done.stdout
    assert not {"opentelemetry.sdk.trace", "opentelemetry.exporter"} & set(done.stdout.split())
    assert complaint in done.stderr
    assert bool(done.stderr) == bool(complaint)
