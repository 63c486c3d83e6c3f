"""How an expression reads and builds values. Plain paths need only this, and no Jinja."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import TemplateError, did_you_mean
from toolfleet_language.limits import MIB
from toolfleet_language.values import as_text

MEMBER_COST = 8
_ALLOWANCE = 128 * MIB
_NAMES_LISTED = 20
# The concrete type first, since asking an abstract one is slow.
_NUMBERS, _MAPPINGS, _SEQUENCES = (int, float), (dict, Mapping), (list, Sequence)


class MissingNameError(TemplateError):
    """The fault that `default` forgives."""


class Meter:
    """Counts the bytes, roughly, that one rendering builds."""

    __slots__ = ("left",)

    def __init__(self) -> None:
        self.left = _ALLOWANCE

    def charge(self, cost: int) -> None:
        self.left -= max(cost, 0)
        if self.left < 0:
            raise TemplateError("the template builds too much data. Do this work in a tool.")

    def copy(self, value: Any) -> Json:
        """The value as plain JSON, with lazy mappings read out."""
        if isinstance(value, str):
            self.charge(len(value))
            return str(value)
        if value is None or isinstance(value, _NUMBERS):
            return value
        if not isinstance(value, list) and isinstance(value, _MAPPINGS):
            self.charge(MEMBER_COST * (2 * len(value) + 8))
            return {self.copy(as_text(key)): self.copy(held) for key, held in value.items()}
        if isinstance(value, _SEQUENCES):
            self.charge(MEMBER_COST * (len(value) + 8))
            return [self.copy(held) for held in value]
        raise TemplateError(f"the result is {kind_of(value)}, which is not JSON")

    def share(self, value: Any) -> Json:
        """As `copy`, for a value that the scope holds already. If that is plain JSON, it is only measured."""
        if type(value) in (dict, list):
            with suppress(TypeError):  # It holds a lazy mapping.
                self.charge(len(msgspec.json.encode(value)))
                return value
        return self.copy(value)

    def repeat(self, value: Any, times: int) -> None:
        """Charge for that many copies, before they are made."""
        before = self.left
        self.copy(value)
        self.charge((before - self.left) * (times - 1))

    def text(self, value: Any) -> str:
        return as_text(self.copy(value))


def member(holder: Any, key: Any, path: str) -> Any:
    """`holder[key]`: a key or an index, never an attribute. `path` names the holder in messages."""
    if isinstance(holder, Mapping):
        name = as_text(key)
        try:
            return holder[name]
        except KeyError:
            raise MissingNameError(no_such_name(name, holder, path)) from None
    if isinstance(holder, Sequence) and isinstance(key, int):
        if -len(holder) <= key < len(holder):
            return holder[key]
        raise MissingNameError(f"{path} has no item {key}: its length is {len(holder)}")
    hint = f" Write `{path} | length`." if key == "length" else ""
    raise MissingNameError(f'{path} is {kind_of(holder)}, so it has no "{key}".{hint}')


def no_such_name(name: str, known: Iterable[str], path: str) -> str:
    names = [str(each) for each in islice(known, 1000)]
    listing = ", ".join(names[:_NAMES_LISTED]) + (", ..." if len(names) > _NAMES_LISTED else "")
    hint = did_you_mean(name, names)
    if not path:
        return f'"{name}" is not defined here. There is: {listing or "nothing"}.{hint}'
    if path == "input" and not names:
        hint = " Give it with --input, or in a `with`."
    return f'{path} has no "{name}". It has: {listing or "nothing"}.{hint}'


def kind_of(value: object) -> str:
    """The value's JSON type, as a sentence names it."""
    kinds = (
        (bool, "a boolean"),
        (str, "text"),
        (int | float, "a number"),
        (Mapping, "a mapping"),
        (Sequence, "a list"),
    )
    found = next((name for kind, name in kinds if isinstance(value, kind)), f"a {type(value).__name__}")
    return "null" if value is None else found
