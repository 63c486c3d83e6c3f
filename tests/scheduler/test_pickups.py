"""A commit that also claims its slot's next step."""

from contextlib import closing

import pytest

from tests.scheduler.rig import LEASE, read_message
from toolfleet_scheduler.records import Outcome
from toolfleet_scheduler.store.connection import Connection, RedisUnavailableError
from toolfleet_worker.claimer import Claimer

TWO_STEPS = "tools: [{id: t, execute: CODE}]\ntasks: [{id: a, tool: t}, {id: b, tool: t}]"
QUEUE = "celery.sandbox"
DONE = Outcome("succeeded", "1")


def serve(rig, claimer, queue=QUEUE):
    """As one slot does with one message from the broker. Gives the steps that it did, in order."""
    done = []

    def perform(text):
        with claimer.claim(*read_message(text)) as flight:
            assert claimer.commit(flight.lease, DONE)
            done.append(str(flight.lease.ref))

    perform(rig.redis.rpop(queue))
    for text in claimer.messages():
        perform(text)
    assert claimer.flights.all() == []
    return done


@pytest.fixture
def claimer(rig):
    rig.deploy(TWO_STEPS)
    return Claimer(rig.store, "w", LEASE, lambda: [QUEUE])


def test_steps_are_picked_up_in_the_order_of_their_queue(rig, claimer):
    rig.start(id="x"), rig.start(id="y")
    assert serve(rig, claimer) == ["x/a", "y/a", "x/b", "y/b"]
    (attempt,) = rig.operations.step("y", "b").attempts
    assert attempt.queued_at <= attempt.started_at <= attempt.ended_at


def test_a_backlog_in_one_queue_does_not_starve_another(rig):
    rig.deploy(TWO_STEPS)
    rig.deploy("tools: [{id: t, execute: CODE, queue: rare}]\ntasks: [{id: a, tool: t}]", "other")
    for _ in range(10):
        rig.start()
    rig.start(workflow="other", id="z")
    assert serve(rig, Claimer(rig.store, "w", LEASE, lambda: [QUEUE, "rare.sandbox"])).index("z/a") <= 2


def test_a_worker_that_is_leaving_picks_nothing_up(rig):
    rig.launch(TWO_STEPS, id="x")
    assert serve(rig, Claimer(rig.store, "w", LEASE, list)) == ["x/a"]
    assert rig.only().path == "b"


@pytest.mark.parametrize(
    "item", ["rubbish", "[]", '{"headers": {"task": "toolfleet.start"}}', '{"headers": {"step": 1}}']
)
def test_another_producers_message_is_left_for_celery(rig, claimer, item):
    rig.start(id="x")
    rig.redis.lpush(QUEUE, item)
    assert serve(rig, claimer) == ["x/a"]
    assert rig.redis.rpop(QUEUE) == item


def test_a_step_that_celery_does_not_run_is_put_back_with_no_attempt_counted(rig, claimer):
    rig.start(id="x")
    claimer.commit(rig.only().lease, DONE)
    assert len(list(claimer.messages())) == 1
    assert serve(rig, claimer) == ["x/b"]
    assert len(rig.operations.step("x", "b").attempts) == 1


def test_a_step_whose_pickup_was_never_heard_of_does_not_wait_for_its_lease(rig, claimer, monkeypatch):
    rig.start(id="x")
    lease, real = rig.only().lease, Connection.run

    def twice(*arguments, **options):
        monkeypatch.undo()
        return real(*arguments, **options) and real(*arguments, **options)

    monkeypatch.setattr(Connection, "run", twice)
    claimer.commit(lease, DONE)
    assert list(claimer.messages()) == []
    assert serve(rig, claimer) == ["x/b"]
    assert len(rig.operations.step("x", "b").attempts) == 1


def test_a_worker_that_is_told_to_leave_during_an_outage_picks_nothing_up(rig, monkeypatch):
    rig.launch(TWO_STEPS)
    queues, lease = [QUEUE], rig.only().lease
    claimer = Claimer(rig.store, "w", LEASE, lambda: queues)

    def outage(*arguments, **options):
        monkeypatch.undo()
        queues.clear()
        raise RedisUnavailableError("Away.")

    monkeypatch.setattr(Connection, "run", outage)
    assert claimer.commit(lease, DONE)
    assert claimer.flights.all() == [] and rig.only().path == "b"


def test_a_pickup_that_an_error_leaves_behind_is_put_back(rig, claimer):
    rig.start(id="x")
    claimer.commit(rig.only().lease, DONE)
    with closing(claimer.messages()) as messages:
        next(messages)
    assert serve(rig, claimer) == ["x/b"]
