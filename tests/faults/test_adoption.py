from tests.support.sandboxes import until


def test_another_worker_adopts_a_running_container(shop):
    (first,) = shop.up()
    container = shop.begin()
    second = shop.worker()
    first.kill()
    until(lambda: (member := shop.member(second)) and member.busy)
    assert shop.containers()[container] == "running"
    assert shop.charged_once().adopted
    until(lambda: container not in shop.containers())


def test_a_tool_reaches_its_listed_host_with_no_worker_alive_and_a_restarted_one_adopts_its_result(shop):
    (worker,) = shop.up()
    container = shop.begin()
    worker.kill()
    worker.wait()
    shop.recorder.open()
    until(lambda: shop.containers()[container] == "exited")
    assert shop.recorder.effects == ["A"]
    assert shop.reason("A", "adoption").command == "toolfleet worker"
    shop.worker()
    assert shop.charged_once().adopted


def test_a_call_whose_host_never_returns_is_held_until_a_person_settles_it(shop):
    (worker,) = shop.up()
    shop.begin()
    worker.kill()
    shop.reason("A", "adoption")
    until(lambda: shop.skip_time(60) or shop.operations.asks())
    assert "toolfleet resolve A" in shop.reason("A", "doubt").command
    shop.start("A", id="twin")
    assert shop.reason("twin", "key").needs_person
    shop.operations.resolve("A", "output", "test", output={"receipt": "by hand"})
    assert shop.result("A") == shop.result("twin") == {"receipt": "by hand"}
    assert shop.recorder.starts == ["A"]
