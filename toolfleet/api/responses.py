"""JSON answers, errors, and the headers that every answer carries."""

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolfleet.api.errors import Fault, Refusal
from toolfleet_language.errors import ToolfleetError, UnavailableError
from toolfleet_scheduler.store.connection import RedisUnavailableError

_POLICY = b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; object-src 'none'"
_GUARDS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS.get(status), "application/json")


async def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        fault = Fault("not_found" if error.status_code == 404 else "invalid", f"{error.detail}.")
        response = json_response(Refusal(fault), error.status_code)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RedisUnavailableError) and not hasattr(request.state, "is_admitted"):
        error = UnavailableError("The server cannot use its Redis.")  # A stranger is not told where that is.
    elif not isinstance(error, ToolfleetError):
        error = ToolfleetError("Toolfleet failed on this request. The server's log has the traceback.")
    refusal = Refusal.of(error)
    return json_response(refusal, refusal.status)


def guarded(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_GUARDS]
            await send(message)

        await app(scope, receive, send_guarded)

    return serve
