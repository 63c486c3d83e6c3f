import pytest

from tests.scheduler.rig import LEASE
from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.records import Ref
from toolfleet_scheduler.store import members
from toolfleet_scheduler.store.store import FORMAT_VERSION, Store
from toolfleet_worker.claimer import Claimer
from toolfleet_worker.options import WorkerOptions
from toolfleet_worker.performer import Performer

PLAIN = "tools: [{id: t, execute: CODE}]\ntasks: [{id: a, tool: t, retry: {attempts: 1}}]"
KEYED = PLAIN.replace("CODE", "CODE, idempotency_key: k")


def test_a_message_that_comes_twice_is_claimed_once(rig):
    rig.launch(PLAIN)
    (message,) = rig.messages()
    assert rig.claim(message) and not rig.claim(message)


def test_an_old_copy_of_a_message_does_not_take_a_call_from_the_host_that_can_adopt_it(rig):
    rig.launch(KEYED)
    (message,) = rig.messages()
    (lost := rig.claim(message)).place("e1")
    lost.lease.hand_over()
    assert not rig.claim(message)
    assert rig.only().path == "a"


def test_a_lost_message_is_sent_again_and_a_backlog_is_not(rig):
    rig.deploy(PLAIN)
    runs = [rig.start() for _ in range(3)]
    rig.skip(60)
    assert rig.redis.llen("celery.sandbox") == 3
    rig.messages()
    rig.skip(10)
    assert [ref.run for ref, _ in rig.messages()] == runs


def test_a_worker_whose_lease_has_passed_can_neither_begin_nor_commit(rig):
    run = rig.launch(KEYED)
    frozen = rig.only()
    rig.skip(LEASE + 1)
    successor = rig.only()
    assert not frozen.place() and not frozen.succeed("late")
    assert successor.succeed("in time") and not successor.succeed("again")
    assert rig.result(run) == "in time"


def test_a_dead_worker_uses_no_attempt_until_the_fifth(rig):
    run = rig.launch(PLAIN)
    for _ in range(5):
        rig.only()
        rig.skip(LEASE + 1)
    assert "5 times in a row" in rig.error(run).message


def test_a_call_that_began_goes_to_its_engines_queue_and_is_in_doubt_only_past_its_deadline(rig):
    run = rig.launch(KEYED)
    assert rig.only().place("e1")
    rig.skip(LEASE + 1)
    assert rig.redis.llen("engine.e1") == 1 and rig.reason(run).kind == "adoption"
    rig.skip(3600)  # After downtime, the host's workers get a while to come back.
    assert rig.status(run, "a") == "queued"
    rig.skip(31)
    assert rig.status(run, "a") == "in_doubt" and rig.claim_all() == []


def test_a_busy_host_is_waited_for(rig):
    run = rig.launch(KEYED)
    rig.only().place("e1")
    members.beat(rig.store.connection, members.Member("w", "worker", "h", 1, 0.0, ("engine.e1",)), 86400)
    for seconds in (LEASE + 1, 3600, 60, 60):
        rig.skip(seconds)
    assert rig.only().succeed(1) and rig.result(run) == 1


def test_a_newer_format_is_refused(rig, redis_server):
    rig.redis.set("tf:format", FORMAT_VERSION + 1)
    with pytest.raises(UnavailableError, match="Upgrade Toolfleet"):
        Store(redis_server.url, Rules())


def test_a_full_redis_refuses_new_runs_and_finishes_live_ones(rig):
    run = rig.launch("tools: [{id: t, execute: CODE}]\ntasks: [{id: a, tool: t}, {id: b, tool: t}]")
    rig.redis.config_set("maxmemory", 1)
    try:
        with pytest.raises(UnavailableError, match="out of memory"):
            rig.start()
        assert rig.echo_all() == ["a", "b"]
        rig.scheduler.tick()
        assert rig.operations.show(run).status == "succeeded"
    finally:
        rig.redis.config_set("maxmemory", 0)
    assert len(rig.operations.runs().runs) == 1


