from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.api import Api
from tests.support.redis_proxy import RedisProxy
from tests.support.sandboxes import until
from toolfleet import Client, StartUnconfirmedError, UnavailableError


def waits_through(fleet, client, outage):
    run = client.start("gate", {"n": 1})
    channels = (f"tf:status:{run.id}", f"tf:events:{run.id}")

    def is_listening():
        return all(count for _, count in fleet.redis.client.pubsub_numsub(*channels))

    with ThreadPoolExecutor(2) as threads:
        result, events = threads.submit(run.result, 120), threads.submit(lambda: list(run.events()))
        until(is_listening)
        outage()
        until(is_listening)
        fleet.operations.approve(run.id, "me")
        assert result.result() == {"n": 1}
        assert events.result() == fleet.operations.events(run.id)


def test_waiting_rides_out_a_restart_of_redis(fleet, client, monkeypatch):
    # Over Redis, only a pushed message can now end the wait.
    monkeypatch.setattr("toolfleet.api.feeds._LOOK_ANYWAY_SECONDS", 3600)

    def restart():
        fleet.redis.kill()
        fleet.redis.start()

    waits_through(fleet, client, restart)


def test_a_wait_whose_time_is_up_in_an_outage_times_out_and_says_why(fleet, client):
    run = client.start("gate")
    fleet.redis.kill()
    try:
        with pytest.raises(TimeoutError, match="Redis"):
            run.result(timeout=0.2)
    finally:
        fleet.redis.start()


def test_waiting_rides_out_a_restart_of_the_api(fleet):
    api = Api(fleet)

    def restart():
        api.process.kill()
        api.process.wait()
        Api(fleet, port=httpx.URL(api.url).port)

    with Client(api.url, token=api.token) as client:
        waits_through(fleet, client, restart)


@pytest.fixture
def proxy(api):
    """It passes any bytes, so it serves in front of the API too."""
    proxy = RedisProxy(httpx.URL(api.url).port)
    proxy.url = f"http://127.0.0.1:{httpx.URL(proxy.url).port}"
    yield proxy
    proxy.close()


def test_a_start_whose_answer_is_lost_makes_one_run(fleet, api, proxy):
    before = fleet.operations.counts("mail")["waiting"]
    with Client(proxy.url, token=api.token) as client:
        for start in (lambda: client.start("mail"), lambda: client.start_many("mail", [{}, {}])):
            lost = proxy.before_reply(b"POST /api/v1/workflows", drops=True)
            start()
            assert lost.is_set()
    assert fleet.operations.counts("mail")["waiting"] == before + 3


def test_a_signal_whose_answer_is_lost_is_not_sent_again(api, proxy):
    with Client(proxy.url, token=api.token) as client:
        run = client.start("mail")
        proxy.before_reply(b"/signal", drops=True)
        with pytest.raises(UnavailableError):
            run.signal("once")
        assert [action.verb for action in run.show().actions] == ["signal once"]


def test_a_start_that_is_never_confirmed_gives_the_id_to_repeat_it_with(fleet, api, proxy):
    with Client(proxy.url, token=api.token) as client:
        proxy.before_reply(b"POST /api/v1/workflows", lambda: setattr(proxy, "_is_cut", True), drops=True)
        with pytest.raises(StartUnconfirmedError, match="id=") as error:
            client.start("gate")
    assert fleet.operations.run(*error.value.ids).status == "waiting"
