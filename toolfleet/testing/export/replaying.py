"""Trying a recording out. What cannot be the same twice, such as the run's id or the date, is then not compared."""

import dataclasses

from msgspec import UNSET
from msgspec.structs import replace

from toolfleet.testing.bench import Bench
from toolfleet.testing.expectations import Fault, judge
from toolfleet.testing.export.recording import Recording
from toolfleet_language.definitions.tools import Mock

_ANOTHER_DAY = 400 * 86400 + 3661
"""Year, month, day, weekday and time all differ."""


def tried_out(bench: Bench, recording: Recording) -> tuple[Recording, list[Fault]]:
    """The recording as it replays, or else as it was, with what goes wrong."""
    current: Recording | None = recording
    while current is not None:
        [played] = bench.play([current.as_case()], ahead=_ANOTHER_DAY)
        if not (faults := judge(played)):
            return current, []
        current = _loosened(current, faults[0])
    return recording, faults


def _loosened(recording: Recording, fault: Fault) -> Recording | None:
    """Each step compares less than before, so there is an end to them."""
    scenario, expect, name = recording.scenario, recording.test.expect, fault.subject
    if fault.kind == "call" and (mock := _for_any_input(scenario.tools[name])):
        scenario, what = replace(scenario, tools=scenario.tools | {name: mock}), f'the input of "{name}"'
    elif fault.kind == "prompt":
        turns = tuple(replace(turn, prompt=None) for turn in scenario.agents[name])
        scenario, what = replace(scenario, agents=scenario.agents | {name: turns}), f'the prompt of "{name}"'
    elif fault.kind == "calls":
        counts = {tool: count for tool, count in expect.calls.items() if tool != name}
        expect, what = replace(expect, calls=counts), f'the number of calls to "{name}"'
    elif fault.kind == "output":
        expect, what = replace(expect, output=UNSET), "the output"
    elif fault.kind == "error":
        expect, what = replace(expect, error=None), "the error"
    elif fault.kind == "order":
        expect, what = replace(expect, order=()), "the order of the calls"
    else:
        return None
    notes = (*recording.notes, f"The test does not compare {what}, which differed when the run was replayed.")
    return dataclasses.replace(recording, scenario=scenario, test=replace(recording.test, expect=expect), notes=notes)


def _for_any_input(mock: Mock | str) -> Mock | None:
    calls = mock.calls if isinstance(mock, Mock) else ()
    errors = {call.error for call in calls}
    if errors == {None}:
        return Mock("sequence", tuple(call.output for call in calls))
    return Mock("error", message=calls[0].error or "") if len(errors) == 1 else None
