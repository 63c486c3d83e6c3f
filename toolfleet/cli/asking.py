"""Asking the person at the terminal for an approval or an answer."""

import sys
import termios

from toolfleet.identity import user_name
from toolfleet.terminal.text import say
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import from_json, to_json
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.draft import ConflictError
from toolfleet_scheduler.views import Reason


def can_ask(reason: Reason) -> bool:
    """What is in doubt, or over budget, takes some looking into, so it is left to its own command."""
    return reason.kind in ("approval", "question") and sys.stdin.isatty() and sys.stderr.isatty()


def ask(operations: Operations, reason: Reason) -> None:
    """Raises `EOFError` if the person gives no answer."""
    # What was typed before the question appeared is no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say(f"\n{reason.message}")
    try:
        if reason.kind == "question":
            operations.answer(reason.run, _required("Your answer:"), user_name(), reason.path)
        elif _agrees("Approve? [y/n]"):
            _approve(operations, reason)
        else:
            operations.reject(reason.run, user_name(), reason.path, _prompt("Why not? (optional)"))
    except ConflictError:
        say("This step no longer waits, so your answer was not used.")
    say("")


def _approve(operations: Operations, reason: Reason) -> None:
    if reason.answer_schema is None:
        operations.approve(reason.run, user_name(), reason.path)
        return
    say(f"It takes an answer of this schema: {to_json(reason.answer_schema)}")
    while True:
        try:
            operations.approve(reason.run, user_name(), reason.path, from_json(_prompt("Answer, as JSON:") or "null"))
        except ConflictError:
            raise
        except InvalidError as error:
            say(str(error).removesuffix(" Give it with --output."))
        else:
            return


def _agrees(question: str) -> bool:
    while (reply := _prompt(question).lower()) not in ("y", "yes", "n", "no"):
        pass
    return reply.startswith("y")


def _required(question: str) -> str:
    while not (reply := _prompt(question)):
        pass
    return reply


def _prompt(question: str) -> str:
    # `input` would write to standard output, which holds only the result.
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()
