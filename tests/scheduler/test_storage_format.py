"""Each released format has a fixture of live and finished runs, which every later version must open and finish.

`python -m tests.scheduler.test_storage_format` writes the fixture of the current format. Never rewrite a released one.
"""

import json
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.scheduler.rig import Rig
from tests.support.fleet import RedisServer
from toolfleet_scheduler.store.store import FORMAT_VERSION

FIXTURES = Path(__file__).with_name("formats")
WRITTEN_AT = datetime(2040, 1, 1, tzinfo=UTC)
FILES = {
    "workflows/order.yaml": """
        tasks:
          - {id: pay, tool: charge, with: "{{ input }}", compensate: {tool: echo}}
          - {id: each, type: collection, items: [1, 2], task: {tool: echo, with: {n: "{{ item }}"}}}
          - {id: sub, workflow: ask}
        outputs: "{{ [tasks.pay.output, tasks.each.output, tasks.sub.output] }}"
    """,
    "workflows/ask.yaml": """
        budget: {tokens: 100000}
        tasks:
          - {id: talk, agent: helper, prompt: Go.}
          - {type: parallel, tasks: [{type: wait, duration: 2d}, {type: wait, wait_for: go}]}
          - {type: approval, prompt: Fine?}
    """,
    "workflows/nightly.yaml": "schedule: {cron: '0 0 2 1 *'}\ntasks: [{type: aggregate, outputs: 1}]",
}
PROJECT = """
    name: shop
    tools:
      - {id: echo, execute: CODE}
      - {id: charge, execute: CODE, idempotency_key: "{{ input.order }}"}
    agents: [{id: helper, model: "openai:gpt-4o", tools: [echo], memory: {key: "{{ run.id }}"}}]
"""
STORED = {"done": "succeeded", "failed": "failed", "doubted": "waiting", "duplicate": "waiting", "asking": "waiting"}
STORED |= {"claimed": "running", "paused": "paused", "queued": "running"}


def work(rig):
    while attempts := rig.claim_all():
        for attempt in attempts:
            if attempt.path.endswith("turn-1"):
                attempt.reply("", ("echo", {}))
            else:
                attempt.reply("Done.") if "turn" in attempt.path else attempt.succeed(attempt.input)


def finish(rig, run):
    for _ in range(20):
        work(rig)
        if rig.operations.run(run).ended_at:
            return
        reason = rig.reason(run)
        {
            "signal": lambda reason: rig.operations.signal(reason.run, "go", "ops"),
            "approval": lambda reason: rig.operations.approve(run, "ops", output="yes"),
            "doubt": lambda reason: rig.operations.resolve(run, "retry", "ops"),
            "paused": lambda reason: rig.operations.resume(run, "ops"),
        }.get(reason.kind, lambda reason: rig.skip(86400))(reason)


def write_fixture(rig):
    def start(run, order=None):
        return rig.start({"order": order or run}, "order", id=run)

    rig.set_time(WRITTEN_AT.replace(year=2039, month=12, day=28))
    rig.deploy(PROJECT, "toolfleet", **FILES)
    finish(rig, start("done"))
    rig.set_time(WRITTEN_AT)
    start("failed")
    rig.echo_all(failing={"each/1"})
    start("asking")
    work(rig)
    start("doubted")
    rig.only().fail("lost")
    start("duplicate", "doubted")
    start("claimed")
    rig.only().place()
    rig.operations.pause(start("paused"), "ops")
    start("queued")
    readers = {"string": "GET", "hash": "HGETALL", "set": "SMEMBERS"}
    stored = {}
    for key in sorted(set(rig.redis.keys()) - {"tf:clock", "tf:members", "tf:heartbeats"}):
        kind = rig.redis.type(key)
        if kind in ("list", "zset"):
            value = (
                rig.redis.lrange(key, 0, -1) if kind == "list" else dict(rig.redis.zrange(key, 0, -1, withscores=True))
            )
        else:
            value = rig.redis.execute_command(readers[kind], key)
        stored[key] = {kind: sorted(value) if kind == "set" else value}
    text = json.dumps(stored, indent=1, ensure_ascii=False)
    (FIXTURES / f"{FORMAT_VERSION}.json").write_text(f"{text}\n")


def restore(redis, fixture):
    writers = {
        "string": redis.set,
        "hash": lambda key, value: redis.hset(key, mapping=value),
        "set": lambda key, value: redis.sadd(key, *value),
        "list": lambda key, value: redis.rpush(key, *value),
        "zset": redis.zadd,
    }
    for key, entry in json.loads(fixture.read_text()).items():
        ((kind, value),) = entry.items()
        writers[kind](key, value)
    redis.set("tf:clock", WRITTEN_AT.timestamp() + 5 - redis.time()[0])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_what_a_format_stored_opens_whole_and_its_live_runs_finish(rig, redis_server, version):
    restore(rig.redis, FIXTURES / f"{version}.json")
    rig = Rig(redis_server, rig.folder)
    assert {run: rig.status(run) for run in STORED} == STORED
    child = rig.operations.step("done", "sub").step.child_run
    assert [type(entry).__name__ for entry in rig.operations.step(child, "talk").transcript] == [
        "Prompt",
        "Reply",
        "Results",
        "Reply",
    ]
    assert rig.operations.step(rig.start({"order": "done"}, "order"), "pay").step.reused.run == "done"
    rig.operations.retry("failed", "ops")
    rig.skip(20)
    for run in STORED:
        finish(rig, run)
        order = "doubted" if run == "duplicate" else run
        assert rig.result(run) == [{"order": order}, [{"n": 1}, {"n": 2}], "yes"]
    assert len(rig.operations.runs("nightly").runs) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(RedisServer(Path(folder) / "redis")) as server:
        write_fixture(Rig(server, Path(folder)))
