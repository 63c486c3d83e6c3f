import signal
import time

from tests.support.sandboxes import freeze, until
from toolfleet_worker.job import START_SECONDS


def freeze_at_placement(shop, proxy):
    """Gives a worker that has recorded its container and not yet sent it the request, and that container."""
    worker, _ = shop.together(shop.spawn("worker", TOOLFLEET_REDIS_URL=proxy.url), shop.spawn("scheduler"))
    frozen = proxy.before_reply(b"tf:containers", lambda: freeze(worker))
    shop.start("A", id="A")
    assert frozen.wait(60)
    return worker, shop.placed("A")


def wake_and_let_finish(worker):
    """A worker ends only after what it has in hand, so by then it has done all that it would."""
    worker.terminate()
    worker.send_signal(signal.SIGCONT)
    assert worker.wait(60) == 0


def test_a_worker_frozen_during_a_call_overwrites_nothing_when_it_wakes(shop):
    (frozen,) = shop.up()
    shop.begin()
    freeze(frozen)
    shop.worker()
    assert shop.charged_once().adopted
    recorded = shop.operations.step("A", "pay"), shop.operations.events("A")
    wake_and_let_finish(frozen)
    assert (shop.operations.step("A", "pay"), shop.operations.events("A")) == recorded


def test_a_worker_that_wakes_with_a_result_and_no_lease_leaves_it_to_be_adopted(shop):
    (frozen,) = shop.up()
    container = shop.begin()
    freeze(frozen)
    shop.recorder.open()
    until(lambda: shop.containers()[container] == "exited")
    shop.reason("A", "adoption")
    wake_and_let_finish(frozen)
    assert shop.attempts() == []
    shop.worker()
    assert shop.charged_once().adopted


def test_a_worker_frozen_between_recording_its_container_and_sending_does_not_start_late(shop, proxy):
    frozen, _ = freeze_at_placement(shop, proxy)
    shop.worker()
    shop.charged_once()
    assert shop.attempts()[0].verdict == "unsent"
    wake_and_let_finish(frozen)
    assert shop.recorder.starts == ["A"]


def test_nor_does_it_when_nobody_could_adopt_and_a_person_has_settled_the_call(shop, proxy):
    frozen, container = freeze_at_placement(shop, proxy)
    too_late = time.monotonic() + START_SECONDS
    shop.reason("A", "adoption")
    until(lambda: shop.skip_time(60) or shop.operations.asks())
    shop.operations.resolve("A", "output", "test", output={"receipt": "by hand"})
    until(lambda: time.monotonic() > too_late)  # The clock that was moved on is not the worker's.
    frozen.send_signal(signal.SIGCONT)
    until(lambda: container not in shop.containers())
    assert shop.result("A") == {"receipt": "by hand"}
    assert shop.recorder.starts == []
