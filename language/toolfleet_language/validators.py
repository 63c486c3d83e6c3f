"""The two JSON Schema validators: jsonschema judges and explains, and jsonschema-rs passes what fits far sooner."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from toolfleet_language.definitions.common import Json, Schema
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import check_nesting, from_json, to_json

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_DEFAULT_DRAFT = "Draft202012Validator"
_RECURSIVE = re.compile(r'"(?:\$ref|\$dynamicRef|\$recursiveRef|uniqueItems)"')
_SAFE_RECURSION = 500
_REFERENCE = re.compile(r'"\$ref":("(?:[^"\\]|\\.)*")')
_JUDGED_OTHERWISE = re.compile(r'"patternProperties"|"\$schema"|"\$ref":"(?!#)')
"""By jsonschema-rs, whose `\\w` is ASCII, and which takes an empty reference to allow anything."""
_ESCAPE = re.compile(r"\\[pP]\{[^}]*\}|\\[^<>]")
_CLASS = re.compile(r"\[\^?(\]?[^\]]*)\]")


def surely_fits(schema_json: str, value: Json) -> bool:
    try:
        # jsonschema-rs recurses with no bound, and these keywords take it as deep as a value or a chain of them goes.
        if keywords := len(_RECURSIVE.findall(schema_json)):
            check_nesting(value, _SAFE_RECURSION // keywords, "")
        check = _quick_check(schema_json) if keywords < _SAFE_RECURSION else None
        return check is not None and check(value)
    except (InvalidError, ValueError):  # The value is too deep, or is not JSON.
        return False


@lru_cache(maxsize=1024)
def validator(schema_json: str) -> "Validator":
    from jsonschema import validators
    from referencing import Registry

    draft, schema = _read(schema_json)
    keywords = {"pattern": _pattern, "multipleOf": _multiple_of}
    kind = validators.extend(getattr(validators, draft), keywords)  # type: ignore[no-untyped-call]
    # Without a registry of its own, jsonschema fetches references from the network and the disk.
    made: Validator = kind(schema, registry=Registry())
    return made


def _read(schema_json: str) -> tuple[str, Schema]:
    """Its draft's class, as both libraries name it, and the schema without `$schema`.

    At that key jsonschema would drop our keywords. Most schemas have none, and spare a command its slow import.
    """
    schema = from_json(schema_json)
    if not isinstance(schema, dict) or "$schema" not in schema:
        return _DEFAULT_DRAFT, schema
    from jsonschema import validators

    named = str(schema.pop("$schema")).replace("https://json-schema.org/draft-", "http://json-schema.org/draft-")
    return validators.validator_for({"$schema": named}, getattr(validators, _DEFAULT_DRAFT)).__name__, schema


@lru_cache(maxsize=1024)
def _quick_check(schema_json: str) -> Callable[[Json], bool] | None:
    import jsonschema_rs

    draft, schema = _read(schema_json)
    if _JUDGED_OTHERWISE.search(to_json(schema)):
        return None
    try:
        for reference in set(_REFERENCE.findall(schema_json)):  # It passes anything for one that leads to itself.
            validator(schema_json).evolve(schema={"$ref": from_json(reference)}).is_valid(None)
        kind = getattr(jsonschema_rs, draft)
        quick = kind(schema, keywords={"pattern": _Pattern}, validate_formats=False, offline=True)
    except Exception:  # jsonschema then says what is wrong.
        return None
    check: Callable[[Json], bool] = quick.is_valid
    return check


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], object]:
    """`re` can take years to refuse a text, and holds up the whole process. Only lookarounds and the like need it."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    with suppress(re.error):  # Only Rust has `\p{L}`, which pydantic models use.
        if _means_other_in_rust(pattern):
            return _python_matcher(pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        return _python_matcher(pattern)


def _python_matcher(pattern: str) -> Callable[[str], object]:
    """By itself, `re` lets a final newline past `$`."""
    return re.compile(f"{pattern[:-1]}\\Z" if _ESCAPE.sub("x", pattern).endswith("$") else pattern).search


def _means_other_in_rust(pattern: str) -> bool:
    """There `\\<` is a word's edge, classes nest and have operators, and quantifiers differ."""
    plain = _ESCAPE.sub("x", pattern)
    in_class = any(re.search(r"&&|~~|--|\[|\\", inside) for inside in _CLASS.findall(plain))
    return in_class or bool(re.search(r"\\|[*+?}]\+|\{[^}]*\s|\{,", _CLASS.sub("x", plain)))


def _pattern(_: object, pattern: str, value: Json, __: object) -> "Iterator[ValidationError]":
    from jsonschema import ValidationError

    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError("It does not match the pattern.")


def _multiple_of(_: object, unit: float, value: Json, __: object) -> "Iterator[ValidationError]":
    """As written in decimal: in binary, 19.99 is no multiple of 0.01."""
    from fractions import Fraction

    from jsonschema import ValidationError

    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(unit)):
        yield ValidationError("It is not a multiple.")


class _Pattern:
    """The same keyword, for jsonschema-rs."""

    def __init__(self, _: object, pattern: str, __: object) -> None:
        self._matches = _matcher(pattern)

    def validate(self, value: Json) -> None:
        if isinstance(value, str) and not self._matches(value):
            raise ValueError
