import codecs
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Api, make_token
from tests.support.fleet import Fleet
from tests.support.sandboxes import until

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def fault(response):
    return response.status_code, response.json()["error"]["kind"]


def events_in(lines):
    return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))


def test_a_run_is_started_approved_and_read(admin):
    started = admin.post("/workflows/gate/runs", json={"input": {"n": 7}})
    run = started.json()["id"]
    assert (started.status_code, started.json()["status"]) == (201, "waiting")
    assert [reason["kind"] for reason in admin.get(f"/runs/{run}/why").json()] == ["approval"]
    assert run in [ask["run"] for ask in admin.get("/asks").json()]

    assert admin.post(f"/runs/{run}/approve").status_code == 200

    shown = admin.get(f"/runs/{run}").json()
    assert (shown["status"], shown["output"]) == ("succeeded", {"n": 7})
    assert [(action["verb"], action["by"]) for action in shown["actions"]] == [("approve", "tester")]
    lean = admin.get(f"/runs/{run}", params={"values": "false", "steps": 0}).json()
    assert (lean["input"], lean["output"], lean["steps"]) == (None, None, [])


def test_a_run_is_paused_and_resumed_and_its_steps_are_read(admin, run):
    for verb, status in (("pause", "paused"), ("resume", "waiting")):
        admin.post(f"/runs/{run}/{verb}").raise_for_status()
        assert admin.get(f"/runs/{run}/status").json()["status"] == status
    for listing in ("steps", "tree"):
        assert admin.get(f"/runs/{run}/{listing}").json()[-1]["path"] == "ask"
    assert admin.get(f"/runs/{run}/step", params={"path": "ask"}).json()["step"]["waits_for"] == "approval"


def test_a_question_is_answered(fleet, admin):
    fleet.deploy("tasks: [{tool: ask-human, with: {question: Which}}]", "question")
    run = fleet.start(None, "question")
    admin.post(f"/runs/{run}/answer", json={"text": "That."}).raise_for_status()
    assert admin.get(f"/runs/{run}/result").json()["output"] == {"answer": "That."}


def test_one_idempotency_key_is_one_run_however_the_workflow_is_named(admin):
    def start(workflow, n=1):
        return admin.post(f"/workflows/{workflow}/runs", json={"input": {"n": n}}, headers={"Idempotency-Key": '"a b"'})

    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(start, ["gate", "gate/gate", "gate%2Fgate"] * 2))
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert fault(start("gate", 2)) == (409, "conflict")


def test_starts_that_arrive_together_each_get_their_own_answer(fleet, api, admin):
    viewer = {"Authorization": f"Bearer {make_token(fleet, 'viewer')}"}
    kinds = [({}, False, 201)] * 4 + [({}, True, 201), (viewer, False, 403), ({"Authorization": ""}, False, 401)]

    def start(number):
        headers, mock, status = kinds[number % len(kinds)]
        n = "bad" if number % 10 == 0 else number
        response = admin.post("/workflows/gate/runs", json={"input": {"n": n}, "mock": mock}, headers=headers)
        assert response.status_code == (422 if n == "bad" and status == 201 else status)
        if response.is_success:
            run = fleet.operations.show(response.json()["id"])
            assert (run.input, run.mock) == ({"n": n}, mock)
        return response.is_success

    before = fleet.operations.counts()["waiting"]
    with ThreadPoolExecutor(20) as threads:
        fleet.redis.client.client_pause(300)  # So that they pile up.
        started = sum(threads.map(start, range(70)))
    assert fleet.operations.counts()["waiting"] == before + started


def test_a_batch_with_an_idempotency_key_starts_once_and_a_bad_input_starts_nothing(admin):
    before = admin.get("/counts").json()["waiting"]
    assert fault(admin.post("/workflows/gate/batches", json={"inputs": [{}] * 150 + [{"n": "x"}]})) == (422, "schema")
    first, again = (
        admin.post("/workflows/gate/batches", json={"inputs": [{}, {}]}, headers={"Idempotency-Key": "k"}).json()
        for _ in range(2)
    )
    assert first == again
    assert admin.get("/counts").json()["waiting"] == before + 2


