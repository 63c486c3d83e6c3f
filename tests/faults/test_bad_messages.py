import json
from base64 import b64encode

import pytest

from tests.support.fleet import MOCK, Fleet
from tests.support.sandboxes import until

FLOW = "tools: [{id: t, execute: 'def run(input): pass', mock: {kind: echo}}]\ntasks: [{tool: t, with: {n: 1}}]"


def message(body=(["no-such-run", "a"], {}, {}), properties=None, **headers):
    envelope = {
        "body": b64encode(json.dumps(body).encode()).decode(),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {"task": "toolfleet.tool", "id": "1", **headers},
        "properties": {"delivery_tag": "1", "body_encoding": "base64", "delivery_info": {}, **(properties or {})},
    }
    return json.dumps(envelope)


BAD = [
    "",
    "not json, but a-secret",
    b"\xff\xfe",
    "null",
    "[]",
    "{}",
    "[" * 100_000,
    '{"properties": {"delivery_tag": "1"}}',
    '{"properties": {"delivery_tag": "1"}, "headers": {"task": "toolfleet.tool"}}',
    message(properties={"delivery_tag": []}),
    message(properties={"body_encoding": "rot13"}),
    message(task="no.such.task"),
    message(task=[]),
    message(id=[]),
    message(eta="soon"),
    message(timelimit=1),
    message(body=7),
    message(body=([], {}, {})),
    message(body=([1, None], {}, {})),
    message(body=([], {"workflow": 7}, {}), task="toolfleet.start"),
    message(),
]


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.deploy(FLOW)
        yield fleet


def test_what_is_not_a_message_is_dropped_and_costs_neither_a_worker_nor_a_slot(fleet):
    (worker,) = fleet.up(1, "--concurrency", 1)
    fleet.redis.client.lpush("celery", *BAD)
    run = fleet.start(mode=MOCK)
    until(lambda: worker.poll() is not None or fleet.operations.run(run).ended_at)
    assert worker.poll() is None, worker.log.read_text()
    assert fleet.result(run) == {"n": 1}
    assert "not a valid message" in worker.log.read_text() and "a-secret" not in worker.log.read_text()


def test_a_lost_message_is_sent_again_while_another_queue_holds_rubbish(fleet):
    fleet.deploy(FLOW.replace("tool: t,", "tool: t, queue: a-queue-with-no-worker,"), "other")
    fleet.start(workflow="other", mode=MOCK)
    fleet.redis.client.rpush("a-queue-with-no-worker", b"\xff\xfe")
    run = fleet.start(mode=MOCK)
    assert fleet.redis.client.delete("celery")
    fleet.up()
    assert fleet.result(run) == {"n": 1}
    assert "Traceback" not in fleet.processes[0].log.read_text()
