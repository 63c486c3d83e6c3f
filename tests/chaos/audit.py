"""The checks. Each gives what it found wrong."""

from collections import Counter

_KEPT_FOR_GOOD = {"format", "installation", "clock", "queues", "workflows", "totals", "members", "heartbeats", "fleet"}
_KEPT_FOR_GOOD |= {"bundles", "bundle-uses"}
_KEPT_UNTIL_EXPIRY = ("tf:run:", "tf:runs:", "tf:steps:", "tf:events:", "tf:timers", "tf:keys", "tf:key-outputs")
_RETENTION_SECONDS = 31 * 86400


def wrong_outputs(world):
    operations, workload = world.fleet.operations, world.workload
    for run in workload.runs:
        view = operations.run(run.id)
        if view.status != "succeeded":
            yield f"{run.id} is {view.status}: {view.error or [each.message for each in operations.why(run.id)]}"
        elif (output := operations.output(run.id)) not in workload.outputs_allowed(run):
            yield f"{run.id} gave {output}"


def repeated_effects(world):
    return [
        f"{order} was charged {count} times" for order, count in Counter(world.recorder.effects).items() if count > 1
    ]


def repeated_calls(world):
    """A tool starts again only after it was settled as not having happened."""
    workload = world.workload
    starts = Counter(world.recorder.starts)
    starts.subtract(workload.order_of(step.split("/")[0]) for step, happened in workload.held if not happened)
    return [f"the tool of {order} was started again" for order, count in starts.items() if count > 1]


def repeated_results(world):
    for run in world.workload.runs:
        events = world.fleet.operations.events(run.id)
        endings = Counter(event.path for event in events if event.type == "step" and event.status == "succeeded")
        yield from (f"{run.id}/{path} succeeded {count} times" for path, count in endings.items() if count > 1)


def needless_holds(world):
    lost = world.faults.lost_with_a_host
    return [f"{step} was held although its host lived" for step, _ in world.workload.held if step not in lost]


def crashes(world):
    yield from (f"a process ended by itself: {log.read_text()[-2000:]}" for log in world.cluster.crashes)
    logs = (process.log for process in world.fleet.processes)
    yield from (f"{log} has a traceback" for log in logs if "Traceback" in log.read_text())


def leftover_containers(world):
    """The reaper clears what dead workers left, and living ones clear their own as they stop."""
    cluster = world.cluster
    world.wait(lambda: all(seat.is_up for seat in cluster.seats))
    alive = {seat.worker_id for seat in cluster.workers}
    world.waits_out(lambda: all(set(engine.containers().values()) <= alive for engine in cluster.engines))
    # One that has just thawed may not have read its last message yet, and would put that back as it stops.
    clients = world.fleet.redis.client.client_list
    world.wait(lambda: sum(each["cmd"] == "brpop" and "b" in each["flags"] for each in clients()) >= len(alive))
    yield from (f"a worker exited with {code} on SIGTERM" for code in cluster.retire_workers() if code)
    yield from (f"{name} is left" for engine in cluster.engines for name in engine.containers())


def leftover_slots(world):
    """Nor any lease, placement, idempotency key held or step waiting."""
    world.waits_out(lambda: not _other_keys(world, _KEPT_UNTIL_EXPIRY))
    return _other_keys(world, _KEPT_UNTIL_EXPIRY)


def keys_after_retention(world):
    def expire():
        world.fleet.skip_time(_RETENTION_SECONDS)
        return not _other_keys(world)

    world.waits_out(expire)
    return _other_keys(world)


def _other_keys(world, prefixes=()):
    """Celery keeps one key for each queue's name."""
    known = ("_kombu.binding", *prefixes)
    keys = world.fleet.redis.client.keys()
    return [key for key in keys if key.removeprefix("tf:") not in _KEPT_FOR_GOOD and not key.startswith(known)]


def adopted_calls(world):
    operations = world.fleet.operations
    paying = (run.id for run in world.workload.runs if run.order)
    calls = ((run, step.path) for run in paying for step in operations.steps(run) if step.target == "charge")
    return sum(any(attempt.adopted for attempt in operations.step(*call).attempts) for call in calls)


CHECKS = (
    *(wrong_outputs, repeated_effects, repeated_calls, repeated_results, needless_holds, crashes),
    *(leftover_containers, leftover_slots, keys_after_retention),
)
"""In order: the last three take the fleet apart."""
