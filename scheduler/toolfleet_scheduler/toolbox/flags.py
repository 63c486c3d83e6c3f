"""Between a tool's arguments and the words of its command line."""

import shlex
from collections import deque
from contextlib import suppress

import msgspec

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_language.values import as_text, to_json
from toolfleet_scheduler.toolbox.answers import decode
from toolfleet_scheduler.toolbox.schemas import Field
from toolfleet_scheduler.toolbox.signature import Signature
from toolfleet_scheduler.toolbox.words import split_words

_BOOLEANS = {"true": True, "false": False}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def read_flags(tool: Signature, words: list[str]) -> dict[str, Json]:
    """The arguments in the words that follow the tool's name: flags, or else one JSON object."""
    if len(words) == 1 and words[0].startswith("{"):
        return dict(_typed(words[0], ("object",), "The argument"))
    pending = deque(words)
    arguments: dict[str, Json] = {}
    if tool.verb and pending and not pending[0].startswith("-"):
        arguments[tool.verb.name] = pending.popleft()
    while pending:
        name, value = _read_flag(tool, pending)
        if name not in arguments:
            arguments[name] = value
        elif isinstance(value, list) and isinstance(arguments[name], list):
            arguments[name] += value
        else:
            raise InvalidError(f"--{name} is given twice.")
    return arguments


def write_command(tool: Signature, arguments: Json) -> str:
    """A line that reads back as exactly these arguments."""
    if isinstance(arguments, dict):
        line = " ".join([tool.name, *(_write_flag(name, value) for name, value in arguments.items())])
        with suppress(InvalidError):
            if to_json(read_flags(tool, split_words(line)[1:])) == to_json(arguments):
                return line
    return f"{tool.name} {shlex.quote(to_json(arguments))}"


def synopsis(tool: Signature) -> str:
    flags = [
        f"--{field.name} {_value_hint(field)}" if field.required else f"[--{field.name} {_value_hint(field)}]"
        for field in tool.fields.values()
    ]
    return " ".join([tool.name, *flags, *(["[--NAME VALUE ...]"] if _takes_any_flag(tool) else [])])


def _read_flag(tool: Signature, pending: deque[str]) -> tuple[str, Json]:
    word = pending.popleft()
    flag, has_value, text = word.partition("=")
    if not flag.startswith("--") or flag == "--":
        raise InvalidError(f'"{word}" is not a flag. Write --NAME VALUE, with quotes around a value that has spaces.')
    field = _field_for(tool, flag)
    negated = _field_for(tool, word.replace("--no-", "--", 1))
    if field is None and negated and "boolean" in negated.types:
        return negated.name, False
    name = field.name if field else flag[2:]
    if field is None and not _takes_any_flag(tool) and name not in tool.offer.hidden:
        known = [f"--{known}" for known in tool.fields]
        raise InvalidError(f'"{tool.name}" has no flag {flag}.{did_you_mean(flag, known)}')
    if not has_value:
        text = _next_value(field, flag, pending)
    return name, _value(field, text, flag)


def _next_value(field: Field | None, flag: str, pending: deque[str]) -> str:
    if pending and not (pending[0].startswith("--") and pending[0][2:3].isalpha() and " " not in pending[0]):
        return pending.popleft()
    if field is None or not field.types or "boolean" in field.types:
        return "true"
    raise InvalidError(f"{flag} needs a value. For one that begins with two hyphens, write {flag}=VALUE.")


def _field_for(tool: Signature, flag: str) -> Field | None:
    return tool.fields.get(flag[2:]) or tool.fields.get(flag[2:].replace("-", "_"))


def _takes_any_flag(tool: Signature) -> bool:
    declared = tool.offer.schema or {}
    return bool(tool.schema.get("additionalProperties", not tool.fields and "properties" not in declared))


def _value(field: Field | None, text: str, flag: str) -> Json:
    if field is None:
        return _typed(text, (), flag)
    if "array" in field.types and set(field.types) <= {"array", "null"} and not text.startswith("["):
        return [_typed(text, field.item_types, flag)]
    return _typed(text, field.types, flag)


def _typed(text: str, types: tuple[str, ...], flag: str) -> Json:
    """The word as the first of these types that it can be. It is text only if it can be nothing else."""
    if "boolean" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    with suppress(msgspec.DecodeError):
        value = decode(text)
        if any(type(value) in _PYTHON_TYPES.get(name, ()) for name in types):
            return value
        if not types and not isinstance(value, str):
            return value
    if not types or "string" in types:
        return text
    hint = " Write it as JSON inside single quotes." if {"array", "object"} & set(types) else ""
    raise InvalidError(f'{flag} must be of type {" or ".join(types)}, but it is "{text}".{hint}')


def _write_flag(name: str, value: Json) -> str:
    text = as_text(value)
    return f"{shlex.quote(f'--{name}')}{'=' if text.startswith('--') else ' '}{shlex.quote(text)}"


def _value_hint(field: Field) -> str:
    if field.choices:
        return "{" + ",".join(map(as_text, field.choices)) + "}"
    hints = {"boolean": "{true,false}", "array": "'JSON_ARRAY'", "object": "'JSON_OBJECT'", "string": "TEXT"}
    return next((hints.get(name, name.upper()) for name in field.types if name != "null"), "VALUE")
