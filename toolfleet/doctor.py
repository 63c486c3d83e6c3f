"""Checks that a fleet, or local mode, can keep its promises."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from toolfleet.building import Progress, build, open_own_sandbox
from toolfleet.local.redis_server import server_program
from toolfleet.session import Session
from toolfleet.settings import VARIABLES, Settings
from toolfleet.terminal.text import counted
from toolfleet_language.definitions.tools import Code
from toolfleet_language.environment import read_dotenv
from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError
from toolfleet_language.project import project_root
from toolfleet_language.secret_use import secret_names
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.queues import users_name
from toolfleet_scheduler.store import durability
from toolfleet_scheduler.store.connection import address
from toolfleet_tools.packages.errands import run_errand
from toolfleet_tools.preparation import environment_of
from toolfleet_tools.sandbox.contract import Request

_TRIAL = Code("python", "trial.py", {"trial.py": "def run(input):\n    return input\n"})
_TRIAL_SECONDS = 60.0


class Finding(Struct, frozen=True):
    check: Literal["settings", "redis", "sandbox", "workers", "scheduler", "project", "secrets"]
    level: Literal["ok", "warning", "fault"]
    message: str


def examine(session: Session, path: Path | None, profile: str | None, on_progress: Progress) -> Iterator[Finding]:
    for message in VARIABLES.unknown():
        yield Finding("settings", "warning", f"{message} It has no effect on Toolfleet.")
    if session.is_local:
        yield _private_redis(session.settings)
    else:
        try:
            yield from _redis(session.operations, session.settings)
            yield from _workers(session.operations)
            yield _scheduler(session.operations)
        except UnavailableError as error:
            yield Finding("redis", "fault", str(error))
    yield _sandbox(session, on_progress)
    if path is not None:
        yield _secrets(session, path, profile, on_progress)


def _private_redis(settings: Settings) -> Finding:
    try:
        program = server_program(settings.cache_dir)
    except UnavailableError as error:
        return Finding("redis", "fault", str(error))
    return Finding("redis", "ok", f"Local mode runs {program}, and syncs every write to {settings.state_dir}.")


def _redis(operations: Operations, settings: Settings) -> Iterator[Finding]:
    connection = operations.store.connection
    if faults := durability.faults(connection):
        for fault in faults:
            yield Finding("redis", "warning" if settings.accept_unsafe_redis else "fault", fault)
    elif (policy := durability.fsync_policy(connection)) == "always":
        yield Finding("redis", "ok", f"{address(connection.url)} syncs every write, and evicts nothing.")
    else:
        state = f"Redis has `appendfsync {policy}`" if policy else "Redis will not say how often it syncs"
        risk = "so a power cut may lose the last results, and their calls would run again"
        yield Finding("redis", "warning", f"{state}, {risk}. Set `appendfsync always`.")


def _workers(operations: Operations) -> Iterator[Finding]:
    workers = [member for member in operations.members() if member.role == "worker"]
    if not workers:
        yield Finding("workers", "fault", "No worker is running. Start one with `toolfleet worker`.")
        return
    slots = counted(sum(worker.slots for worker in workers), "slot")
    yield Finding("workers", "ok", f"{counted(len(workers), 'worker')}, with {slots}.")
    for worker in workers:
        if worker.trouble:
            yield Finding("sandbox", "fault", f"{worker.id} on {worker.host} cannot run containers: {worker.trouble}")
    for queue in operations.queues():
        if queue.waiting and not queue.workers:
            problem = f'No worker takes from the queue "{queue.name}", which holds {counted(queue.waiting, "step")}.'
            fix = f"Start one with `toolfleet worker --queues {users_name(queue.name)}`."
            yield Finding("workers", "fault", f"{problem} {fix}")


def _scheduler(operations: Operations) -> Finding:
    if count := sum(member.role == "scheduler" for member in operations.members()):
        return Finding("scheduler", "ok", f"{counted(count, 'scheduler')}.")
    effect = "so no timer fires and no lost step is recovered"
    return Finding("scheduler", "fault", f"No scheduler is running, {effect}. Start one with `toolfleet scheduler`.")


def _sandbox(session: Session, on_progress: Progress) -> Finding:
    try:
        with closing(open_own_sandbox(session.settings)) as sandbox:
            environment = environment_of(_TRIAL, sandbox, session.settings.cache_dir.absolute(), on_progress)
            run_errand(sandbox, environment, Request(_TRIAL, "null", timeout=_TRIAL_SECONDS), "a trial call failed")
    except ToolfleetError as error:
        if session.is_local:
            return Finding("sandbox", "fault", str(error))
        return Finding("sandbox", "warning", f"This machine could not be a worker. {error}")
    if sandbox.name == "none":
        return Finding("sandbox", "warning", "TOOLFLEET_SANDBOX is none, so tools run here with no isolation.")
    return Finding("sandbox", "ok", f"A trial call ran on this machine, in {sandbox.name}.")


def _secrets(session: Session, path: Path, profile: str | None, on_progress: Progress) -> Finding:
    try:
        names = secret_names(build(path, session.settings, profile=profile, on_progress=on_progress))
        file = project_root(path) / ".env" if session.is_local else session.settings.secrets_file
        known = {*os.environ, *(read_dotenv(file) if file else ())}
    except (InvalidError, UnavailableError) as error:
        return Finding("project", "fault", str(error))
    missing = ", ".join(sorted(names - known))
    if not missing:
        return Finding("secrets", "ok", f"Set: {', '.join(sorted(names))}." if names else "The project needs none.")
    if session.is_local:
        return Finding("secrets", "fault", f"Not set: {missing}. Set each in the environment, or in {file}.")
    return Finding(
        "secrets", "warning", f"Not set here: {missing}. Each worker needs them in its environment or its secrets file."
    )
