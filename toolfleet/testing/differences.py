"""Where two JSON values differ, in words."""

from collections.abc import Iterator
from itertools import islice, takewhile
from operator import eq

from toolfleet_language.definitions.common import Json
from toolfleet_language.values import shown, to_json

_MOST_LINES = 20
_WIDTH = 200
_CONTEXT = 40


def differences(expected: Json, actual: Json, name: str) -> list[str]:
    """A line for each, which begins with its path from `name`."""
    lines = list(islice(_walk(expected, actual, name), _MOST_LINES + 1))
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "... and more"]


def member_path(path: str, key: str | int) -> str:
    """As a template would read it."""
    return f"{path}.{key}" if isinstance(key, str) and key.isidentifier() else f"{path}[{to_json(key)}]"


def _walk(expected: Json, actual: Json, path: str) -> Iterator[str]:
    if isinstance(expected, list) and isinstance(actual, list):
        expected, actual = dict(enumerate(expected)), dict(enumerate(actual))
    elif not (isinstance(expected, dict) and isinstance(actual, dict)):
        # To Python, True is 1.
        if expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
            yield "{}: expected {}, got {}".format(path, *_side_by_side(expected, actual))
        return
    for key in expected | actual:
        place = member_path(path, key)
        if key not in actual:
            yield f"{place}: expected {shown(expected[key], _WIDTH)}, but it is missing"
        elif key not in expected:
            yield f"{place}: not expected, got {shown(actual[key], _WIDTH)}"
        else:
            yield from _walk(expected[key], actual[key], place)


def _side_by_side(expected: Json, actual: Json) -> tuple[str, str]:
    """Long texts are shown from just before where they part."""
    if isinstance(expected, str) and isinstance(actual, str):
        shared = sum(1 for _ in takewhile(bool, map(eq, expected, actual)))
        if shared > _WIDTH - _CONTEXT:
            return (
                f"...{shown(expected[shared - _CONTEXT :], _WIDTH)}",
                f"...{shown(actual[shared - _CONTEXT :], _WIDTH)}",
            )
    return shown(expected, _WIDTH), shown(actual, _WIDTH)
