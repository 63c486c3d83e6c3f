"""Where a model's requests go, and what credentials go with them."""

import logging
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2

from toolfleet_language.definitions.agents import KEY_VARIABLES, Model, Provider
from toolfleet_worker.models.failure import key_advice, misconfigured

_DEFAULT_URLS: dict[Provider, str] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com",
    "groq": "https://api.groq.com",
    "ollama": "http://localhost:11434/v1",
}
_ADDED_BY_SDK: dict[Provider, tuple[str, ...]] = {
    "openai": ("/responses",),
    "anthropic": ("/messages", "/v1"),
    "google": ("/v1beta",),
    "groq": ("/chat/completions", "/openai/v1"),
    "ollama": ("/chat/completions",),
    "openai-compatible": ("/chat/completions",),
}
_KEY_HEADERS: dict[Provider, str] = {"anthropic": "x-api-key", "google": "x-goog-api-key"}
_PROTOCOL_HEADERS = frozenset(
    {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "transfer-encoding"}
    | {"user-agent", "anthropic-version", "anthropic-beta", "x-goog-api-client"}
)
_CONNECT_SECONDS = 10.0


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    def http_client(self, library: Any = httpx2) -> Any:
        """`library` is httpx2, or httpx for an SDK that still uses it."""
        # It logs each URL, which may have come from the environment.
        logging.getLogger(library.__name__).setLevel(logging.WARNING)
        return library.AsyncClient(
            # The turn's time-out covers the rest, and the worker's slots bound the connections.
            timeout=library.Timeout(None, connect=_CONNECT_SECONDS),
            limits=library.Limits(max_connections=None, max_keepalive_connections=256),
            event_hooks={"request": [self._authorize]},
        )

    async def _authorize(self, request: httpx2.Request) -> None:
        """SDKs add keys, account ids and whole headers from the environment. Only the model's own may leave."""
        for name in set(request.headers) - _PROTOCOL_HEADERS:
            del request.headers[name]
        request.headers.update(self.headers)


def endpoint_of(model: Model) -> Endpoint:
    url = _base_url(model)
    extra = model.params.get("extra_headers", {})
    if not isinstance(extra, dict):
        raise misconfigured(model, "has params.extra_headers that is not a mapping.")
    headers = _credentials(model, url) | {name.lower(): str(value).strip() for name, value in extra.items()}
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise misconfigured(
            model, f"has a key or header with a character that HTTP forbids. {key_advice(model)}", "auth"
        )
    return Endpoint(url, headers)


def _base_url(model: Model) -> str:
    url = (model.api_url or _DEFAULT_URLS.get(model.provider, "")).strip().rstrip("/")
    if not url.lower().startswith(("http://", "https://")):
        raise misconfigured(model, "needs an api_url that begins with http:// or https://.")
    try:
        path = httpx2.URL(url).path
    except httpx2.InvalidURL:
        raise misconfigured(model, "has an api_url that is not a valid URL.") from None
    if model.provider == "ollama" and path == "/":
        return f"{url}/v1"
    for suffix in _ADDED_BY_SDK[model.provider]:
        url = url.removesuffix(suffix)
    return url


def _credentials(model: Model, url: str) -> dict[str, str]:
    headers = {}
    if (address := urlsplit(url)).username:
        login = unquote(f"{address.username}:{address.password or ''}")
        headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    if key := (model.api_key or "").strip():
        name = _KEY_HEADERS.get(model.provider)
        headers |= {name: key} if name else {"authorization": f"Bearer {key}"}
    elif model.provider in KEY_VARIABLES and not model.api_url:
        raise misconfigured(model, f"has no key. {key_advice(model)}", "auth")
    return headers
