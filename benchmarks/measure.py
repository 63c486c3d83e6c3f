"""What every suite uses."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from tests.support.fleet import Fleet
from toolfleet import Client

ADD_ONE = """
    tools:
      - id: step
        execute: "def run(input): return {'x': input['x'] + 1}"
        schema:
          input: {type: object, properties: {x: {type: integer}}, required: [x]}
          output: {type: object, properties: {x: {type: integer}}, required: [x]}
        mock: {kind: echo}
"""
FAN_OUT = """
    tasks:
      - {type: collection, items: "{{ input.all }}", task: {tool: step, with: {x: "{{ item }}"}}}
"""


def chain(length: int, tools: str = ADD_ONE) -> str:
    """Each step is given the output of the one before."""
    sources = ["input", *(f"tasks.s{number}.output" for number in range(length - 1))]
    tasks = (
        f'      - {{id: s{n}, tool: step, with: {{x: "{{{{ {source}.x }}}}"}}}}\n' for n, source in enumerate(sources)
    )
    return f"{tools}    tasks:\n{''.join(tasks)}"


def timed(work: Callable[[], Any], expected: Any) -> float:
    """Seconds. A wrong result ends the benchmark."""
    began = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - began
    if result != expected:
        raise SystemExit(f"Wrong result: {str(result)[:300]}")
    return seconds


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="toolfleet-bench-") as folder:
        yield Path(folder)


@contextmanager
def running_fleet(sandbox: str = "docker", workers: int = 2, *options: str, **env: object) -> Iterator[Any]:
    """A fleet with default settings and a `client`, on a Redis that syncs every write."""
    with scratch() as folder, Fleet(folder, sandbox, **{"TOOLFLEET_POOL_SIZE": "", **env}) as fleet:
        fleet.workers = fleet.up(workers, *options)
        with Client(fleet.redis.url) as fleet.client:
            yield fleet


@contextmanager
def celery_workers(module: str, url: str, count: int, *options: str, **env: str) -> Iterator[None]:
    command = [sys.executable, "-m", "celery", "-q", "-A", module, "worker", "--without-gossip", "--without-mingle"]
    environment = {**os.environ, "PEER_REDIS": url, **env}
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    workers = [subprocess.Popen([*command, f"-n{n}", *options], env=environment, **quiet) for n in range(count)]
    try:
        yield
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.wait()


def await_idle_machine() -> None:
    """So that one system's cleaning up is not charged to the next."""
    for _ in range(20):
        if psutil.cpu_percent(0.25) < 15:
            return
