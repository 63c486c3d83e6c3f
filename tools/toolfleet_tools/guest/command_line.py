"""The command line that `ScriptTool.run()` generates. It runs in the user's own Python, never in a sandbox."""

import argparse
import asyncio
import contextlib
import inspect
import os
import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from toolfleet_tools.guest.api import (
    PermanentError,
    Resources,
    RetryableError,
    ScriptTool,
    call_class,
    describe,
    models_of,
    parse,
)

MOCK_VARIABLE = "TOOLFLEET_MOCK_RESPONSE"
RESOURCES_VARIABLE = "TOOLFLEET_RESOURCES_JSON"
_OWN_FLAGS = ("json", "mock", "help")
_FIELD = "field:"

Schema = dict[str, Any]


class _Binding(msgspec.Struct):
    kind: str
    config: dict[str, Any] = {}


class _UsageError(Exception):
    pass


def main(cls: type[ScriptTool[Any, Any]], arguments: Sequence[str] | None) -> None:
    """Print the result as JSON. Exits with 2 for bad input, and 1 if the tool fails."""
    parser = _parser(describe(cls))
    options = parser.parse_args(arguments)
    input_model, output_model = models_of(cls)
    try:
        data = _input(options)
        parse(input_model, data, "input")
        mock = _mock(options.mock, output_model)
        resources = _resources(cls.resources if mock is msgspec.UNSET else ())
    except (_UsageError, PermanentError) as error:
        parser.error(str(error))
    try:
        output = _call(cls, data, resources) if mock is msgspec.UNSET else mock
    except (PermanentError, RetryableError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    sys.stdout.buffer.write(msgspec.json.encode(output) + b"\n")


def _call(cls: type[ScriptTool[Any, Any]], data: Any, resources: Resources) -> Any:
    with contextlib.redirect_stdout(sys.stderr):
        output = call_class(cls, data, resources)
        if inspect.iscoroutine(output):
            output = asyncio.run(output)
    if faults := _schema_faults(describe(cls)["output_schema"], output):
        raise PermanentError(faults)
    return output


def _schema_faults(schema: Schema, output: Any) -> str:
    from jsonschema import Draft202012Validator

    faults = Draft202012Validator(schema).iter_errors(output)
    return "; ".join(f"output{fault.json_path[1:]}: {fault.message}" for fault in faults)


def _parser(tool: Schema) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=tool["description"], allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="read the input from stdin; flags override its fields")
    parser.add_argument(
        "--mock", nargs="?", const="", metavar="JSON", help=f"print this, or ${MOCK_VARIABLE}, and do not run the tool"
    )
    root = tool["input_schema"]
    schema = _variants(root, root)[0]
    fields = parser.add_argument_group("input")
    for name, field in schema.get("properties", {}).items():
        stem = f"input-{name}" if name in _OWN_FLAGS else name
        fields.add_argument(
            *dict.fromkeys([f"--{stem.replace('_', '-')}", f"--{stem}"]),
            dest=_FIELD + name,
            default=argparse.SUPPRESS,
            help=_help(field, name in schema.get("required", ())),
            **_flag(field, root),
        )
    return parser


def _variants(schema: Schema, root: Schema) -> list[Schema]:
    """The forms, other than null, that a value may take."""
    if "$ref" in schema:
        return _variants(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [variant for option in options for variant in _variants(option, root)]
    return [] if schema.get("type") == "null" else [schema]


def _flag(field: Schema, root: Schema) -> dict[str, Any]:
    variants = _variants(field, root)
    types = {variant.get("type") for variant in variants}
    if types == {"boolean"}:
        return {"nargs": "?", "const": True, "type": _json_or_text, "metavar": "true|false"}
    if types == {"array"}:
        is_text = any(item.get("type") == "string" for item in _variants(variants[0].get("items", {}), root))
        return {"nargs": "*", "action": _Items, "const": str if is_text else _json_or_text, "metavar": "ITEM"}
    choices = "|".join(str(choice) for variant in variants for choice in variant.get("enum", ()))
    if "string" in types:
        return {"metavar": choices or "TEXT"}
    return {"type": _json_or_text, "metavar": choices or ("NUMBER" if types <= {"integer", "number"} else "JSON")}


class _Items(argparse.Action):
    """Takes `--tag a b`, `--tag a --tag b` or `--tag '["a", "b"]'`."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        whole = _json_or_text(values[0]) if len(values) == 1 else None
        items = whole if isinstance(whole, list) else [self.const(value) for value in values]
        setattr(namespace, self.dest, getattr(namespace, self.dest, []) + items)


def _help(field: Schema, is_required: bool) -> str:
    default = f"(default: {msgspec.json.encode(field['default']).decode()})" if "default" in field else ""
    return f"{field.get('description', '')} {'(required)' if is_required else default}".strip().replace("%", "%%")


def _json_or_text(text: str) -> Any:
    """Text that is not JSON goes on to the model, whose error names the field."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text


def _decode(text: str | bytes, source: str, shape: Any = Any) -> Any:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise _UsageError(f"{source}: {error}") from None


def _input(options: argparse.Namespace) -> Any:
    flags = {key.removeprefix(_FIELD): value for key, value in vars(options).items() if key.startswith(_FIELD)}
    if not options.json:
        return flags
    return _decode(sys.stdin.buffer.read().removeprefix(b"\xef\xbb\xbf"), "stdin", dict) | flags


def _mock(flag: str | None, output_model: Any) -> Any:
    text = flag or os.environ.get(MOCK_VARIABLE)
    if not text and flag is None:
        return msgspec.UNSET
    if not text:
        raise _UsageError(f"--mock needs the response: give it as JSON after the flag, or in {MOCK_VARIABLE}")
    response = _decode(text, "--mock" if flag else MOCK_VARIABLE)
    parse(output_model, response, "mock")
    return response


def _resources(declared: Sequence[str]) -> Resources:
    bindings = _decode(os.environ.get(RESOURCES_VARIABLE) or "{}", RESOURCES_VARIABLE, dict[str, _Binding])
    for name in declared:
        if name not in bindings:
            example = f'{{"{name}": {{"kind": "sqlite", "config": {{"path": "data.db"}}}}}}'
            raise _UsageError(f'resource "{name}" is not bound. Set {RESOURCES_VARIABLE}, for example to {example}')
    return Resources({name: msgspec.structs.asdict(bindings[name]) for name in declared})
