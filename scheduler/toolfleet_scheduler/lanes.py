"""Local mode: a command's worker and scheduler serve only the runs that it waits for, through their own queue."""

from collections.abc import Collection
from functools import partial

from toolfleet_scheduler import cells
from toolfleet_scheduler.explanations import holders_of
from toolfleet_scheduler.planner import commands, gates
from toolfleet_scheduler.planner.answers import open_nodes
from toolfleet_scheduler.store import keys, members
from toolfleet_scheduler.store.store import Store


class Lane:
    def __init__(self, store: Store, queue: str) -> None:
        self._store = store
        self.queue = queue

    def take_on(self, run: str) -> None:
        """Serve this run, unless a command that is still alive does."""
        draft = self._store.view()
        lane = draft.peek(cells.lane(draft.spec(run).top))
        if lane != self.queue and (lane is None or lane not in members.served_queues(self._store.connection)):
            self._store.transact(partial(commands.move_to_lane, run=run, lane=self.queue))

    def served(self, runs: Collection[str]) -> set[str]:
        draft = self._store.view()
        draft.peek_all(map(cells.spec, runs))
        tops = {run: spec.top for run in runs if (spec := draft.find_spec(run))}
        lanes = draft.peek_all(map(cells.lane, tops.values()))
        return {run for run, lane in zip(tops, lanes, strict=True) if lane == self.queue}

    def take_on_holders(self) -> None:
        """Whatever holds a key or slot that a served run waits for must move too."""
        draft = self._store.view()
        for run in self.served(unfinished_runs(self._store)):
            for gate in filter(None, map(gates.awaited, open_nodes(draft, run))):
                for holder in holders_of(self._store, gate):
                    if draft.find_spec(holder.run) is not None:
                        self.take_on(holder.run)


def unfinished_runs(store: Store) -> list[str]:
    indexes = [keys.runs(status=status) for status in ("running", "waiting", "paused")]
    return [run for runs in store.connection.call_all([("ZRANGE", index, 0, -1) for index in indexes]) for run in runs]


def free_dead_lanes(store: Store) -> None:
    """Give back to the ordinary queues the runs of commands that have ended."""
    draft, runs, served = store.view(), unfinished_runs(store), members.served_queues(store.connection)
    for run, lane in zip(runs, draft.peek_all(map(cells.lane, runs)), strict=True):
        if lane is not None and lane not in served:
            store.transact(partial(commands.move_to_lane, run=run, lane=None))


def close_idle_queues(store: Store) -> None:
    """Only Toolfleet writes to local mode's queues, so messages for which no step waits can go."""
    for queue in store.connection.call("SMEMBERS", keys.QUEUES):
        store.connection.run("close_queue", queue)
