"""Every Redis key and channel, apart from Celery's queues, which are lists under their own names.

`lua/prelude.lua` spells the few that scripts work out for themselves.
"""

from toolfleet_scheduler.records import Ref

FORMAT = "tf:format"
"""String: the storage format's version."""
INSTALLATION = "tf:installation"
"""String: a random id, with which this installation labels its containers."""
CLOCK = "tf:clock"
"""String: seconds added to Redis's time. Only the test kit sets it."""
BUNDLES = "tf:bundles"
"""Hash: bundles by content hash. `tf:bundle-uses` counts the runs and deployments of each."""
TIMERS = "tf:timers"
"""Sorted set: events by when they are due."""
CONTINUATIONS = "tf:continuations"
"""Sorted set: events that their committer plans at once, by when a scheduler takes them over."""
LEASES = "tf:leases"
"""Sorted set: claimed steps by when their lease ends."""
QUEUES = "tf:queues"
"""Set: the Celery queues in use."""
WORKFLOWS = "tf:workflows"
"""Set: each `PROJECT/ID` that has had a run."""
ASKS = "tf:asks"
"""Sorted set: the steps that wait for a person, by since when."""
MEMBERS = "tf:members"
"""Hash: what each worker and scheduler says of itself."""
HEARTBEATS = "tf:heartbeats"
"""Sorted set: workers and schedulers by when they count as dead."""
TOTALS = "tf:totals"
"""Hash: counters for metrics, which only grow."""
TOKENS = "tf:tokens"
"""Hash: API tokens by their hash."""
ANY = "*"


def table(name: str) -> str:
    """Hash: one table of `cells`."""
    return f"tf:{name}"


def runs(workflow: str = ANY, status: str = ANY) -> str:
    """Sorted set: runs by when they were made. `workflow` is `PROJECT/ID`."""
    return f"tf:runs:{workflow}:{status}"


def steps(run: str) -> str:
    """List: a run's paths, in the order that they were made."""
    return f"tf:steps:{run}"


def open_steps(run: str) -> str:
    """Sorted set, by name: the paths that have not ended."""
    return f"tf:open:{run}"


def events(run: str) -> str:
    """List, and the channel that says it has grown."""
    return f"tf:events:{run}"


def status_channel(run: str) -> str:
    return f"tf:status:{run}"


def listener_channel(token: str) -> str:
    """On which a process wakes its own subscription."""
    return f"tf:listener:{token}"


def inbox(ref: Ref) -> str:
    """List: the segments of children whose end this step has not yet heard of."""
    return f"tf:inbox:{ref}"


def ready(queue: str) -> str:
    """Sorted set: unclaimed steps by when their message was sent."""
    return f"tf:ready:{queue}"


def gate_holders(name: str) -> str:
    """Set. `tf:gate-waiters:NAME` is a sorted set by arrival, and the hash `tf:gate-limits` has the limit."""
    return f"tf:gate-holders:{name}"


def kills(worker: str) -> str:
    """List: the nonces of claims that this worker must stop."""
    return f"tf:kills:{worker}"
