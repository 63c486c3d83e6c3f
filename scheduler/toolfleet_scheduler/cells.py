"""The address of every value that the planner reads or writes. A table is a Redis hash; a cell is a field of one."""

from collections.abc import Callable
from typing import NamedTuple

from toolfleet_scheduler.records import Ref


class Cell(NamedTuple):
    table: str
    field: str


def run_table(run: str) -> str:
    return f"run:{run}"


def _of_run(name: str) -> Callable[[str], Cell]:
    return lambda run: Cell(f"run:{run}", name)


def _of_step(name: str) -> Callable[[Ref], Cell]:
    return lambda ref: Cell(f"run:{ref.run}", f"{name}:{ref.path}")


def _numbered(name: str) -> Callable[[Ref, int], Cell]:
    return lambda ref, number: Cell(f"run:{ref.run}", f"{name}:{ref.path}#{number}")


def _named(name: str) -> Callable[[str, str], Cell]:
    return lambda run, key: Cell(f"run:{run}", f"{name}:{key}")


def _global(table: str) -> Callable[[str], Cell]:
    return lambda field: Cell(table, field)


spec = _of_run("spec")
paused = _of_run("paused")
lane = _of_run("lane")
"""In local mode, the queue of the one worker that serves this run and its children."""
ended = _of_run("ended")
status = _of_run("status")
"""Kept by the commit script, from `ended`, `paused` and a count of the steps at work."""
input_tokens = _of_run("input_tokens")
output_tokens = _of_run("output_tokens")
usd = _of_run("usd")
traced = _of_run("traced")
"""Set once a worker has sent the run's span."""
spent_budget = _of_run("spent_budget")
"""The step whose budget last failed a turn, in this run or a child run."""
last_fork = _of_run("last_fork")
"""The newest run that was forked from this one."""
undo_log = _of_run("undo")
"""A list: the steps with a compensation, as they finished."""
journal = _of_run("journal")
"""A list of what `logs` shows: the path and number of each attempt that printed or failed, and each child run."""
audit = _of_run("audit")
"""A list: what people did to the run."""

step = _of_step("step")
input = _of_step("input")
output = _of_step("output")
result = _of_step("result")
"""What a step computed, where that is not its output."""
ticket = _of_step("ticket")
claim = _of_step("claim")
lost_claim = _of_step("lost")
placement = _of_step("placement")
setup = _of_step("setup")
ledger = _of_step("ledger")
covered_keys = _of_step("keys")
"""A list: the idempotency records that this step's compensation retires."""

attempt = _numbered("attempt")
log = _numbered("log")
budget_waiter = _numbered("waiter")
items = _numbered("items")
child_error = _numbered("error")
entry = _numbered("entry")

mailbox = _named("mailbox")
signal = _named("signal")
tool_state = _named("state")
counter = _named("counter")
receipt = _named("receipt")

key_record = _global("keys")
key_output = _global("key-outputs")
memory = _global("memories")
container = _global("containers")
"""From a container's id to the step whose claim names it."""
timetable = _global("schedules")
delivery = _global("deliveries")
"""From a webhook's dedupe key to the run that it started."""
DEPLOYMENTS = Cell("fleet", "deployments")


def element(listing: Cell, number: int) -> Cell:
    """A list's own cell holds its length, and its elements count from 1."""
    return Cell(listing.table, f"{listing.field}#{number}")
