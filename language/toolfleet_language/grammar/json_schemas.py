"""JSON Schemas as files write them.

A validator ignores a keyword that it does not know, so a misspelt one would check nothing. Here it is a fault.
"""

import re
from contextlib import suppress

from toolfleet_language.defaults import referred
from toolfleet_language.definitions.common import Schema
from toolfleet_language.errors import did_you_mean
from toolfleet_language.grammar.nodes import Node, ReportedError
from toolfleet_language.grammar.shapes import Shape, mismatch

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_TYPE_ALIASES = {
    "str": "string",
    "text": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_ONE_SCHEMA = [
    "additionalItems",
    "additionalProperties",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
]
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAPS = ("$defs", "definitions", "dependentSchemas", "patternProperties", "properties")
_PLAIN: dict[tuple[str, tuple[type, ...]], str] = {
    ("text", (str,)): "$anchor $comment $dynamicAnchor $dynamicRef $id $ref $schema contentEncoding contentMediaType"
    " description format pattern title",
    ("a number", (int, float)): "exclusiveMaximum exclusiveMinimum maximum minimum multipleOf",
    (
        "a whole number",
        (int,),
    ): "maxContains maxItems maxLength maxProperties minContains minItems minLength minProperties",
    ("true or false", (bool,)): "deprecated readOnly uniqueItems writeOnly",
    ("a list", (list,)): "enum examples required",
    ("a mapping", (dict,)): "dependencies dependentRequired discriminator",
}
_KINDS = {keyword: kind for kind, keywords in _PLAIN.items() for keyword in keywords.split()}
_KEYWORDS = {"type", "const", "default", "example", *_ONE_SCHEMA, *_SCHEMA_LISTS, *_SCHEMA_MAPS, *_KINDS}


def _read(node: Node, label: str) -> Schema:
    if not isinstance(node.value, dict):
        raise mismatch(node, label, "a JSON Schema, such as {type: object}")
    references: list[Node] = []
    if not _check(node, label, references):
        raise ReportedError
    schema: Schema = node.plain()
    for reference in references:
        if referred(schema, reference.value) is None:
            raise reference.refuse(f'"{reference.value}" is not inside this schema, and nothing else is ever fetched')
    return schema


def _check(node: Node, label: str, references: list[Node]) -> bool:
    if isinstance(node.value, bool):
        return True
    if not isinstance(node.value, dict):
        mismatch(node, label, f"a JSON Schema, such as {{type: {node.text if node.text in _TYPES else 'string'}}}")
        return False
    sound = []
    for keyword, member in node.value.items():
        with suppress(ReportedError):
            inner = _subschemas(keyword, member, node)
            sound.append(all([_check(schema, f"`{name}`", references) for name, schema in inner]))  # noqa: C419
    if "$ref" in node.value and "$id" not in node.value:
        references.append(node.value["$ref"])
    return sum(sound) == len(node.value)


def _subschemas(keyword: str, node: Node, holder: Node) -> list[tuple[str, Node]]:
    """Check one keyword, and give the schemas inside it."""
    label = f"`{keyword}`"
    # Drafts before 2020 also take a list of schemas as `items`.
    is_tuple = keyword == "items" and isinstance(node.value, list) and "$schema" in holder.value
    if keyword in _SCHEMA_LISTS or is_tuple:
        if not isinstance(node.value, list):
            raise mismatch(node, label, "a list of schemas")
        return [(keyword, member) for member in node.value]
    if keyword in _ONE_SCHEMA:
        return [(keyword, node)]
    if keyword in _SCHEMA_MAPS:
        if not isinstance(node.value, dict):
            raise mismatch(node, label, "a mapping of names to schemas")
        for pattern in node.value if keyword == "patternProperties" else ():
            _check_pattern(node, pattern)
        return list(node.value.items())
    if keyword == "type":
        _check_type(node)
    elif keyword in _KINDS:
        _check_plain(keyword, node)
    elif keyword not in _KEYWORDS and not keyword.startswith("x-"):
        raise node.refuse(f'"{keyword}" is not a JSON Schema keyword, so it would check nothing.{_fix(keyword, node)}')
    return []


def _fix(keyword: str, node: Node) -> str:
    if keyword == "nullable":
        return ' Write type: [string, "null"].'
    is_field = node.at("type").text in _TYPES
    return (not is_field and did_you_mean(keyword, _KEYWORDS)) or " Fields go under `properties`."


def _check_plain(keyword: str, node: Node) -> None:
    wanted, kinds = _KINDS[keyword]
    if keyword == "required" and not (isinstance(node.value, list) and all(type(n.value) is str for n in node.value)):
        raise mismatch(node, "`required`", "a list of field names, beside `properties`")
    if type(node.value) not in kinds:
        raise mismatch(node, f"`{keyword}`", wanted)
    if keyword == "pattern":
        _check_pattern(node, node.value)
    if keyword == "multipleOf" and node.value <= 0:
        raise mismatch(node, "`multipleOf`", "above 0")
    if keyword == "dependentRequired" and not all(isinstance(names.value, list) for names in node.value.values()):
        raise mismatch(node, "`dependentRequired`", "a mapping of names to lists")


def _check_pattern(node: Node, pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise node.refuse(f"the pattern is not a regular expression: {error}") from None


def _check_type(node: Node) -> None:
    if isinstance(node.value, dict):
        raise node.refuse('`type` names a type. A field called "type" goes under `properties`.')
    for name in node.value if isinstance(node.value, list) else [node]:
        if name.text == "null":
            name.value = "null"  # YAML reads the bare word as no value.
        if name.value not in _TYPES:
            hint = did_you_mean(_TYPE_ALIASES.get(name.text, name.text.lower()), _TYPES)
            raise name.refuse(f'"{name.text}" is not one of the types {", ".join(_TYPES)}.{hint}')


SCHEMA = Shape(_read, {"type": "object", "description": "a JSON Schema"})
