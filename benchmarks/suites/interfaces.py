"""Each interface that users call."""

import asyncio
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from textwrap import dedent
from typing import Any

from benchmarks.measure import await_idle_machine, chain, running_fleet, scratch, timed
from benchmarks.report import Report, Row
from tests.support.api import Api
from tests.support.fleet import clean_environment
from toolfleet import AsyncClient, Client

COMMAND = Path(sys.executable).with_name("toolfleet")
WAITING = "tasks: [{type: fail, if: 'input.x % 10 == 0', message: no}, {type: wait, duration: 7d}]"


def _command(folder: Path, env: dict[str, Any], *arguments: object) -> float:
    await_idle_machine()
    run = partial(subprocess.run, [COMMAND, *map(str, arguments)], cwd=folder, env=clean_environment(**env))
    return timed(lambda: run(capture_output=True).returncode, 0)


def commands(report: Report, rounds: int) -> None:
    tests = [{"id": f"t{n}", "input": {"x": n}, "expect": {"output": {"x": n}}} for n in range(100)]
    with running_fleet("docker", 1) as fleet, scratch() as folder:
        (folder / "one.yaml").write_text(dedent(chain(1)))
        (folder / "five.yaml").write_text(f"{dedent(chain(5))}tests: {json.dumps(tests)}")
        fleet.deploy(chain(3))
        run = fleet.start({"x": 1})
        fleet.result(run)
        lines = {
            Row("`toolfleet --help`", "s", "0.3"): ({}, "--help"),
            Row("`toolfleet validate`", "s", "0.5"): ({}, "validate", "one.yaml"),
            Row("`toolfleet start`", "s", "0.5"): (fleet.env, "start", "flow", "--mock", "--input", '{"x": 1}'),
            Row("`toolfleet show`", "s", "0.5"): (fleet.env, "show", run),
            Row("`toolfleet run`, one tool, local mode", "s", "2"): ({}, "run", "one.yaml", "--input", '{"x": 1}'),
            Row("`toolfleet test`, 100 tests of 5 steps", "s", "5"): ({}, "test", "five.yaml"),
        }
        for _ in range(rounds + 2):
            for row, line in lines.items():
                report.add(row, _command(folder, *line))


def producers(report: Report, rounds: int) -> None:
    with running_fleet("docker", 0) as fleet:
        api, inputs = Api(fleet), [{"x": n} for n in range(10_000)]
        fleet.deploy(chain(3))
        with Client(api.url, token=api.token) as remote:
            for _ in range(rounds):
                for name, client in (("Redis", fleet.client), ("HTTP", remote)):
                    seconds = timed(lambda client=client: len(client.start_many("flow", inputs)), len(inputs))
                    report.add(Row(f"`start_many` of 10,000 over {name}", "runs/s", "3,000"), len(inputs) / seconds)
                seconds = timed(lambda: asyncio.run(_post_runs(api, 16, 200)), 3200)
                report.add(Row("`POST /workflows/ID/runs`, 16 connections", "runs/s", "500"), 3200 / seconds)
    with running_fleet("docker", 2) as fleet:
        api = Api(fleet)
        _waiting_runs(report, fleet, api)
        fleet.deploy(chain(3))
        for _ in range(rounds):
            for name, arguments in (
                ("Redis", {"url": fleet.redis.url}),
                ("HTTP", {"url": api.url, "token": api.token}),
            ):
                seconds = timed(
                    lambda a=arguments: asyncio.run(_gather_results(a, 300)), [{"x": n} for n in range(300)]
                )
                report.add(Row(f"300 runs of 3 steps, `AsyncClient` over {name}", "steps/s"), 900 / seconds)


def _waiting_runs(report: Report, fleet: Any, api: Api) -> None:
    fleet.deploy(WAITING, "waiting")
    before = fleet.redis.client.info("memory")["used_memory"]
    fleet.client.start_many("waiting", [{"x": n} for n in range(100_000)])
    used = fleet.redis.client.info("memory")["used_memory"] - before
    report.add(Row("Redis memory of 100,000 waiting runs", "KB a run"), used / 100_000 / 1000)
    await_idle_machine()
    with api.client() as http:
        for name, query, target in (
            ("filtered", {"workflow": "waiting", "status": "failed"}, "50"),
            ("searched for an id that none has", {"search": "no-such-id"}, ""),
        ):
            page = partial(http.get, "/runs", params=query)
            times = [timed(lambda page=page: len(page().json()["runs"]), 50 if target else 0) for _ in range(9)]
            report.add(Row(f"First page of 100,000 runs over HTTP, {name}", "ms", target), 1000 * median(times))


async def _post_runs(api: Api, connections: int, each: int) -> int:
    """Raw requests, since an HTTP client would take as much of the two cores as the server does."""
    body, (host, port) = '{"input": {"x": 1}}', api.url.removeprefix("http://").split(":")
    head = f"POST /api/v1/workflows/flow/runs HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {api.token}\r\n"
    request = f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    async def post_all() -> int:
        reader, writer = await asyncio.open_connection(host, port)
        accepted = 0
        for _ in range(each):
            writer.write(request)
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(answer.split(b"content-length: ")[1].split()[0]))
            accepted += answer.startswith(b"http/1.1 20")
        writer.close()
        return accepted

    return sum(await asyncio.gather(*(post_all() for _ in range(connections))))


async def _gather_results(arguments: dict[str, str], count: int) -> list[Any]:
    async with AsyncClient(**arguments) as client:
        runs = await client.start_many("flow", [{"x": n} for n in range(count)], mock=True)
        return await asyncio.gather(*(run.result() for run in runs))
