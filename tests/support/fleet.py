"""A real fleet for tests: a Redis server, and workers and schedulers as processes of their own."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import redis

from tests.support.sandboxes import CACHE_DIR, remove_containers, require_sandbox, until
from toolfleet.building import build
from toolfleet.settings import Settings
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.store.store import Store
from toolfleet_tools.programs import find_program

TOOLFLEET = (sys.executable, "-P", "-m", "toolfleet")
MOCK = Mode(mock=True)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def clean_environment(**variables):
    """This process's environment, less the developer's own Toolfleet settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOOLFLEET_")}
    return inherited | {name: str(value) for name, value in variables.items()}


def toolfleet(*arguments, cwd, env=None, input=None, timeout=150):
    """Run the command to its end. With no TOOLFLEET_REDIS_URL in `env`, that is local mode."""
    return subprocess.run(
        [*TOOLFLEET, *map(str, arguments)],
        cwd=cwd,
        env=clean_environment(**(env or {})),
        input=input or "",
        capture_output=True,
        text=True,
        timeout=timeout,
    )


class RedisServer:
    def __init__(self, folder: Path, *options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.options = folder, free_port(), options
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(port=self.port, host="127.0.0.1", decode_responses=True, retry=None)
        self.start()

    def start(self):
        program = find_program(("redis-server", "valkey-server"), "redis-server", CACHE_DIR)
        durable = ("--save", "", "--appendonly", "yes", "--appendfsync", "always")
        place = ("--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder), "--logfile", "redis.log")
        self.process = subprocess.Popen([program, *place, *durable, *self.options])
        until(self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.client.close()
        self.kill()


class Fleet:
    """Nothing but Redis runs until a test asks for it. `env` goes to every process."""

    def __init__(self, folder: Path, sandbox="none", lease_seconds=15, **env):
        require_sandbox(sandbox)
        self.folder, self.sandbox = folder, sandbox
        self.redis = RedisServer(folder / "redis")
        self.env = {
            "TOOLFLEET_REDIS_URL": self.redis.url,
            "TOOLFLEET_SANDBOX": sandbox,
            "TOOLFLEET_LEASE_SECONDS": lease_seconds,
            "TOOLFLEET_POOL_SIZE": 2,
            "TOOLFLEET_STATE_DIR": folder / "state",
            **env,
        }
        self.settings = Settings(redis_url=self.redis.url, sandbox=sandbox, state_dir=folder / "state")
        self.store = Store(self.redis.url, Rules())
        self.operations = Operations(self.store)
        self.installation = self.store.installation
        self.processes = []

    def spawn(self, *arguments, **env):
        """Start a `toolfleet` command. What it prints is in the file `process.log`."""
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*TOOLFLEET, *map(str, arguments)],
                cwd=self.folder,
                env=clean_environment(**{**self.env, **env}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def worker(self, *arguments, **env):
        return self.await_ready(self.spawn("worker", *arguments, **env))

    def scheduler(self, **env):
        return self.await_ready(self.spawn("scheduler", **env))

    def up(self, workers=1, *arguments):
        """A scheduler and workers, started side by side. Gives the workers."""
        started = [self.spawn("scheduler"), *(self.spawn("worker", *arguments) for _ in range(workers))]
        return [self.await_ready(process) for process in started][1:]

    def await_ready(self, process):
        until(lambda: "is ready" in process.log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, process.log.read_text()
        return process

    def command(self, *arguments, cwd=None, env=None, **options):
        return toolfleet(*arguments, cwd=cwd or self.folder, env={**self.env, **(env or {})}, **options)

    def deploy(self, text, name="flow", **options):
        """Deploy one workflow file, given as its text."""
        path = self.folder / f"{name}.yaml"
        path.write_text(dedent(text))
        self.operations.deploy(build(path, self.settings, **options))
        return path

    def start(self, input=None, workflow="flow", mode=Mode(), id=None):  # noqa: B008
        return self.operations.start(workflow, [input], id and [id], mode)[0]

    def ended(self, run, seconds=90):
        view = self.operations.wait(run, seconds)
        assert view.ended_at, self.operations.why(run)
        return view

    def result(self, run, seconds=90):
        view = self.ended(run, seconds)
        assert view.status == "succeeded", view.error
        return self.operations.output(run)

    def reason(self, run, kind, seconds=60):
        """Wait until `why` gives a reason of this kind."""
        return until(lambda: next((each for each in self.operations.why(run) if each.kind == kind), None), seconds)

    def skip_time(self, seconds):
        self.redis.client.incrbyfloat("tf:clock", seconds)

    def close(self):
        for process in self.processes:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self.processes:
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        try:
            remove_containers(self.sandbox, self.installation)
        except UnavailableError:
            pass
        finally:
            self.store.connection.close()
            self.redis.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
