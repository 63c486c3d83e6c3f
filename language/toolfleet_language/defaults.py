"""What a schema adds to a value before it is checked: its defaults, and 3 for an integer's 3.0."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from toolfleet_language.definitions.common import Json, Schema
from toolfleet_language.errors import SchemaError
from toolfleet_language.values import from_json, is_whole_float, to_json

_WHOLE_FLOAT = re.compile(r"\.0(?:[,\]}]|$)")


def with_defaults(schema: Schema, value: Json) -> Json:
    text = to_json(schema)
    if '"default":' not in text and not ('"integer"' in text and _WHOLE_FLOAT.search(to_json(value))):
        return value
    try:
        return _filled(schema, value, cache(partial(referred, schema)))
    except RecursionError:
        raise SchemaError("the value or its schema is nested too deeply") from None


def _filled(schema: Any, value: Json, resolve: Callable[[str], Any]) -> Json:
    if not isinstance(schema, dict) or not (isinstance(value, dict | list) or is_whole_float(value)):
        return value
    for part in _parts(schema, resolve):
        value = _filled(part, value, resolve)
    if isinstance(value, list):
        firsts, rest = dict(enumerate(schema.get("prefixItems", ()))), schema.get("items")
        return (
            [_filled(firsts.get(n, rest), item, resolve) for n, item in enumerate(value)] if firsts or rest else value
        )
    if isinstance(value, dict):
        return _filled_object(schema, value, resolve)
    types = str(schema.get("type"))
    return int(value) if "integer" in types and "number" not in types else value


def _filled_object(schema: Schema, value: dict[str, Json], resolve: Callable[[str], Any]) -> Json:
    fields = schema.get("properties", {})
    others = None if "patternProperties" in schema else schema.get("additionalProperties")
    filled = {name: _filled(fields.get(name, others), held, resolve) for name, held in value.items()}
    for name, field in fields.items():
        if name not in filled and isinstance(field, dict) and "default" in field:
            filled[name] = from_json(to_json(field["default"]))
    return filled


def _parts(schema: Schema, resolve: Callable[[str], Any]) -> list[Any]:
    """The other schemas that a value must also fit, unless it is null."""
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    referenced = [resolve(reference)] if isinstance(reference := schema.get("$ref"), str) else []
    return [*schema.get("allOf", ()), *(choices if len(choices) == 1 else ()), *referenced]


def referred(root: Schema, reference: str) -> Any:
    """What a reference such as `#/$defs/name` points to, or None."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        return Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except Unresolvable:
        return None
