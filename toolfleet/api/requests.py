"""From an HTTP request to a call."""

import codecs
import re
from hashlib import sha256
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request

from toolfleet.api.bundles import check_bundle
from toolfleet.api.calls.base import Message
from toolfleet.api.calls.starts import MOST_PER_BATCH, Deploy, StartBatch, StartBundle, Starting, new_run_id
from toolfleet.api.calls.streams import FollowEvents
from toolfleet.api.errors import TooLargeError
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import Limits
from toolfleet_language.values import check_nesting, digest, format_size, from_json

M = TypeVar("M", bound=Message)
_TRACEPARENT = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_BUNDLE_NESTING = 3
"""A bundle wraps a definition in a few more levels, so a body may be this many times as deep as a value."""


async def read_body(request: Request, limit: int) -> bytes:
    """Refuses by the declared length if there is one, and else as soon as the limit is passed."""
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
        else:
            return bytes(body)
    raise TooLargeError(f"The body is larger than the limit of {format_size(limit)}.")


def parse_json(body: bytes, limits: Limits) -> Json:
    try:
        value = from_json(body.removeprefix(codecs.BOM_UTF8))
    except InvalidError as error:
        raise InvalidError(f"The body is {error}.") from None
    check_nesting(value, limits.nesting * _BUNDLE_NESTING, "The body")
    return value


def parse_call(kind: type[M], request: Request, body: bytes, limits: Limits) -> M:
    is_query = kind.route.method == "GET"
    if not is_query and request.scope["query_string"]:
        raise InvalidError("A POST takes its arguments in the JSON body, not in the query.")
    given = dict(request.query_params) if is_query else parse_json(body.strip() or b"{}", limits)
    if is_query and (twice := [name for name in given if len(request.query_params.getlist(name)) > 1]):
        raise InvalidError(f"`{twice[0]}` is in the query twice, and takes one value.")
    if not isinstance(given, dict):
        raise InvalidError("The body must be a JSON object.")
    if misplaced := given.keys() & {*kind.route.path_fields, "traceparent"}:
        raise InvalidError(f"`{min(misplaced)}` does not belong in the {'query' if is_query else 'body'}.")
    if kind is StartBatch and isinstance(given.get("inputs"), list) and len(given["inputs"]) > MOST_PER_BATCH:
        raise InvalidError(f"A batch holds at most {MOST_PER_BATCH:,} inputs.")
    given |= request.path_params
    try:
        call = msgspec.convert(given | _from_headers(kind, request, given), kind, strict=not is_query)
    except msgspec.ValidationError as error:
        raise InvalidError(f"{error}.") from None
    if isinstance(call, Deploy | StartBundle):
        check_bundle(call.bundle)
    return call


def header_names(kind: type[Message]) -> tuple[str, ...]:
    if issubclass(kind, Starting):
        return ("traceparent", "Idempotency-Key")
    if _is_command(kind):
        return ("Idempotency-Key",)
    return ("Last-Event-ID",) if kind is FollowEvents else ()


def command_key(call: Message, request: Request) -> str | None:
    """The same for a repeat of a command to a run, and for no other command."""
    key = request.headers.get("Idempotency-Key") if _is_command(type(call)) else None
    return digest([key, call.route.path, call])[:24] if key else None


def _is_command(kind: type[Message]) -> bool:
    return kind.route.method == "POST" and "run" in kind.route.path_fields


def _from_headers(kind: type[Message], request: Request, given: dict[str, Any]) -> dict[str, Any]:
    headers = {name: request.headers.get(name, "") for name in header_names(kind)}
    fields: dict[str, Any] = {}
    if after := headers.get("Last-Event-ID"):
        fields["after"] = after
    # The standard has a receiver pass over a malformed one.
    if _TRACEPARENT.fullmatch(headers.get("traceparent", "")):
        fields["traceparent"] = headers["traceparent"]
    if issubclass(kind, Starting) and (key := headers["Idempotency-Key"]):
        fields |= _ids_for(key, given)
    return fields


def _ids_for(key: str, given: dict[str, Any]) -> dict[str, Any]:
    """Ids that the body gives already make a repeat the same run."""
    id = new_run_id(str(given.get("workflow")), sha256(key.encode()).hexdigest()[:24])
    if isinstance(inputs := given.get("inputs"), list):
        return {"ids": [f"{id}-{number}" for number in range(len(inputs))]} if given.get("ids") is None else {}
    return {"id": id} if given.get("id") is None else {}
