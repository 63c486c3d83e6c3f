"""One HTTP request. Which hosts it reaches is for the sandbox to enforce, not for this code."""

import base64
import codecs
import json
import re
import socket
import ssl
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlsplit

from readable import readable

from toolfleet import PermanentError, RetryableError

MAX_BYTES = 5 * 2**20
SILENCE_SECONDS = 60
READING_METHODS = ("GET", "HEAD")
DECLARATIONS = {"html": rb"""<meta[^>]+charset=["']?([\w-]+)""", "xml": rb"""<\?xml[^>]+encoding=["']([\w-]+)"""}
Json = dict[str, Any]


def run(input: Json, config: Json, ctx: Any) -> Json:
    request = _request(input, config, ctx.idempotency_key)
    try:
        with _opener().open(request, timeout=SILENCE_SECONDS) as response:
            body = response.read(MAX_BYTES + 1)
            missing = response.length
    except (OSError, HTTPException) as error:
        raise _failure(request, error) from None
    if response.status >= 400 and not input.get("allow_error_status"):
        raise _refusal(request, response, body)
    shortfall = _shortfall(response, body, missing, input.get("format", "text"))
    # A write has happened by now, and an error would have it repeated.
    if shortfall and request.get_method() in READING_METHODS:
        raise shortfall
    text = "" if shortfall else _text(response, body, input.get("format", "text"))
    limit = int(input.get("max_chars", len(text)))
    is_cut = shortfall is not None or len(text) > limit
    return {
        "url": response.url,
        "status": response.status,
        "headers": _headers(response),
        "text": text[:limit],
        "json": None if is_cut else _json(response, body),
        "truncated": is_cut,
    }


def _request(input: Json, config: Json, idempotency_key: str) -> urllib.request.Request:
    method, body = input.get("method", "GET"), input.get("body")
    if method not in config.get("methods", READING_METHODS):
        raise PermanentError(
            f"{method} is not allowed. To allow it, give this tool: config: {{methods: [GET, {method}]}}"
        )
    headers = {"User-Agent": "toolfleet", "Accept": "*/*"}
    if method not in READING_METHODS:
        headers["Idempotency-Key"] = quote(idempotency_key, safe=":/@+=")
    if body is not None and not isinstance(body, str):
        body, headers["Content-Type"] = json.dumps(body), "application/json"
    request = urllib.request.Request(_url(input["url"]), None if body is None else body.encode(), method=method)
    for name, value in (*headers.items(), *input.get("headers", {}).items(), *config.get("headers", {}).items()):
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[\t -~]*", value):
            raise PermanentError(f"the header {name!r} must be one line of ASCII")
        request.add_header(name, value)
    return request


def _url(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            parts = parts._replace(netloc=parts.netloc.encode("idna").decode(), fragment="")
            return quote(parts.geturl(), safe="%/:=&?~+!$,;'@()*[]")
    except ValueError:
        pass
    raise PermanentError("url must look like https://example.com/page, with no login in it")


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        # A failure at the next address would look as if the write had not happened.
        if req.get_method() not in READING_METHODS:
            return None
        following = super().redirect_request(req, fp, code, msg, headers, newurl)
        if following:
            following.method = req.get_method()  # urllib would turn HEAD into GET.
        # Headers may hold a token that is meant for the first server alone.
        if following and urlsplit(newurl)[:2] != urlsplit(req.full_url)[:2]:
            following.headers = {name: req.headers[name] for name in ("User-agent", "Accept")}
        return following


class _Statuses(urllib.request.HTTPDefaultErrorHandler):
    def http_error_default(self, req: Any, fp: Any, code: int, msg: str, hdrs: Any) -> Any:
        return fp


def _opener() -> urllib.request.OpenerDirector:
    """Unlike the default one, it opens no `file:` or `ftp:` URL."""
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.ProxyHandler,
        urllib.request.UnknownHandler,
        urllib.request.HTTPHandler,
        urllib.request.HTTPSHandler,
        urllib.request.HTTPErrorProcessor,
        _Redirects,
        _Statuses,
    ):
        opener.add_handler(handler())
    return opener


def _failure(request: urllib.request.Request, error: Exception) -> Exception:
    cause = error.reason if isinstance(error, URLError) else error
    address = urlsplit(request.full_url).netloc
    message = f"cannot fetch from {address}: {cause}"
    if not urllib.request.getproxies() and [name for _, name in socket.if_nameindex()] == ["lo"]:
        return PermanentError(f'this tool has no network. To let it reach that host, give it: network: ["{address}"]')
    is_bad_redirect = isinstance(error, HTTPError)
    if is_bad_redirect or "Tunnel connection failed: 403" in message or isinstance(cause, ssl.SSLCertVerificationError):
        return PermanentError(message)
    if "Tunnel connection failed" in message or isinstance(cause, ConnectionRefusedError | socket.gaierror):
        return RetryableError(message)
    return ConnectionError(message)


def _refusal(request: urllib.request.Request, response: Any, body: bytes) -> Exception:
    excerpt = " ".join(_decode(response, body[:20_000]).split())[:500]
    message = f"{request.origin_req_host} answered {response.status} {response.reason}: {excerpt}"
    if response.status in (408, 429):
        return RetryableError(message)
    # After a server's error nobody knows whether a write happened.
    return PermanentError(message) if response.status < 500 else ConnectionError(message)


def _shortfall(response: Any, body: bytes, missing: int | None, format: str) -> Exception | None:
    """Why the body cannot be returned, if it cannot."""
    kind = response.headers.get_content_type()
    if len(body) > MAX_BYTES:
        return PermanentError(f"the response is over {MAX_BYTES >> 20} MiB")
    if missing:
        return ConnectionError("the response broke off")
    if format != "base64" and (kind == "application/pdf" or "\0" in _decode(response, body)):
        return PermanentError(f"the response is {kind}, not text. Fetch it with format: base64.")
    return None


def _headers(response: Any) -> dict[str, str]:
    # A cookie is a credential, and results are stored and shown.
    names = (name.lower() for name in response.headers if name.lower() != "set-cookie")
    return {name: ", ".join(response.headers.get_all(name)) for name in names}


def _text(response: Any, body: bytes, format: str) -> str:
    if format == "base64":
        return base64.b64encode(body).decode()
    text = _decode(response, body)
    return readable(text, response.url) if format == "text" and "html" in response.headers.get_content_type() else text


def _decode(response: Any, body: bytes) -> str:
    patterns = (pattern for kind, pattern in DECLARATIONS.items() if kind in response.headers.get_content_subtype())
    declared = next(filter(None, (re.search(pattern, body[:2048], re.IGNORECASE) for pattern in patterns)), None)
    try:
        charset = codecs.lookup(
            response.headers.get_content_charset() or (declared[1].decode() if declared else "utf-8")
        )
        # On the web, Latin-1 means Windows' superset of it, with curly quotes and the euro.
        text = body.decode("cp1252" if charset.name == "iso8859-1" else charset.name, errors="replace")
        return text.removeprefix("\ufeff")
    except LookupError:
        return body.decode(errors="replace")


def _json(response: Any, body: bytes) -> Any:
    if not response.headers.get_content_type().endswith("json"):
        return None
    try:
        return json.loads(_decode(response, body))
    except ValueError:
        return None
