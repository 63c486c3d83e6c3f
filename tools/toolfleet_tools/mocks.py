"""Mocks that need no sandbox. Each gives what a container would have."""

from difflib import get_close_matches

from toolfleet_language.definitions.tools import Mock
from toolfleet_language.values import from_json, shown, to_json
from toolfleet_tools.sandbox.contract import Result


def answer(mock: Mock, input: str, index: int) -> Result:
    """`index` counts the run's earlier calls of this mock; for a recorded one, those with the same input."""
    if mock.kind == "echo":
        return Result("returned", input)
    if mock.kind == "error":
        return Result("raised", message=mock.message)
    if mock.kind == "recorded":
        return _recorded(mock, input, index)
    return Result("returned", to_json(mock.outputs[min(index, len(mock.outputs) - 1)]))


def _recorded(mock: Mock, input: str, index: int) -> Result:
    given = from_json(input)
    calls = [call for call in mock.calls if call.input == given]
    if not calls:
        nearest = get_close_matches(shown(given, 500), [shown(call.input, 500) for call in mock.calls], n=1, cutoff=0)
        hint = f" The nearest recorded input is {nearest[0]}." if nearest else ""
        return Result("permanent", message=f"No call was recorded with the input {shown(given, 500)}.{hint}")
    call = calls[min(index, len(calls) - 1)]
    return Result("returned", to_json(call.output)) if call.error is None else Result("permanent", message=call.error)
