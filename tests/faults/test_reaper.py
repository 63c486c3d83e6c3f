import signal
from contextlib import closing

from tests.faults.shop import containers_of
from tests.support.sandboxes import freeze, opened_sandbox, sandbox_options, until
from toolfleet_scheduler.store import members
from toolfleet_tools.sandbox.contract import Environment
from toolfleet_worker.sandbox_keeper import SandboxKeeper


def await_forgotten(shop):
    """Does a scheduler's part, and takes no lease away."""
    until(lambda: members.forget_dead(shop.store.connection) or not shop.redis.client.exists("tf:members"))


def test_a_dead_workers_spares_go_but_not_its_unadopted_result_or_another_installations_container(shop):
    with opened_sandbox("docker", installation=(other := f"other-{shop.installation}"), pool_size=0) as sandbox:
        foreign = sandbox.take(Environment("python"))
        try:
            # With no scheduler, no lease is taken away, so the result stays unadopted.
            dead = shop.worker()
            container = shop.begin()
            until(lambda: list(shop.containers().values()) == ["running"] * 2)
            dead.kill()
            shop.recorder.open()
            until(lambda: shop.containers()[container] == "exited")
            await_forgotten(shop)
            reaper = shop.worker()
            until(lambda: "Removed" in reaper.log.read_text())
            assert list(shop.containers()) == [container]
            assert containers_of(other) == {foreign.id: "running"}
        finally:
            foreign.discard()
    shop.scheduler()
    assert shop.charged_once().adopted


def test_a_spare_is_not_removed_under_a_call_that_its_waking_worker_has_just_sent(shop, monkeypatch):
    worker = shop.worker()
    shop.start("first", id="first")
    shop.charged_once("first")
    used = until(lambda: list(shop.containers().values()) == ["running"] and shop.containers())
    freeze(worker)
    await_forgotten(shop)

    keeper = SandboxKeeper(shop.store, sandbox_options("docker", installation=shop.installation, worker="reaper"))
    is_named = keeper.is_named

    def look_and_then_wake_the_worker(container):
        answer = is_named(container)
        if not shop.recorder.running and container in used:
            worker.send_signal(signal.SIGCONT)
            shop.begin()
        return answer

    monkeypatch.setattr(keeper, "is_named", look_and_then_wake_the_worker)
    with closing(keeper):
        keeper.get()
        keeper.reap()
        assert shop.recorder.running == ["A"]
    shop.charged_once()
