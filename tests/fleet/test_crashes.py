"""Runs that outlive their processes."""

import signal

from tests.support.fleet import Fleet
from tests.support.sandboxes import until

STEPS = """
    tools:
      - id: slow
        concurrency: {limit: 1}
        execute: |
          import time, uuid
          def run(input):
              time.sleep(input["seconds"])
              return uuid.uuid4().hex
    tasks:
      - {id: first, tool: slow, with: {seconds: 0}}
      - {id: second, tool: slow, with: {seconds: 3}}
    outputs: "{{ tasks.first.output }}"
"""


def test_killing_the_worker_that_holds_a_slot_mid_call_loses_nothing(tmp_path):
    with Fleet(tmp_path / "fleet", "docker", lease_seconds=4) as fleet:
        workers = fleet.up(2)
        fleet.deploy(STEPS)
        run = fleet.command("start", "flow", cwd=tmp_path).stdout.strip()
        until(lambda: f"{run}/second" in fleet.redis.client.hvals("tf:containers"))
        first, waiter = fleet.operations.step(run, "first").output, fleet.start()
        claim = fleet.redis.client.hget(f"tf:run:{run}", "claim:second")
        pid = next(member.pid for member in fleet.operations.members() if member.id in claim)
        next(worker for worker in workers if worker.pid == pid).send_signal(signal.SIGKILL)
        assert fleet.result(run) == first and fleet.result(waiter) != first
        assert fleet.operations.step(run, "first").step.attempts == 1


def test_a_run_that_waits_a_week_holds_nothing_and_survives_a_restart_of_everything(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.up()
        fleet.deploy("""
            tools: [{id: t, execute: "def run(input): return 1"}]
            tasks: [{tool: t}, {type: wait, duration: 7d}, {tool: t}]
        """)
        run = fleet.start()
        fleet.reason(run, "timer")
        assert not fleet.redis.client.exists("tf:leases", "tf:containers", "celery", "celery.sandbox")
        until(lambda: not any(member.busy for member in fleet.operations.members()))
        for process in fleet.processes:
            process.kill()
        fleet.redis.kill()
        fleet.redis.start()
        assert fleet.operations.run(run).status == "waiting"
        fleet.skip_time(7 * 86400)
        fleet.up()
        assert fleet.result(run) == 1
