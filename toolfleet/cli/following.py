"""Following a run to its end, as `run`, `result`, `watch` and `--wait` do."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import typer

from toolfleet.cli import asking
from toolfleet.cli.common import FAILED, INTERRUPTED, NEEDS_PERSON, print_json
from toolfleet.identity import user_name
from toolfleet.session import Session
from toolfleet.terminal.observer import Observer, Picture
from toolfleet.terminal.plain import PlainDisplay
from toolfleet.terminal.text import command, failure_text, reason_text, say
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.testing import Mode
from toolfleet_scheduler.planner.draft import ConflictError, NotFoundError
from toolfleet_scheduler.records import ENDED
from toolfleet_scheduler.store.connection import RedisUnavailableError
from toolfleet_scheduler.views import Reason, RunView

_SERVE_EVERY_SECONDS = 1.0
_RECONNECT_SECONDS = 0.5
_MOST_ASKS = 10


class Display(Protocol):
    interval: float
    """The seconds between two looks at the run."""

    def show(self, picture: Picture) -> None: ...

    def note(self, text: str) -> None: ...

    def stop(self) -> None:
        """Leave the terminal to others, until the next `show`."""

    def sum_up(self, run: RunView) -> None: ...


def run_bundle(
    session: Session, bundle: Bundle, workflow: str, input: Json, *, id: str | None, mode: Mode, root: Path
) -> None:
    """Start a run on `bundle`, follow it and print its result. Raises `typer.Exit` unless it succeeds."""
    operations, earlier = session.operations, None
    session.remember_project(bundle, root)
    with suppress(NotFoundError):
        earlier = None if id is None else operations.run(id)
    if earlier is None and workflow in bundle.workflows:
        session.require_sandbox(bundle, workflow, mode)
    [run] = operations.start(workflow, [input], None if id is None else [id], mode, bundle)
    try:
        if earlier is None:
            if not sys.stderr.isatty():
                say(f'Started run "{run}".')
        elif earlier.status in ENDED:
            say(f'Run "{run}" had already ended, so nothing runs again.')
        else:
            say(f'Going on with run "{run}", on the definition that it began with.')
            with suppress(ConflictError):  # It ended just now.
                operations.resume(run, user_name())
        view = follow(session, run, choose_display())
    except KeyboardInterrupt:
        _pause(session, run)
        raise typer.Exit(INTERRUPTED) from None
    print_result(session, view)


def await_result(session: Session, run: str) -> None:
    print_result(session, watch(session, run, choose_display()))


def watch(session: Session, run: str, display: Display, *, drives: bool = True) -> RunView:
    """As `follow`, for a run that this command does not own: Ctrl-C leaves it alone."""
    try:
        return follow(session, run, display, drives=drives)
    except KeyboardInterrupt:
        say(f'\nRun "{run}" is not cancelled. To go on waiting for it:\n  {command("result", run)}')
        raise typer.Exit(INTERRUPTED) from None


def choose_display() -> Display:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return PlainDisplay()
    from toolfleet.terminal.live import LiveDisplay

    return LiveDisplay()


def follow(session: Session, run: str, display: Display, *, drives: bool = True) -> RunView:
    """The run once it has ended.

    To drive it is to run it in local mode, and to get the answers that it needs from a person or else exit 3.
    """
    follower = _Follower(session, run, display, drives)
    view, is_away = session.operations.run(run), False
    try:
        while True:
            try:
                follower.attend(view)
                if view.status in ENDED:
                    break
                view = session.operations.wait(run, display.interval, view.status)
                if is_away:
                    display.note("Redis is back.")
                is_away = False
            except RedisUnavailableError as error:
                if not is_away:
                    display.note(f"{error}\nThe run is kept. Waiting for Redis to come back.")
                is_away = True
                time.sleep(_RECONNECT_SECONDS)
                session.revive()
    finally:
        display.stop()
    display.sum_up(view)
    return view


class _Follower:
    def __init__(self, session: Session, run: str, display: Display, drives: bool) -> None:
        self._session, self._run, self._display, self._drives = session, run, display, drives
        self._observer = Observer(session.operations)
        self._served_at = float("-inf")

    def attend(self, view: RunView) -> None:
        if not self._drives:
            self._display.show(self._observer.look(view))
            return
        if view.status not in ENDED and time.monotonic() - self._served_at >= _SERVE_EVERY_SECONDS:
            self._session.serve(self._run)
            self._served_at = time.monotonic()
        picture = self._observer.look(view)
        if self._session.is_local:  # The advice to wait for the run is no use to someone who does.
            picture.reasons = [each for each in picture.reasons if not each.command.startswith(command("result"))]
        self._display.show(picture)
        if any(reason.needs_person for reason in picture.reasons):
            self._turn_to_person(view)

    def _turn_to_person(self, view: RunView) -> None:
        if view.status != "waiting" and not sys.stdin.isatty():
            return
        operations = self._session.operations
        # The picture's reasons can be a second old, and someone may have answered since.
        asks = [reason for reason in operations.why(self._run) if reason.needs_person]
        if question := next(filter(asking.can_ask, asks), None):
            self._display.stop()
            try:
                asking.ask(operations, question)
            except EOFError:
                say("")
                _leave_for_person(self._run, asks)
            self._observer.ask_why_again()
        elif asks and operations.run(self._run).status == "waiting":
            self._display.stop()
            _leave_for_person(self._run, asks)


def _leave_for_person(run: str, asks: list[Reason]) -> None:
    for reason in asks[:_MOST_ASKS]:
        say(reason_text(reason))
    if len(asks) > _MOST_ASKS:
        say(f"More steps wait for a person:\n  {command('why', run)}")
    say(f"Then, for the result:\n  {command('result', run)}")
    raise typer.Exit(NEEDS_PERSON)


def _pause(session: Session, run: str) -> None:
    try:
        session.operations.pause(run, user_name())
    except ConflictError:
        say(f'\nRun "{run}" had already ended. For its result:\n  {command("result", run)}')
    else:
        resume = command("resume", run, "--wait")
        say(f'\nPaused run "{run}". To resume it, repeat this command with --id {run}, or:\n  {resume}')


def print_result(session: Session, view: RunView) -> None:
    exit_if_failed(view)
    print_json(session.operations.output(view.id))


def exit_if_failed(view: RunView) -> None:
    if view.status != "succeeded":
        say(failure_text(view))
        if view.status == "failed" and view.parent is None:
            say(f"To go on from the failed steps, with the same definition:\n  {command('retry', view.id, '--wait')}")
            if view.error and view.error.task:
                fork = command("fork", view.id, "PATH", "--from", view.error.task, "--wait")
                say(f"After changing a file:\n  {fork}")
        raise typer.Exit(FAILED)


def hand_over(session: Session, run: str, *, wait: bool = False) -> None:
    """After setting a run moving: wait for it, or say how to if nothing else will run it."""
    if wait:
        await_result(session, run)
    elif not session.is_served(run) and session.operations.run(run).status not in ENDED:
        say(f"In local mode a run moves only while a command waits for it. To continue it:\n  {command('result', run)}")
