"""A real HTTP server on loopback that speaks every provider's streaming protocol.

    def respond(request):
        if not request.results:
            return Answer(calls=[ToolCall("charge", {"order": "A1"})])
        return Answer(f"Charged: {request.results[-1]}")

    with ModelServer(respond) as server:
        model = server.model("anthropic")  # the keys of a `model`
        ...
        assert len(server.requests) == 2 and server.tokens_served < 500

`respond` runs on the request's own thread. Four characters are one token. Like a real provider, the server cuts a
reply at `max_tokens`, and answers 400 to a tool name, call id or missing result that a provider would refuse.
"""

import json
import re
import select
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_protocols import PROTOCOLS, ToolCall

PROVIDERS = ("openai", "anthropic", "google", "groq", "ollama", "openai-compatible")
API_KEY = "sk-test-4f9a1c7e"
CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: Sequence[ToolCall] = ()
    thinking: str = ""
    signature: str = "c2lnbmF0dXJl"
    """Goes with `thinking`. Base64, because Google's are bytes."""
    status: int = 200
    error: str = "Something went wrong."
    error_code: str | None = None
    retry_after: float | None = None
    delay: float = 0.0
    gate: threading.Event | None = None
    """Nothing is sent until it is set."""
    last_gate: threading.Event | None = None
    """All but the end of the reply is sent, and the end once this is set."""
    broken: bool = False
    """The stream stops before the end of the reply."""
    report_usage: bool = True


