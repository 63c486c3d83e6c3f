"""Serving a call: check the token, read the request, do it, answer."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import Response

from toolfleet.api.calls.base import Call, Caller, Message
from toolfleet.api.calls.starts import StartRun, new_run_id
from toolfleet.api.calls.streams import END, Stream
from toolfleet.api.errors import ForbiddenError, UnauthorizedError
from toolfleet.api.feeds import Feeds
from toolfleet.api.intake import Intake
from toolfleet.api.requests import command_key, parse_call, read_body
from toolfleet.api.responses import json_response
from toolfleet.api.threads import Threads
from toolfleet_language.errors import InvalidError, ToolfleetError
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.store import tokens
from toolfleet_scheduler.store.tokens import ROLES, Role
from toolfleet_scheduler.views import RunEvent

_THREADS = 32
_SMALL_BYTES = 64 * 1024


class Endpoints:
    def __init__(self, operations: Operations) -> None:
        self.operations = operations
        self.limits = operations.store.rules.limits
        self._feeds = Feeds(operations)
        self.threads = Threads(_THREADS, "toolfleet-api")
        self._intake = Intake(operations, self.threads)

    def admit(self, request: Request, roles: tuple[Role, ...] = ROLES) -> Caller:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise UnauthorizedError("Send `Authorization: Bearer TOKEN`. `toolfleet token create` makes a token.")
        if (token := tokens.find(self.operations.store.connection, secret.strip())) is None:
            raise UnauthorizedError("The token is unknown, or has been revoked.")
        if token.role not in roles:
            raise ForbiddenError(f"This needs the role {' or '.join(roles)}, and the token's is {token.role}.")
        request.state.is_admitted = True
        return Caller(token.name, token.role)

    async def call(self, kind: type[Call[Any]], request: Request) -> Response:
        body = await self._body(kind, request)
        if kind is StartRun and (start := self._small_start(request, body)):
            admit = partial(self.admit, request, kind.route.roles)
            if view := await self._intake.start(start, request.headers.get("authorization", ""), admit):
                return json_response(view, kind.route.status)
            return await self.threads.run(self._perform, kind, request, lambda: start)
        return await self.threads.run(
            self._perform, kind, request, lambda: parse_call(kind, request, body, self.limits)
        )

    def _perform(self, kind: type[Call[Any]], request: Request, read_call: Callable[[], Call[Any]]) -> Response:
        caller = self.admit(request, kind.route.roles)
        call, operations = read_call(), self.operations
        if key := command_key(call, request):
            operations = Operations(operations.store, key)
        return json_response(call.perform(operations, caller), kind.route.status)

    def _small_start(self, request: Request, body: bytes) -> StartRun | None:
        """None for a bad one too, whose sender must show a token before being told what is wrong."""
        with suppress(InvalidError):
            if len(body) <= _SMALL_BYTES:
                call = parse_call(StartRun, request, body, self.limits)
                return replace(call, id=new_run_id(call.workflow)) if call.id is None else call
        return None

    async def stream(self, kind: type[Stream[Any]], request: Request) -> Response:
        body = await self._body(kind, request)
        await self.threads.run(self.admit, request, kind.route.roles)
        batches = parse_call(kind, request, body, self.limits).follow(self._feeds)
        # Taken before the answer begins, so that an unknown run gets its status code.
        first = await anext(batches)
        return EventSourceResponse(self._frames(request, first, batches), sep="\n")

    async def _frames(
        self, request: Request, first: list[Any], rest: AsyncGenerator[list[Any], None]
    ) -> AsyncIterator[bytes]:
        # A revoked token or an outage ends the stream without its last line. Opening it again gives the reason.
        async with aclosing(rest):
            with suppress(ToolfleetError):
                yield b"".join(map(_frame, first))
                async for batch in rest:
                    await self._feeds.threads.run(self.admit, request)
                    yield b"".join(map(_frame, batch))
                yield f"{END}\n\n".encode()

    async def _body(self, kind: type[Message], request: Request) -> bytes:
        if kind.route.method == "GET":
            return b""
        # Only a known caller may make us hold much. For a small body, one trip to a thread does everything.
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > _SMALL_BYTES:
            await self.threads.run(self.admit, request, kind.route.roles)
        return await read_body(request, self.limits.value_bytes + _SMALL_BYTES)

    def close(self) -> None:
        self.threads.close()
        self._feeds.close()


def _frame(item: object) -> bytes:
    id = b"id: %d\n" % item.id if isinstance(item, RunEvent) else b""
    return b"%bdata: %b\n\n" % (id, msgspec.json.encode(item))