def test_pages_hold_every_run_once(admin):
    ids = [f"paged-{number}" for number in range(25)]
    admin.post("/workflows/gate/batches", json={"inputs": [{}] * 25, "ids": ids})
    query, seen = {"search": "paged-", "limit": 10}, []
    for _ in range(3):
        page = admin.get("/runs", params=query).json()
        seen += [run["id"] for run in page["runs"]]
        query["cursor"] = page["next"]
    assert (sorted(seen), page["next"]) == (sorted(ids), None)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("POST", "/workflows/gaet/runs", b"{}", 404, 'Did you mean "gate"'),
        ("POST", "/workflows/gate/runs", b'{"n": 1}', 400, "unknown field `n`"),
        ("POST", "/workflows/gate/runs", b'{"workflow": "other"}', 400, "does not belong"),
        ("POST", "/workflows/gate/runs?mock=true", b"{}", 400, "not in the query"),
        ("POST", "/workflows/gate/runs", b'{"mock": "false"}', 400, "mock"),
        ("POST", "/workflows/gate/runs", b'{"input": {"n": "x"}}', 422, '"n"'),
        ("POST", "/workflows/gate/runs", b'{"id": "a b"}', 400, "not a run id"),
        ("POST", "/workflows/gate/runs", b"{'input': 1}", 400, "not valid JSON"),
        ("POST", "/workflows/gate/runs", b'{"input": "\\ud800"}', 400, "not valid JSON"),
        ("POST", "/workflows/gate/runs", b"[]", 400, "JSON object"),
        pytest.param("POST", "/workflows/gate/runs", b"[" * 100_000, 400, "nested", id="nested"),
        pytest.param("POST", "/workflows/gate/batches", b'{"inputs":[%b1]}' % (b"1," * 10_000), 400, "most", id="many"),
        ("POST", "/runs/nope/cancel", b"", 404, "nope"),
        ("GET", "/runs/nope/events", b"", 404, "nope"),
        ("GET", "/runs?limit=0", b"", 400, "limit"),
        ("GET", "/runs?staus=failed", b"", 400, "staus"),
        ("GET", "/nothing", b"", 404, "Not Found"),
        ("DELETE", "/runs/x", b"", 405, "Not Allowed"),
    ],
)
def test_a_bad_request_gets_its_reason(admin, method, path, body, status, words):
    response = admin.request(method, path, content=body)
    assert response.status_code == status
    assert words in response.json()["error"]["message"]


def test_a_body_from_a_file_with_a_byte_order_mark_is_read(admin):
    assert admin.post("/workflows/gate/runs", content=codecs.BOM_UTF8 + b'{"input": {}}\r\n').status_code == 201


def test_an_output_is_refused_where_resolve_would_not_use_it(admin, run):
    assert fault(admin.post(f"/runs/{run}/resolve", json={"how": "retry", "output": 1})) == (400, "invalid")


@pytest.mark.parametrize(
    ("has_token", "rest", "status"),
    [
        (True, b"Content-Length: 9999999999\r\n\r\n", b"413"),
        (True, b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (1_200_000, b" " * 1_200_000), b"413"),
        (False, b"Content-Length: 500000\r\n\r\n", b"401"),
        (False, b"Transfer-Encoding: chunked\r\n\r\n", b"401"),
    ],
    ids=["declared", "chunked", "stranger", "chunked stranger"],
)
def test_a_large_body_is_refused_before_it_has_all_come(api, has_token, rest, status):
    token = f"Authorization: Bearer {api.token}\r\n" * has_token
    with socket.create_connection(("127.0.0.1", httpx.URL(api.url).port), 60) as connection:
        connection.sendall(f"POST /api/v1/workflows/gate/runs HTTP/1.1\r\nHost: x\r\n{token}".encode() + rest)
        assert connection.recv(100).split()[1] == status


@pytest.mark.parametrize(("header", "kept"), [(TRACE, TRACE), ("nonsense", "")])
def test_a_run_joins_the_requests_trace(fleet, admin, header, kept):
    run = admin.post("/workflows/gate/runs", headers={"traceparent": header}).json()["id"]
    assert fleet.store.view().spec(run).trace == kept


def test_a_stream_is_live_and_resumes_where_it_left_off(admin, run):
    with admin.stream("GET", f"/runs/{run}/events") as stream:
        events = events_in(stream.iter_lines())
        seen = [next(events)]
        admin.post(f"/runs/{run}/approve")
        seen += events
    assert [event["id"] for event in seen] == list(range(1, len(seen) + 1))
    assert (seen[-1]["type"], seen[-1]["status"]) == ("run", "succeeded")
    for options in ({"params": {"after": 2}}, {"params": {"after": 1}, "headers": {"Last-Event-ID": "2"}}):
        text = admin.get(f"/runs/{run}/events", **options).text
        assert list(events_in(text.split("\n"))) == seen[2:]
        assert text.startswith("id: 3\n") and text.endswith("event: end\n\n")


