from tests.support.sandboxes import until


def is_leaving(shop, worker):
    return (member := shop.member(worker)) and not member.queues


def test_on_sigterm_a_worker_finishes_its_call_takes_nothing_new_and_leaves_no_container(shop):
    worker = shop.worker(TOOLFLEET_SHUTDOWN_SECONDS=600)
    shop.begin()
    worker.terminate()
    until(lambda: is_leaving(shop, worker))
    shop.start("B", id="B")
    assert not shop.charged_once().adopted
    assert worker.wait(60) == 0
    assert shop.recorder.starts == ["A"]
    assert shop.containers() == {} and shop.operations.members() == []
    shop.up()
    shop.charged_once("B")


def test_on_sigterm_a_long_call_is_handed_over_without_waiting_for_its_lease(shop):
    worker = shop.worker(TOOLFLEET_SHUTDOWN_SECONDS=0, TOOLFLEET_LEASE_SECONDS=600)
    container = shop.begin()
    worker.terminate()
    assert worker.wait(60) == 0
    assert shop.containers() == {container: "running"}
    shop.up()
    assert shop.charged_once().adopted


def test_a_worker_that_is_stopped_while_redis_is_away_ends_and_its_result_is_kept(shop, proxy):
    worker = shop.worker(TOOLFLEET_REDIS_URL=proxy.url, TOOLFLEET_SHUTDOWN_SECONDS=0)
    container = shop.begin()
    proxy.cut()
    shop.recorder.open()
    until(lambda: shop.containers()[container] == "exited")
    worker.terminate()
    assert worker.wait(60) == 0
    assert list(shop.containers()) == [container]
    shop.up()
    assert shop.charged_once().adopted
