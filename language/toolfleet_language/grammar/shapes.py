"""The kinds of value that a key can take."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from toolfleet_language.definitions.common import Json, Schema
from toolfleet_language.errors import did_you_mean
from toolfleet_language.expressions.syntax import only_slot
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError
from toolfleet_language.values import parse_duration, parse_size, shown

ID_PATTERN = re.compile(r"[\w-]{1,128}")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Shape:
    read: Callable[[Node, str], Any]
    """Takes the node and what to call it. Raises `ReportedError` if nothing can be made of it."""
    schema: Schema
    reads_empty: bool = False
    """A key that is left empty counts as absent, unless this is set."""


def mismatch(node: Node, label: str, wanted: str) -> ReportedError:
    found = {dict: "a mapping", list: "a list", type(None): "empty"}.get(type(node.value)) or shown(node.value)
    return node.refuse(f"{label} must be {wanted}, but is {found}")


def _text(node: Node, label: str) -> str:
    if node.value is None or isinstance(node.value, dict | list):
        raise mismatch(node, label, "text")
    return node.text


def _flag(node: Node, label: str) -> bool:
    if node.text.lower() not in _FLAGS:
        raise mismatch(node, label, "true or false")
    return _FLAGS[node.text.lower()]


def _expression(node: Node, label: str) -> str:
    text = _text(node, label).strip()
    if not text.startswith("{{"):
        return text
    with node.blamed():
        whole = only_slot(text)
    if whole is None:
        raise node.refuse(f"{label} must be one expression. Put all of it inside one pair of braces, or use none.")
    return whole.source


def _template_mapping(node: Node, label: str) -> Json:
    if not isinstance(node.value, dict):
        raise mismatch(node, label, "a mapping")
    return node.plain()


def parsed(parse: Callable[[Any], Any], schema: Schema) -> Shape:
    """A value that `parse` reads, or refuses with an `InvalidError`."""

    def read(node: Node, label: str) -> Any:
        with node.blamed():
            return parse(node.plain())

    return Shape(read, schema)


def matching(pattern: re.Pattern[str], wanted: str) -> Shape:
    def read(node: Node, label: str) -> str:
        if not pattern.fullmatch(_text(node, label)):
            raise mismatch(node, label, wanted)
        return node.text

    return Shape(read, {"type": ["string", "integer"], "description": wanted})


def word(*options: str, wanted: str) -> Shape:
    """A choice, for a key that has other forms too, which `wanted` names."""
    return replace(matching(re.compile("|".join(options)), wanted), schema={"enum": list(options)})


def number(minimum: float, *, whole: bool = False, above: bool = False) -> Shape:
    wanted = f"a {'whole ' * whole}number {f'above {minimum}' if above else f'of {minimum} or more'}"

    def read(node: Node, label: str) -> float:
        value = float(node.text) if re.fullmatch(r"\d[\d_]{0,18}(\.\d+)?", node.text) else node.value
        if type(value) not in (int, float) or not minimum <= value < 2**53 or (above and value == minimum):
            raise mismatch(node, label, wanted)
        if whole and value != int(value):
            raise mismatch(node, label, wanted)
        return int(value) if whole else float(value)

    return Shape(read, {"type": "integer" if whole else "number", "exclusiveMinimum" if above else "minimum": minimum})


def choice(*options: str) -> Shape:
    def read(node: Node, label: str) -> str:
        if node.text not in options:
            hint = did_you_mean(node.text.lower(), options)
            raise node.refuse(f"{label} must be one of {', '.join(options)}, but is {shown(node.plain())}.{hint}")
        return node.text

    return Shape(read, {"enum": list(options)})


def list_of(item: Shape, *, or_one: bool = False, at_least_one: bool = False) -> Shape:
    """A tuple of the items that could be read. With `or_one`, a single item needs no list around it."""

    def read(node: Node, label: str) -> tuple[Any, ...]:
        if not isinstance(node.value, list) and not or_one:
            raise mismatch(node, label, 'a list, with "- " before each entry')
        if at_least_one and node.value == []:
            raise node.refuse(f"{label} needs at least one entry")
        items = []
        for child in node.value if isinstance(node.value, list) else [node]:
            with suppress(ReportedError):
                items.append(item.read(child, f"an entry of {label}"))
        return tuple(items)

    schema = {"type": "array", "items": item.schema}
    return Shape(read, {"anyOf": [schema, item.schema]} if or_one else schema)


def map_of(member: Shape, *, keys: Shape | None = None) -> Shape:
    def read(node: Node, label: str) -> dict[str, Any]:
        if not isinstance(node.value, dict):
            raise mismatch(node, label, "a mapping")
        members = {}
        for key, child in node.value.items():
            with suppress(ReportedError):
                (keys or TEXT).read(Node(key, child.source, child.line, key), f"a name in {label}")
                members[key] = member.read(child, f"`{key}`")
        return members

    return Shape(read, {"type": "object", "additionalProperties": member.schema})


def either(*, scalar: Shape, mapping: Shape | None = None, sequence: Shape | None = None) -> Shape:
    """A value with several forms, told apart by whether it is a mapping, a list or neither."""
    forms: dict[type, Shape | None] = {dict: mapping, list: sequence}
    return Shape(
        lambda node, label: (forms.get(type(node.value)) or scalar).read(node, label),
        {"anyOf": [shape.schema for shape in (scalar, mapping, sequence) if shape]},
    )


def then(shape: Shape, convert: Callable[[Any], Any]) -> Shape:
    def read(node: Node, label: str) -> Any:
        value = shape.read(node, label)
        with node.blamed():
            return convert(value)

    return replace(shape, read=read)


def may_be_empty(items: Shape) -> Shape:
    """A list whose absence allows more than having no entries does."""
    return Shape(lambda node, label: () if node.value is None else items.read(node, label), items.schema, True)


def as_key(key: str, shape: Shape) -> Shape:
    """A short form: the value stands for a mapping with that one key."""
    return Shape(lambda node, label: Fields(node, {key: shape.read(node, label)}, {key: node}), shape.schema)


def record(noun: str, keys: Mapping[str, Shape], *required: str, hints: Mapping[str, str] = {}) -> Shape:
    """A mapping with known keys, read as `Fields`."""

    def read(node: Node, label: str) -> Fields:
        if not isinstance(node.value, dict):
            raise mismatch(node, label, "a mapping of keys to values")
        fields = Fields(node)
        for key, child in node.value.items():
            if key not in keys:
                hint = f" {hints[key]}" if key in hints else did_you_mean(key.lower(), keys)
                child.complain(f'{noun} has no key "{key}".{hint or " Its keys are: " + ", ".join(keys) + "."}')
            elif child.value is not None or keys[key].reads_empty:
                fields.nodes[key] = child
                with suppress(ReportedError):
                    fields[key] = keys[key].read(child, f"`{key}`")
        for key in required:
            if key not in fields.nodes and not is_misspelt(key, fields):
                node.complain(f"{noun} needs `{key}`")
        return fields

    properties = {key: shape.schema for key, shape in keys.items()}
    schema = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return Shape(read, schema)


def tagged(tag: str, variants: Mapping[str, Shape], default: str | None = None) -> Shape:
    """One of several records, named by the key `tag`."""

    def read(node: Node, label: str) -> Any:
        if not isinstance(node.value, dict):
            raise mismatch(node, label, "a mapping of keys to values")
        name = choice(*variants).read(node.value[tag], f"`{tag}`") if tag in node.value else default
        if name is None:
            raise node.refuse(f"{label} needs `{tag}`: one of {', '.join(variants)}")
        return variants[name].read(node, label)

    return Shape(read, {"anyOf": [variant.schema for variant in variants.values()]})


def is_misspelt(key: str, fields: Fields) -> bool:
    """Whether an absent key was already suggested in place of an unknown one."""
    return any(did_you_mean(name.lower(), [key]) for name in fields.unknown)


def value_of(build: Callable[..., Any], noun: str, keys: Mapping[str, Shape], *required: str) -> Shape:
    """A record whose keys are the arguments of `build`."""
    return then(
        record(noun, keys, *required), lambda fields: build(**{key: fields.need(key) for key in required} | fields)
    )


TEXT = Shape(_text, {"type": ["string", "number", "boolean"]})
FLAG = Shape(_flag, {"type": "boolean"})
JSON = Shape(lambda node, label: node.plain(), {}, reads_empty=True)
MAPPING = Shape(_template_mapping, {"type": "object"})
EXPRESSION = Shape(_expression, {"type": ["string", "boolean", "number"]}, reads_empty=True)
KEY = replace(TEXT, reads_empty=True)
"""A template that tells calls apart. Left empty by mistake, it must not pass for no key."""
ID = matching(ID_PATTERN, "an id of up to 128 letters, digits, _ and -")
COUNT = number(1, whole=True)
DURATION = parsed(parse_duration, {"type": ["string", "number"], "description": "such as 500ms, 30s, 5m, 1h30m or 2d"})
SIZE = parsed(parse_size, {"type": ["string", "integer"], "description": "such as 256m, 1g or 512MiB"})
TEXTS = list_of(TEXT, or_one=True)
