import re
import time

import pytest

from tests.faults.shop import LEASE
from tests.support.sandboxes import until


def ride_out(shop, begin_outage, end_outage):
    """A call finishes during an outage that outlasts its lease."""
    container = shop.begin()
    begin_outage()
    ends = time.monotonic() + 2 * LEASE
    shop.recorder.open()
    until(lambda: shop.containers()[container] == "exited" and time.monotonic() > ends)
    end_outage()
    shop.charged_once()
    shop.start("B", id="B")
    shop.charged_once("B")
    assert [process.poll() for process in shop.processes] == [None, None]
    for process in shop.processes:
        assert not re.search("ERROR|Traceback|DeprecationWarning", process.log.read_text())


def test_a_call_outlasts_a_killed_redis(shop):
    shop.up()
    ride_out(shop, shop.redis.kill, shop.redis.start)


@pytest.mark.parametrize("outage", ["cut", "silence"])
def test_a_call_outlasts_an_unreachable_redis(shop, proxy, outage):
    shop.env["TOOLFLEET_REDIS_URL"] = proxy.url
    shop.up()
    ride_out(shop, getattr(proxy, outage), proxy.restore)


def test_lost_replies_repeat_nothing(shop, proxy):
    shop.worker(TOOLFLEET_REDIS_URL=proxy.url)
    of_claim_placement_and_commit = (b"\xa5token", b"tf:containers", b"tf:key-outputs")
    dropped = [proxy.before_reply(marker, drops=True) for marker in of_claim_placement_and_commit]
    container = shop.begin()
    shop.charged_once()
    assert all(each.wait(60) for each in dropped)
    until(lambda: container not in shop.containers())


def test_a_cancelled_call_is_stopped_even_if_the_order_is_lost(shop, proxy):
    shop.worker(TOOLFLEET_REDIS_URL=proxy.url)
    container = shop.begin()
    proxy.cut()
    until(lambda: shop.redis.client.info("clients")["blocked_clients"] == 0)
    shop.operations.cancel("A", "test")
    assert shop.redis.client.delete(*shop.redis.client.keys("tf:kills:*"))
    proxy.restore()
    until(lambda: container not in shop.containers())
    assert shop.recorder.effects == []
