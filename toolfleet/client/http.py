"""Through the HTTP API."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing, contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import msgspec

from toolfleet.api.calls.base import PREFIX, Call, Message, T
from toolfleet.api.calls.starts import MOST_PER_BATCH
from toolfleet.api.calls.streams import END, Stream
from toolfleet.api.errors import Refusal
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError
from toolfleet_language.limits import MIB
from toolfleet_language.values import to_json
from toolfleet_scheduler.store.connection import address

_TIMEOUT = httpx.Timeout(60.0, connect=5.0)
"""An idle stream is pinged well within it."""
_AT_ONCE = 8
_BATCH_BYTES = 8 * MIB
_ID_BYTES = 204
_PASSING = (408, 429, 502, 503, 504)


class Http:
    def __init__(self, url: str, token: str) -> None:
        self._address = address(url)
        # httpx would quote the token in its own error.
        if not (token := token.strip()) or not (token.isascii() and token.isprintable()):
            raise InvalidError("The API needs token=..., as `toolfleet token create` prints it.")
        try:
            self._client = httpx.AsyncClient(
                base_url=self._address.rstrip("/").removesuffix(PREFIX) + PREFIX,
                headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
                timeout=_TIMEOUT,
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            )
        except httpx.InvalidURL as error:
            raise InvalidError(f"{self._address} is not a URL: {error}") from None
        # httpx's pool slows down with the square of the requests that wait in it.
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def ask(self, call: Call[T]) -> T:
        async with self._turns:
            with self._translating():
                response = await self._client.send(self._request(call))
        if not response.is_success:
            raise self._refusal(response)
        return self._decode(response.content, call.answer_type())

    async def follow(self, stream: Stream[T]) -> AsyncGenerator[T, None]:
        kind, is_whole = stream.answer_type(), False
        with self._translating():
            async with aclosing(await self._client.send(self._request(stream), stream=True)) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._refusal(response)
                async for line in _lines(response):
                    if line.startswith(b"data:"):
                        yield self._decode(line.removeprefix(b"data:"), kind)
                    is_whole |= line == END.encode()
        if not is_whole:
            raise UnavailableError(f"The API at {self._address} broke off a stream.")

    def _request(self, message: Message) -> httpx.Request:
        if self._client.is_closed:
            raise InvalidError("This client is closed.")
        route = message.route
        fields = msgspec.json.decode(to_json(message), type=dict[str, msgspec.Raw])
        for name in route.path_fields:
            del fields[name]
        path = route.path.format_map({name: _segment(getattr(message, name)) for name in route.path_fields})
        if route.method == "GET":
            return self._client.build_request("GET", path, params={name: getattr(message, name) for name in fields})
        trace = fields.pop("traceparent", None)
        headers = {"traceparent": msgspec.json.decode(trace)} if trace else {}
        return self._client.build_request("POST", path, content=msgspec.json.encode(fields), headers=headers)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            reason = str(error).rstrip(".") or type(error).__name__
            raise UnavailableError(f"Cannot use the API at {self._address}: {reason}.") from None

    def _decode(self, data: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.DecodeError as error:
            raise ToolfleetError(f"{self._address} does not answer as Toolfleet's API does: {error}") from None

    def _refusal(self, response: httpx.Response) -> ToolfleetError:
        try:
            return msgspec.json.decode(response.content, type=Refusal).as_error()
        except msgspec.DecodeError:  # A proxy answers in its own way.
            kind = UnavailableError if response.status_code in _PASSING else ToolfleetError
            return kind(f"{self._address} answered {response.status_code} {response.reason_phrase}.")

    async def glance(self, run: str) -> None:
        """A look costs a request, and waits that begin together share one."""

    def batches(self, inputs: Sequence[Json]) -> list[slice]:
        firsts, size = [0], 0
        for index, input in enumerate(inputs):
            own = len(to_json(input).encode()) + _ID_BYTES
            if size and (size + own > _BATCH_BYTES or index - firsts[-1] == MOST_PER_BATCH):
                firsts.append(index)
                size = 0
            size += own
        return list(map(slice, firsts, [*firsts[1:], len(inputs)]))

    async def attend(self, run: str) -> None:
        """The server's fleet does."""

    async def remember_project(self, bundle: Bundle, root: Path) -> None:
        """The fleet's workers have their own environment."""

    async def close(self) -> None:
        await self._client.aclose()


def _segment(text: str) -> str:
    # Dots too, or httpx would read `..` as the folder above.
    return quote(str(text), safe="").replace(".", "%2E")


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """httpx's own would also split at U+2028 and its kin, which JSON holds unescaped."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
