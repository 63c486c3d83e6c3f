"""DBOS on PostgreSQL with fsync. Its steps run inside the workflow's process, so only a run crosses a queue."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dbos import DBOS

from tests.support.postgres import PASSWORD, postgres

_POLL_SECONDS = 0.01
"""Its default of one second would dominate every row."""


@DBOS.step()
def step(x: int) -> int:
    return x + 1


@DBOS.workflow()
def steps(x: int, length: int) -> int:
    for _ in range(length):
        x = step(x)
    return x


@DBOS.workflow()
def fan_out(width: int) -> list[int]:
    handles = [Dbos.queue.enqueue(step, n) for n in range(width)]
    return [handle.get_result(polling_interval_sec=_POLL_SECONDS) for handle in handles]


class Dbos:
    queue: Any = None

    def chains(self, runs: int, length: int) -> list[int]:
        handles = [self.queue.enqueue(steps, n, length) for n in range(runs)]
        return [handle.get_result(polling_interval_sec=_POLL_SECONDS) - length for handle in handles]

    def fan_out(self, width: int) -> list[int]:
        return [value - 1 for value in fan_out(width)]


@contextmanager
def system(folder: Path) -> Iterator[Dbos]:
    with postgres(fsync=True) as port:
        url = f"postgresql://notes:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        DBOS(config={"name": "peer", "system_database_url": url, "log_level": "ERROR"})
        DBOS.launch()
        Dbos.queue = DBOS.register_queue("steps", polling_interval_sec=_POLL_SECONDS)
        try:
            yield Dbos()
        finally:
            DBOS.destroy()
