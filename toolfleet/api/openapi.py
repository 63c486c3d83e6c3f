"""The OpenAPI document, from the same types that parse requests and make answers."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, TypeAlias

import msgspec

from toolfleet.api.calls.base import PREFIX, Call
from toolfleet.api.calls.streams import Stream
from toolfleet.api.errors import KINDS, Refusal
from toolfleet.api.requests import header_names
from toolfleet_language.definitions.common import Schema

Served: TypeAlias = type[Call[Any]] | type[Stream[Any]]


def document(kinds: Sequence[Served]) -> Schema:
    types = [Refusal, *(kind.answer_type() for kind in kinds), *kinds]
    (refusal, *parts), schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    refusals = {
        str(status): {"description": error.__doc__, "content": {"application/json": {"schema": refusal}}}
        for status, error in KINDS.values()
        if status != 500
    }
    paths: dict[str, Schema] = {}
    for kind, answer, arguments in zip(kinds, parts[: len(kinds)], parts[len(kinds) :], strict=True):
        operation = _operation(kind, schemas.pop(arguments["$ref"].rpartition("/")[2]), answer, refusals)
        paths.setdefault(PREFIX + kind.route.path, {})[kind.route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Toolfleet", "version": version("toolfleet")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(kind: Served, arguments: Schema, answer: Schema, refusals: Schema) -> Schema:
    route, required = kind.route, arguments["required"]
    fields = {name: schema for name, schema in arguments["properties"].items() if name != "traceparent"}
    parameters = [_parameter(name, "path", fields.pop(name), required=True) for name in route.path_fields]
    parameters += [_parameter(name, "header", {"type": "string"}, required=False) for name in header_names(kind)]
    content: Schema = (
        {"text/event-stream": {"itemSchema": _event(answer)}}
        if issubclass(kind, Stream)
        else {"application/json": {"schema": answer}}
    )
    operation: Schema = {
        "operationId": kind.__name__,
        "summary": inspect.getdoc(kind),
        "description": f"Roles: {', '.join(route.roles)}.",
        "parameters": parameters,
        "responses": {str(route.status): {"description": "Done.", "content": content}, **refusals},
    }
    if route.method == "GET":
        parameters += [_parameter(name, "query", schema, required=name in required) for name, schema in fields.items()]
    else:
        needed = [name for name in required if name in fields]
        body = {"type": "object", "properties": fields, "required": needed, "additionalProperties": False}
        operation["requestBody"] = {"required": bool(needed), "content": {"application/json": {"schema": body}}}
    return operation


def _event(answer: Schema) -> Schema:
    data = {"type": "string", "contentMediaType": "application/json", "contentSchema": answer}
    return {"type": "object", "properties": {"id": {"type": "string"}, "event": {"type": "string"}, "data": data}}


def _parameter(name: str, place: str, schema: Schema, *, required: bool) -> Schema:
    # A URL has no null: an optional field is left out instead.
    return {"name": name, "in": place, "required": required, "schema": schema.get("anyOf", [schema])[0]}
