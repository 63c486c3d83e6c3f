"""Reads what a JSON Schema says about a tool's fields."""

from collections.abc import Iterator
from dataclasses import dataclass

from toolfleet_language.definitions.common import Json, Schema

WRAPPER = "input"
"""Providers take only objects, so any other input travels in a field of this name."""

_COMBINERS = ("allOf", "anyOf", "oneOf")
_CONDITIONS = ("if", "then", "else")
_DEFINITIONS = ("$defs", "definitions")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


@dataclass(frozen=True)
class Field:
    name: str
    types: tuple[str, ...]
    """Empty if the schema allows any."""
    item_types: tuple[str, ...]
    choices: tuple[Json, ...]
    required: bool
    description: str
    suggestions: tuple[Json, ...]
    """Its default and its examples."""
    shape: Schema


def takes_object(schema: Schema | None) -> bool:
    types = _types(schema, schema) if schema else ()
    return not types or "object" in types


def advertise(schema: Schema | None, hidden: tuple[str, ...]) -> Schema:
    """The schema of the object that the model writes."""
    if not schema:
        return {"type": "object", "properties": {}, "additionalProperties": True}
    definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
    if not takes_object(schema):
        inner = {key: value for key, value in schema.items() if key not in definitions}
        return {"type": "object", "properties": {WRAPPER: inner}, "required": [WRAPPER], **definitions}
    return {"properties": {}, **_without(schema, hidden, schema), "type": "object"}


def fields_of(schema: Schema) -> dict[str, Field]:
    declarations: dict[str, list[Json]] = {}
    for branch in _branches(schema, schema):
        for name, declaration in branch.get("properties", {}).items():
            declarations.setdefault(name, []).append(declaration)
    required = {name for branch in _branches(schema, schema, ("allOf",)) for name in branch.get("required", ())}
    return {name: _field(name, {"anyOf": found}, schema, name in required) for name, found in declarations.items()}


def required_when(schema: Schema, field: str, value: Json) -> list[str]:
    """The fields that become required when `field` has this value."""
    names: list[str] = []
    for branch in _branches(schema, schema):
        for condition, outcome in ((branch, branch), (branch.get("if"), branch.get("then"))):
            if isinstance(condition, dict) and isinstance(outcome, dict):
                choices = _choices(condition.get("properties", {}).get(field), schema)
                names += outcome.get("required", ()) if value in choices else ()
    return names


def _field(name: str, declaration: Schema, root: Schema, required: bool) -> Field:
    branches = list(_branches(declaration, root))
    defaults = [branch["default"] for branch in branches if branch.get("default") is not None]
    return Field(
        name=name,
        types=_types(declaration, root),
        item_types=_types({"anyOf": [branch.get("items") for branch in branches]}, root),
        choices=_choices(declaration, root),
        required=required,
        description=next((branch["description"] for branch in branches if "description" in branch), ""),
        suggestions=(*defaults, *(example for branch in branches for example in branch.get("examples", ()))),
        shape=declaration["anyOf"][0] if len(declaration["anyOf"]) == 1 else declaration,
    )


def _types(schema: Json, root: Schema) -> tuple[str, ...]:
    names = [_TYPE_NAMES.get(type(choice), "null") for choice in _choices(schema, root)]
    for branch in _branches(schema, root):
        declared = branch.get("type", [])
        names += [declared] if isinstance(declared, str) else declared
    return tuple(dict.fromkeys(names))


def _choices(schema: Json, root: Schema) -> tuple[Json, ...]:
    choices: list[Json] = []
    for branch in _branches(schema, root):
        listed = [branch["const"]] if "const" in branch else branch.get("enum", ())
        choices += [choice for choice in listed if choice not in choices]
    return tuple(choices)


def _branches(schema: Json, root: Schema, combiners: tuple[str, ...] = _COMBINERS) -> Iterator[Schema]:
    """The schema and all that it refers to or combines, each once, since references can go in circles."""
    pending, seen = [schema], set()
    while pending:
        branch = pending.pop(0)
        if isinstance(branch, dict) and id(branch) not in seen:
            seen.add(id(branch))
            yield branch
            pending += [_target(branch, root), *(part for key in combiners for part in branch.get(key, ()))]


def _target(schema: Schema, root: Schema) -> Schema | None:
    reference = schema.get("$ref")
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    target: Json = root
    for step in reference[2:].split("/"):
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else None


def _without(schema: Json, hidden: tuple[str, ...], root: Schema, followed: tuple[str, ...] = ()) -> Json:
    """The schema with references at its top written out, and no mention there of the hidden fields."""
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    if (target := _target(schema, root)) is not None and schema["$ref"] not in followed:
        reference = result.pop("$ref")
        merged = {**target, **result}
        if "properties" in target and "properties" in result:
            merged["properties"] = {**target["properties"], **result["properties"]}
        if "required" in target and "required" in result:
            merged["required"] = list(dict.fromkeys([*target["required"], *result["required"]]))
        return _without(merged, hidden, root, (*followed, reference))
    for key, value in schema.items():
        if key == "properties":
            result[key] = {name: field for name, field in value.items() if name not in hidden}
        elif key == "required":
            result[key] = [name for name in value if name not in hidden]
        elif key == "examples":
            result[key] = [drop_fields(example, hidden) for example in value]
        elif key in _COMBINERS:
            result[key] = [_without(part, hidden, root, followed) for part in value]
        elif key in _CONDITIONS:
            result[key] = _without(value, hidden, root, followed)
    return result


def drop_fields(value: Json, names: tuple[str, ...]) -> Json:
    return {key: item for key, item in value.items() if key not in names} if isinstance(value, dict) else value
