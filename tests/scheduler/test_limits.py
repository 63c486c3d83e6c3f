"""Concurrency, rate limits and schedules."""

from datetime import datetime

import pytest

from tests.scheduler.rig import Rig


def calling(keys, task=""):
    return f"tools: [{{id: t, execute: CODE, {keys}}}]\ntasks: [{{tool: t, with: '{{{{ input }}}}', {task}}}]"


def test_a_tools_slots_are_counted_by_key_and_given_in_order(rig):
    rig.deploy(calling("concurrency: {limit: 2, key: '{{ input.who }}'}"))
    runs = [rig.start({"who": who}) for who in "aaaab"]
    attempts = rig.claim_all()
    assert [attempt.ref.run for attempt in attempts] == [runs[0], runs[1], runs[4]]
    assert rig.reason(runs[2]).kind == "slot" and runs[0] in rig.reason(runs[2]).message
    attempts[0].fail("retryable")  # A step that waits to retry holds no slot.
    assert rig.only().ref.run == runs[2]


def test_a_workflows_slot_is_held_until_its_run_ends(rig):
    rig.deploy("concurrency: {limit: 1}\ntasks: [{type: wait, wait_for: go}]")
    first, second = rig.start(), rig.start()
    assert rig.reason(second).command == f"toolfleet why {first}"
    rig.operations.cancel(first, "ops")
    assert rig.reason(second).kind == "signal"


def test_a_rate_limit_counts_from_when_calls_begin(rig):
    rig.deploy(calling("rate_limit: {calls: 2, per: 1m}"))
    runs = [rig.start() for _ in range(5)]
    rig.skip(600)  # No worker takes them for a while, which earns no credit.
    assert len(rig.echo_all()) == 2 and rig.reason(runs[2]).kind == "rate"
    for seconds, calls in ((50, 0), (11, 2), (61, 1)):
        rig.skip(seconds)
        assert len(rig.echo_all()) == calls


def test_why_names_a_queue_that_no_worker_serves(rig):
    run = rig.launch(calling("queue: cpu", "queue: gpu"))
    assert rig.redis.llen("gpu.sandbox") == 1
    assert (rig.reason(run).kind, rig.reason(run).command) == ("no_worker", "toolfleet worker --queues gpu")


def test_why_names_a_missing_scheduler(rig):
    reasons = rig.operations.why(rig.launch("tasks: [{type: wait, duration: 1h}]"))
    assert [(each.kind, each.command) for each in reasons] == [("timer", ""), ("no_scheduler", "toolfleet scheduler")]


def scheduled(cron, overlap="allow", task="{type: aggregate, outputs: '{{ run.scheduled_at }}'}"):
    return f"schedule: {{cron: '{cron}', timezone: America/New_York, overlap: {overlap}}}\ntasks: [{task}]"


@pytest.mark.parametrize(
    ("cron", "evening", "due"),
    [
        ("30 1 * * *", "2031-11-01T23:00-04:00", "2031-11-02T01:30:00-04:00"),
        ("30 2 * * *", "2031-03-08T23:00-05:00", "2031-03-09T03:00:00-04:00"),
    ],
)
def test_two_schedulers_fire_once_on_the_nights_that_the_clocks_change(rig, redis_server, cron, evening, due):
    other = Rig(redis_server, rig.folder)
    rig.set_time(datetime.fromisoformat(evening))
    rig.deploy(scheduled(cron))
    for _ in range(8 * 6):
        rig.redis.incrbyfloat("tf:clock", 600)
        # Both see the timer as due before either has fired it.
        seen = [each.store.connection.run("due", {"most": 10})[0] for each in (rig, other)]
        for each, timers in zip((rig, other), seen, strict=True):
            each.store.fire(timers, "timers")
    assert [rig.result(run.id) for run in rig.operations.runs().runs] == [due]


def test_a_schedule_fires_once_after_downtime_and_stops_when_it_is_removed(rig):
    rig.set_time(datetime.fromisoformat("2031-06-01T00:10-04:00"))
    rig.deploy(scheduled("0 * * * *"))
    rig.skip(5 * 3600)
    rig.deploy("tasks: [{type: aggregate, outputs: 1}]")
    rig.skip(5 * 3600)
    assert [rig.result(run.id) for run in rig.operations.runs().runs] == ["2031-06-01T05:00:00-04:00"]


@pytest.mark.parametrize(
    ("overlap", "kinds"), [("allow", ["signal"] * 2), ("queue", ["slot", "signal"]), ("skip", ["signal"])]
)
def test_overlap(rig, overlap, kinds):
    rig.deploy(scheduled("0 * * * *", overlap, "{type: wait, wait_for: go}"))
    rig.skip(3600)
    rig.skip(3600)
    assert [rig.reason(run.id).kind for run in rig.operations.runs().runs] == kinds
