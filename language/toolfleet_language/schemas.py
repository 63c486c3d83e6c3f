"""Checking values against JSON Schemas."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from toolfleet_language.defaults import with_defaults
from toolfleet_language.definitions.common import Json, Schema
from toolfleet_language.errors import SchemaError, did_you_mean
from toolfleet_language.validators import surely_fits, validator
from toolfleet_language.values import shown, to_json

if TYPE_CHECKING:
    from jsonschema import ValidationError

_FAULTS_SHOWN = 5
_RULES = {
    "type": "must be of type {}",
    "enum": "must be one of {}",
    "const": "must be {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be above {}",
    "exclusiveMaximum": "must be below {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "pattern": "must match the pattern {}",
}


def checked(schema: Schema | None, value: Json, *, fill_defaults: bool = False, secret: bool = False) -> Json:
    """The value, if it fits. It is never changed: defaults go into a copy. A `secret` value is never quoted."""
    if schema is None:
        return value
    if fill_defaults:
        value = with_defaults(schema, value)
    found = islice(faults(schema, value), _FAULTS_SHOWN)
    messages = dict.fromkeys(explain(fault, secret=secret, secret_keys=secret) for fault in found)
    if messages:
        raise SchemaError("; ".join(messages))
    return value


def faults(schema: Schema, value: Json) -> "Iterator[ValidationError]":
    schema_json = to_json(schema)
    if surely_fits(schema_json, value):
        return
    from referencing.exceptions import Unresolvable

    try:
        yield from validator(schema_json).iter_errors(value)
    except Unresolvable as error:
        raise SchemaError(f'the schema refers to "{error.ref}", which is not inside it') from None
    except re.error as error:
        raise SchemaError(f"the schema's pattern {shown(error.pattern)} is no regular expression: {error}") from None
    except RecursionError:
        raise SchemaError("the value or its schema is nested too deeply") from None


def explain(fault: "ValidationError", *, secret: bool = False, secret_keys: bool = False) -> str:
    """The field, and the rule that it breaks. With `secret_keys`, only keys that the schema has are named."""
    path, rule, value = list(fault.absolute_path), str(fault.validator), fault.instance
    if secret_keys:
        path = [key if isinstance(key, int) or key in fault.absolute_schema_path else "*" for key in path]
    wanted: Any = fault.validator_value
    if rule == "required" and isinstance(value, dict) and isinstance(wanted, list):
        return "; ".join(f"{_field([*path, name])} is required" for name in wanted if name not in value)
    if rule == "additionalProperties" and isinstance(value, dict) and isinstance(fault.schema, dict):
        known = fault.schema.get("properties", {})
        if "patternProperties" not in fault.schema:
            if secret_keys:
                return f"{_field(path)} has a field that is not one of {shown(list(known), 200)}"
            name = next(name for name in value if name not in known)
            return f"{_field([*path, name])} is not a known field.{did_you_mean(name, known)}".removesuffix(".")
    demand = _RULES.get(rule, f"must meet the rule {rule}: {{}}").format(shown(wanted, 200))
    return f"{_field(path)} {demand}" + ("" if secret else f", but is {shown(value)}")


def _field(path: Iterable[str | int]) -> str:
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
    return shown(name) if name else "the value"