def test_many_open_streams_starve_no_request_and_hold_no_redis_connection_each(fleet, api, admin, run):
    with ExitStack() as stack:
        client = stack.enter_context(api.client(limits=httpx.Limits(max_connections=None)))
        streams = [stack.enter_context(client.stream("GET", f"/runs/{run}/events")) for _ in range(120)]
        assert len(fleet.redis.client.client_list()) < 50
        assert admin.post(f"/runs/{run}/approve").status_code == 200
        assert all(stream.read().endswith(b"event: end\n\n") for stream in streams)


def test_a_definition_shows_its_tasks_but_no_code_config_or_env(fleet, admin):
    fleet.deploy(
        """
        env: {A: hidden-1}
        tools: [{id: t, execute: "def run(input):  # hidden-2\\n  return 1", config: {a: hidden-3}}]
        tasks:
          - id: each
            type: collection
            items: [1]
            env: {B: hidden-4}
            task:
              type: router
              condition: item
              routes:
                default:
                  type: parallel
                  tasks: [{id: deep, tool: t, config: {b: hidden-5}, compensate: {tool: t, env: {C: hidden-6}}}]
        """,
        "private",
    )
    response = admin.get(f"/runs/{fleet.start(workflow='private')}/definition")
    assert response.json()["tasks"][0]["task"]["routes"]["default"]["tasks"][0]["id"] == "deep"
    assert "hidden" not in response.text


def test_metrics_and_health_follow_the_fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        api = Api(fleet)
        fleet.deploy("tasks: [{id: ask, type: approval, prompt: Go on}]")
        fleet.deploy("tools: [{id: t, execute: 'def run(input): return 1'}]\ntasks: [{tool: t}]", "calls")
        fleet.start(workflow="calls")
        fleet.start()
        fleet.operations.cancel(fleet.start(), "me")
        with api.client() as admin:
            families = text_string_to_metric_families(admin.get(f"{api.url}/metrics").text)
            values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
            assert values["toolfleet_runs", "waiting"] == 1
            assert values["toolfleet_runs_ended_total", "cancelled", "flow/flow"] == 1
            assert values["toolfleet_steps_waiting_for_person", "approval"] == 1
            assert sum(value for key, value in values.items() if key[0] == "toolfleet_queue_length") == 1
            assert values["toolfleet_workers",] == values["toolfleet_schedulers",] == 0
            assert admin.get(f"{api.url}/readyz").status_code == 200

            fleet.redis.kill()

            assert admin.get(f"{api.url}/healthz").status_code == 200
            assert fault(admin.get("/runs")) == (503, "unavailable")
            unready = admin.get(f"{api.url}/readyz")
            assert unready.status_code == 503 and str(fleet.redis.port) not in unready.text

            fleet.redis.start()

            with admin.stream("GET", f"/runs/{fleet.start()}/events"):
                api.process.terminate()
                assert api.process.wait(60) == 0
        assert "Traceback" not in api.process.log.read_text()


def test_a_command_that_is_repeated_with_its_key_acts_once(fleet, admin):
    fleet.deploy("tasks: [{id: a, type: approval, prompt: A}, {id: b, type: wait, wait_for: go}]", "twice")
    run = fleet.start(workflow="twice")

    def repeated(verb, **body):
        answers = [admin.post(f"/runs/{run}/{verb}", json=body, headers={"Idempotency-Key": "k"}) for _ in range(2)]
        assert [each.status_code for each in answers] == [200, 200] and answers[0].json() == answers[1].json()

    repeated("signal", name="go", payload=1)
    repeated("approve")
    repeated("fork", task="b")
    assert [action.verb for action in fleet.operations.show(run).actions] == ["signal go", "approve"]
    assert len(fleet.operations.runs("twice").runs) == 2


def test_a_repeated_parameter_and_a_signal_that_nothing_waits_for_are_refused(admin, run):
    assert fault(admin.get("/runs?status=waiting&status=failed")) == (400, "invalid")
    refused = admin.post(f"/runs/{run}/signal", json={"name": "payd"})
    assert fault(refused) == (400, "invalid") and '"payd"' in refused.json()["error"]["message"]


def test_the_members_are_the_fleets_processes(tmp_path):
    with Fleet(tmp_path) as fleet, Api(fleet).client() as client:
        fleet.up()
        until(lambda: {member["role"] for member in client.get("/members").json()} == {"worker", "scheduler"})
        assert {member["id"] for member in client.get("/members").json()} == {m.id for m in fleet.operations.members()}
