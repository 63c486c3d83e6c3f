"""Temporal's dev server on an SQLite file, which is not its production set-up."""

import asyncio
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers.temporal_flows import FanOut, Steps, step
from tests.support.fleet import free_port
from tests.support.sandboxes import CACHE_DIR, until
from toolfleet_tools.programs import find_program


class Temporal:
    def __init__(self, runner: asyncio.Runner, client: Client) -> None:
        self._runner, self._client = runner, client

    def chains(self, runs: int, length: int) -> list[int]:
        return self._runner.run(self._all(Steps, [[n, length] for n in range(runs)]))

    def fan_out(self, width: int) -> list[int]:
        return self._runner.run(self._all(FanOut, [[width]]))[0]

    async def _all(self, flow: Any, calls: list[list[int]]) -> list[Any]:
        start = self._client.execute_workflow
        return await asyncio.gather(
            *(start(flow.run, args=args, id=uuid.uuid4().hex, task_queue="q") for args in calls)
        )


async def _connect(address: str) -> tuple[Client, Worker]:
    client = await Client.connect(address)
    runner = UnsandboxedWorkflowRunner()
    worker = Worker(client, task_queue="q", workflows=[Steps, FanOut], activities=[step], workflow_runner=runner)
    return client, await worker.__aenter__()


@contextmanager
def system(folder: Path) -> Iterator[Temporal]:
    program, port = find_program(["temporal"], "temporalio-cli", CACHE_DIR), free_port()
    command = [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}", "--log-level=never"]
    health = [program, "operator", "namespace", "describe", "-n", "default", f"--address=127.0.0.1:{port}"]
    with subprocess.Popen([*command, f"--db-filename={folder}/db"], stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: subprocess.run(health, capture_output=True).returncode == 0)
            with asyncio.Runner() as runner:
                client, worker = runner.run(_connect(f"127.0.0.1:{port}"))
                yield Temporal(runner, client)
                runner.run(worker.shutdown())
        finally:
            server.kill()
