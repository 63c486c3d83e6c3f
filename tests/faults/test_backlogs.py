"""A slot that could go on picking steps up for ever still heeds Celery."""

import pytest

from tests.support.fleet import Fleet
from tests.support.sandboxes import until
from toolfleet_worker.app import make_app

SLOW = """
    tools: [{id: t, execute: "import time\\ndef run(input): time.sleep(0.3)"}]
    tasks: [{tool: t}]
"""


@pytest.fixture
def busy(tmp_path):
    """Its one slot has ten minutes of work before it."""
    with Fleet(tmp_path) as fleet, make_app(fleet.redis.url) as fleet.celery:
        fleet.deploy(SLOW)
        fleet.operations.start("flow", [None] * 2000)
        [fleet.only_worker] = fleet.up(1, "--concurrency", "1")
        until(lambda: fleet.operations.counts()["succeeded"])
        yield fleet


def test_a_message_that_a_new_connection_takes_does_not_wait_for_the_backlog(busy):
    consumers = [each["id"] for each in busy.redis.client.client_list() if each["cmd"] in ("brpop", "psubscribe")]
    for id in consumers:
        busy.redis.client.client_kill_filter(_id=id)
    until(lambda: "roker" in busy.only_worker.log.read_text())
    done = busy.operations.counts()["succeeded"]
    until(lambda: busy.operations.counts()["succeeded"] > done + 10)
    # No step is unclaimed whose message has left the queue.
    until(lambda: busy.redis.client.zcard("tf:ready:celery.sandbox") == busy.redis.client.llen("celery.sandbox"), 20)


def test_celerys_own_shutdown_does_not_wait_for_the_backlog(busy):
    busy.celery.control.shutdown()
    until(lambda: busy.only_worker.poll() is not None)
    assert busy.operations.counts()["running"] > 1000
