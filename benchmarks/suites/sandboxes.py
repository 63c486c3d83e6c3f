"""Real calls, each in its own container, against a Celery task that calls `containers.run`."""

import tarfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

from benchmarks.measure import ADD_ONE, await_idle_machine, chain, running_fleet, scratch, timed
from benchmarks.peers import celery_app
from benchmarks.peers.celery_canvas import Canvas, celery
from benchmarks.report import OURS, Report, Row
from benchmarks.suites.engines import Ours
from tests.support.sandboxes import CACHE_DIR, opened_sandbox, output_of, python, request_for
from toolfleet.building import build
from toolfleet_tools.preparation import environment_of
from toolfleet_tools.sandbox import files, launch
from toolfleet_tools.sandbox.docker.images import EMPTY_IMAGE

ONE = {
    "python": Row("One Python call on an idle worker", "ms", "25x"),
    "typescript": Row("One TypeScript call on an idle worker", "ms", "25x"),
}
IN_A_ROW = Row("40 calls in a row", "ms a call", "2.5x")
AT_ONCE = Row("200 calls at once, Docker", "calls/s", "2x, or 0.9x the bare loop")
ON_BUBBLEWRAP = Row("200 calls at once, Toolfleet on bubblewrap", "calls/s", "8x")
PANDAS = Row("A call to a pandas tool", "ms", "10x")

TYPESCRIPT = ADD_ONE.replace(
    "def run(input): return {'x': input['x'] + 1}", "export function run(i: {x: number}) { return {x: i.x + 1}; }"
)
NETWORKS = {'containers.run, network_mode="none"': {"network_mode": "none"}}
NETWORKS["containers.run, network_disabled"] = {"network_disabled": True}


@contextmanager
def peer_image() -> Iterator[dict[str, Any]]:
    """The same Python and Deno that Toolfleet's containers have, as an ordinary image."""
    engine = celery_app.engine()
    with scratch() as folder:
        with tarfile.open(folder / "image.tar", "w") as archive:
            archive.add(files.runtime_folder(CACHE_DIR), ".")
            for name, target in files.ROOT_LINKS.items():
                (folder / name).symlink_to(target)
                archive.add(folder / name, name)
        engine.api.import_image_from_file(str(folder / "image.tar"), repository="toolfleet-bench", tag="peer")
    try:
        yield {"image": "toolfleet-bench:peer", "environment": {**launch.RUNTIME_VARIABLES, "DENO_DIR": "/tmp/deno"}}
    finally:
        engine.images.remove("toolfleet-bench:peer", force=True)


def _leanest() -> dict[str, Any]:
    """The quickest way known to start a container here: an empty image, with the runtime mounted on it."""
    _, mounts = launch.own_runtime(CACHE_DIR)
    return {"image": EMPTY_IMAGE, "volumes": [f"{m.source}:{m.target}:ro" for m in mounts], "network_disabled": True}


def one_call(system: Any) -> float:
    """The median of several, each on a machine that has gone quiet."""
    times = []
    for _ in range(9):
        await_idle_machine()
        times.append(timed(partial(system.chains, 1, 1), [0]))
    return 1000 * median(times[2:])


def _measure(report: Report, name: str, systems: dict[str, Any]) -> float:
    for language, system in systems.items():
        report.add(ONE[language], one_call(system), name)
    report.add(IN_A_ROW, 25 * timed(partial(systems["python"].chains, 1, 40), [0]), name)
    await_idle_machine()
    report.add(AT_ONCE, rate := 200 / timed(partial(systems["python"].fan_out, 200), list(range(200))), name)
    return rate


def run(report: Report, rounds: int) -> None:
    with peer_image() as image:
        for _ in range(rounds):
            with running_fleet() as fleet:
                typescript = Ours(fleet, (1,), mock=False, tools=TYPESCRIPT, name="ts")
                _measure(report, OURS, {"python": Ours(fleet, (1, 40), mock=False), "typescript": typescript})
            with running_fleet("bubblewrap") as fleet:
                system = Ours(fleet, (), mock=False)
                report.add(ON_BUBBLEWRAP, 200 / timed(partial(system.fan_out, 200), list(range(200))))
            for name, network in NETWORKS.items():
                with scratch() as folder, celery(folder, 1, "--pool=threads", "--concurrency=8") as app:
                    systems = {language: Canvas(app, "contained", language, image | network) for language in ONE}
                    report.add(ON_BUBBLEWRAP, _measure(report, name, systems), name)
            with ThreadPoolExecutor(8) as threads:
                call = partial(celery_app.contained, language="python", options=image | _leanest())
                seconds = timed(lambda call=call: list(threads.map(call, range(200))), list(range(1, 201)))
            report.add(AT_ONCE, 200 / seconds, "Bare create, call, remove loop")


def libraries(report: Report, rounds: int) -> None:
    source = "import pandas\ndef run(input): return {'x': pandas.Series([input['x'], 1]).sum()}"
    tools = f"\n    tools: [{{id: step, requirements: [pandas], execute: {source!r}}}]\n"
    with running_fleet("docker", 1) as fleet, opened_sandbox("docker", pool_size=0) as sandbox:
        path = fleet.deploy(chain(1, tools))
        code = build(path, fleet.settings).workflows["flow"].tools["step"].code
        environment = environment_of(code, sandbox, CACHE_DIR, print)

        def cold() -> Any:
            container = sandbox.take(environment)
            container.send(request_for(python(source), {"x": 1}))
            result = container.result()
            container.discard()
            return output_of(result)

        for _ in range(2):
            fleet.client.start("flow", {"x": 1}).result()
        for _ in range(2 * rounds):
            time.sleep(1)
            await_idle_machine()
            report.add(PANDAS, 1000 * timed(lambda: fleet.client.start("flow", {"x": 1}).result(), {"x": 2}))
            time.sleep(1)
            await_idle_machine()
            report.add(PANDAS, 1000 * timed(cold, {"x": 2}), "Starting that container and importing pandas")
