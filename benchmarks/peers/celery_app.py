"""The tasks of the Celery peers."""

import json
import os
from functools import cache

import docker
from celery import Celery


def make_app(url: str) -> Celery:
    app = Celery("peer", broker=url, backend=url)
    # Late acknowledgement is what lets a task survive its worker.
    app.conf.update(task_acks_late=True, broker_transport_options={"priority_steps": [0]})
    app.task(name="step", shared=False)(step)
    app.task(name="gather", shared=False)(gather)
    app.task(name="contained", shared=False)(contained)
    return app


def step(x: int) -> int:
    return x + 1


def gather(values: list[int]) -> list[int]:
    return values


@cache
def engine() -> docker.DockerClient:
    return docker.from_env(max_pool_size=32)


def contained(x: int, language: str, options: dict[str, object]) -> int:
    python = ["python3", "-I", "-S", "-c", f"import json; print(json.dumps({x} + 1))"]
    deno = ["deno", "eval", "--ext=ts", f"const x: number = {x}; console.log(JSON.stringify(x + 1))"]
    command = python if language == "python" else deno
    return int(json.loads(engine().containers.run(command=command, remove=True, **options)))


if "PEER_REDIS" in os.environ:
    app = make_app(os.environ["PEER_REDIS"])