@dataclass
class Request:
    """What a client sent, in the same terms for every provider."""

    protocol: str
    headers: dict
    body: dict
    model: str = ""
    system: str = ""
    tools: dict = field(default_factory=dict)
    """Each tool's description, by name."""
    tool_choice: str = "auto"
    """`auto`, `none`, `required` or `tool:NAME`."""
    max_tokens: int | None = None
    prompts: list = field(default_factory=list)
    replies: list = field(default_factory=list)
    """The text of earlier replies."""
    calls: list = field(default_factory=list)
    """Of all earlier replies, as are `results` and `signatures`."""
    results: list = field(default_factory=list)
    result_ids: list = field(default_factory=list)
    signatures: list = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0
    """Both count as served once `respond` has returned a reply, even if the client never reads it."""
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set if the client hung up during a delay or at a gate."""


class ModelServer:
    def __init__(self, respond: Callable[[Request], Answer] = lambda request: Answer("Hello."), port: int = 0):
        self.respond = respond
        self.requests: list[Request] = []
        self.connections = 0
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.owner = self
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def port(self) -> int:
        return self._http.server_port

    @property
    def tokens_served(self) -> int:
        return sum(request.input_tokens + request.output_tokens for request in list(self.requests))

    def url(self, provider: str = "openai-compatible") -> str:
        return f"http://127.0.0.1:{self.port}" + ("" if provider in ("anthropic", "google", "groq") else "/v1")

    def model(self, provider: str = "openai-compatible", **keys) -> dict:
        names = {"openai": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-5", "google": "gemini-3.5-flash-lite"}
        name = names.get(provider, "test-model")
        return {"provider": provider, "model": name, "api_key": API_KEY, "api_url": self.url(provider)} | keys

    def wait_for_requests(self, count: int, timeout: float = 120) -> list[Request]:
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, timeout)
            assert arrived, f"{len(self.requests)} of {count} requests arrived"
            return list(self.requests)

    def close(self) -> None:
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with self.server.owner._changed:
            self.server.owner.connections += 1
        try:
            super().handle()
        except ConnectionError:
            return

    def do_POST(self):
        owner = self.server.owner
        raw = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(raw) < length or owner._closing.is_set():
            raise ConnectionError
        protocol = next((name for name, (path, _, _) in PROTOCOLS.items() if re.match(path, self.path)), None)
        if protocol is None:
            self._send_error("chat", Answer(status=404, error=f"No route {self.path}"))
            return
        _, read, write = PROTOCOLS[protocol]
        request = Request(protocol, {name.lower(): value for name, value in self.headers.items()}, json.loads(raw))
        request.model = request.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]
        read(request)
        with owner._changed:
            owner.requests.append(request)
            number = len(owner.requests)
            owner._changed.notify_all()
        answer = _refusal(request) or _ask(owner.respond, request)
        if answer.status == 200:
            answer, cut = _serve(answer, request, number)
        self._wait(request, answer.gate, answer.delay)
        if answer.status != 200:
            self._send_error(protocol, answer)
            return
        body, end = write(request, answer, cut)
        self._send_headers(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self._send_events(body)
        self._wait(request, answer.last_gate)
        self._send_events([] if answer.broken else end, last=True)

    def _wait(self, request, gate, delay=0.0):
        until = time.monotonic() + delay
        hang_up = select.poll()
        hang_up.register(self.connection, select.POLLIN)
        while (left := until - time.monotonic()) > 0 or (gate and not gate.is_set()):
            if hang_up.poll(1000 * min(left, 1) if left > 0 else 20) or self.server.owner._closing.is_set():
                request.abandoned.set()
                raise ConnectionError

    def _send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_events(self, events, last=False):
        text = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            if isinstance(event, dict)
            else f"data: {event}\n\n"
            for event in events
        ).encode()
        self.wfile.write((b"%x\r\n%s\r\n" % (len(text), text) if text else b"") + (b"0\r\n\r\n" if last else b""))

    def _send_error(self, protocol, answer):
        kind = answer.error_code or _ERROR_TYPES.get(answer.status, "api_error")
        body = {
            "anthropic": {"type": "error", "error": {"type": kind, "message": answer.error}},
            "google": {"error": {"code": answer.status, "message": answer.error, "status": answer.error_code}},
        }.get(protocol, {"error": {"message": answer.error, "type": kind, "code": answer.error_code}})
        text = json.dumps(body).encode()
        waiting = {} if answer.retry_after is None else {"Retry-After": f"{answer.retry_after:g}"}
        self._send_headers(answer.status, {"Content-Type": "application/json", "Content-Length": len(text)} | waiting)
        self.wfile.write(text)


_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


def _ask(respond, request):
    try:
        return respond(request)
    except Exception:
        traceback.print_exc()
        return Answer(status=400, error=f"The test's callback raised: {traceback.format_exc(limit=-1)}")


def _refusal(request):
    ids = [call.id for call in request.calls]
    names = [*request.tools, *(call.name for call in request.calls)]
    problems = {
        "A tool's name is invalid.": not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names),
        "Call ids must be present and unique.": not all(ids) or len(set(ids)) < len(ids),
        "Every call needs exactly one result.": ids != request.result_ids,
    }
    return next((Answer(status=400, error=problem) for problem, found in problems.items() if found), None)


def _tokens(*texts):
    return -(-sum(map(len, texts)) // CHARACTERS_PER_TOKEN)


def _serve(answer, request, number):
    """The answer as far as `max_tokens` lets it go, and whether it was cut. Counts the tokens."""
    room = (request.max_tokens or 10**9) * CHARACTERS_PER_TOKEN
    arguments = [c.arguments if isinstance(c.arguments, str) else json.dumps(c.arguments) for c in answer.calls]
    kept = []
    for text in (answer.thinking, answer.text, *arguments):
        kept.append(text[:room] if room >= 0 else None)
        room -= len(text)
    calls = [
        ToolCall(call.name, text, f"call_{number}_{position}" if call.id is None else call.id)
        for position, (call, text) in enumerate(zip(answer.calls, kept[2:], strict=True))
        if text is not None
    ]
    history = [*request.prompts, *request.replies, *request.results, *(json.dumps(c.arguments) for c in request.calls)]
    request.input_tokens = max(_tokens(request.system, *request.tools, *request.tools.values(), *history), 1)
    request.output_tokens = max(_tokens(*filter(None, kept)), 1)
    return replace(answer, thinking=kept[0], text=kept[1] or "", calls=calls), room < 0