def test_a_fault_in_the_planner_fails_the_step_with_a_reason(rig, monkeypatch):
    run = rig.launch("tasks: [{type: wait, duration: 1h}]")
    monkeypatch.setattr("toolfleet_scheduler.planner.steps.wait.WaitStep.handle", lambda *_: 1 / 0)
    rig.skip(3601)
    assert rig.error(run).kind == "internal"


def test_an_adopter_whose_engine_is_away_leaves_the_call_to_be_adopted(rig, tmp_path, monkeypatch):
    class NoEngine:
        def get(self):
            raise UnavailableError("The engine is away.")

    monkeypatch.setattr("toolfleet_worker.performer._POSTPONE_SECONDS", 0)
    rig.launch(KEYED)
    (lost := rig.only()).place("e1")
    lost.lease.hand_over()
    options, (message,) = WorkerOptions(tmp_path, tmp_path, lambda _: {}), rig.messages()
    Performer(rig.store, Claimer(rig.store, "w", LEASE, list), options, NoEngine()).perform(*message)
    rig.only().fail("postponed")
    assert (rig.redis.llen("engine.e1"), rig.redis.llen("celery.sandbox")) == (1, 0)


def test_a_late_planner_of_an_empty_inbox_does_not_swallow_the_next_children(rig, monkeypatch):
    run = rig.launch(
        "tools: [{id: t, execute: CODE}]\ntasks: [{id: c, type: collection, items: [1, 2], task: {tool: t}}]"
    )
    attempts, commit = rig.claim_all(), rig.store._commit

    def after_both_have_ended(*arguments):
        monkeypatch.setattr(rig.store, "_commit", commit)
        monkeypatch.setattr(rig.store, "follow", lambda continuations: None)
        for attempt in attempts:
            attempt.succeed(1)
        monkeypatch.undo()
        return commit(*arguments)

    monkeypatch.setattr(rig.store, "_commit", after_both_have_ended)
    rig.store.fire([encode((run, "c", "drain", ""))], "continuations")
    rig.skip(5)
    assert rig.result(run) == [1, 1]


def test_planning_an_event_that_is_used_up_harms_nothing(rig):
    run = rig.launch(PLAIN)
    rig.store.fire([encode((run, "", "undo", ""))], "continuations")
    assert rig.echo_all() == ["a"] and rig.status(run) == "succeeded"


def arrive_late(rig, ref, kind):
    """An event that a full commit put off may be planned after its step has moved on."""
    rig.store.transact(lambda draft: draft.defer(ref, kind))


def test_a_late_word_of_a_child_runs_end_is_not_taken_for_the_end_of_its_retry(rig):
    files = {
        "workflows/flow.yaml": "tasks: [{id: sub, workflow: child, retry: {attempts: 2}}]",
        "workflows/child.yaml": PLAIN,
    }
    rig.deploy("name: p", "toolfleet", **files)
    run = rig.start()
    rig.only().fail()
    arrive_late(rig, Ref(run, "sub"), "run_ended")
    rig.skip(5)
    again = rig.only()
    arrive_late(rig, Ref(run, "sub"), "run_ended")
    again.succeed(1)
    assert rig.result(run) == 1


def test_a_late_fill_starts_nothing_in_a_collection_that_waits_for_its_retry(rig):
    items = "type: collection, items: [1, 2], retry: {attempts: 2}, task: {tool: t}"
    run = rig.launch(f"tools: [{{id: t, execute: CODE}}]\ntasks: [{{id: c, {items}}}]")
    rig.echo_all(failing={"c/0"})
    arrive_late(rig, Ref(run, "c"), "fill")
    assert rig.reason(run).kind == "retry"
    rig.skip(5)
    assert rig.echo_all() == ["c/0"] and rig.status(run) == "succeeded"


def test_a_late_word_from_a_budget_does_not_admit_a_turn_twice(rig):
    run = rig.launch("budget: {tokens: 100000}\ntasks: [{id: ask, prompt: Hi, model: 'openai:gpt-4o'}]")
    turn = rig.only()
    arrive_late(rig, turn.ref, "reconsider")
    assert rig.claim_all() == []
    turn.reply("Hello.")
    assert rig.result(run) == {"response": "Hello."}
