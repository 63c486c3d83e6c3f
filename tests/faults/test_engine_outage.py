from contextlib import closing

from tests.support.fleet import MOCK
from tests.support.sandboxes import EngineProxy, until


def test_a_worker_takes_no_tool_calls_while_its_engine_is_gone_and_then_takes_them_again(shop, proxy):
    shop.deploy("tools: [{id: t, execute: 'def run(input): pass', mock: {kind: echo}}]\ntasks: [{tool: t}]", "mocked")
    with closing(EngineProxy()) as engine:
        shop.env |= {"DOCKER_HOST": engine.url, "TOOLFLEET_REDIS_URL": proxy.url}
        (worker,) = shop.up()
        shop.begin()
        engine.cut()
        shop.recorder.open()
        until(lambda: (member := shop.member(worker)) and member.trouble)
        shop.start("B", id="B")
        assert "can run containers" in shop.reason("B", "no_worker").message
        until(lambda: shop.redis.client.llen("celery.sandbox"))
        assert shop.result(shop.start(workflow="mocked", mode=MOCK)) == {}
        assert shop.redis.client.llen("celery.sandbox") and shop.attempts("B") == []

        # The engine returns at the worst time: while the worker has no connection on which to ask for its queues.
        proxy.cut()
        engine.restore()
        until(lambda: "The sandbox is back" in worker.log.read_text())
        proxy.restore()
        shop.charged_once("A")
        shop.charged_once("B")
        worker.terminate()
        assert worker.wait(60) == 0
    assert shop.containers() == {}
