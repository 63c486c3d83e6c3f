"""Turns what pydantic-ai and the SDKs raise into a `ModelFailure`."""

import re

from pydantic_ai import exceptions as library

from toolfleet_language.definitions.agents import Model
from toolfleet_language.definitions.common import Json
from toolfleet_worker.models.endpoint import Endpoint
from toolfleet_worker.models.failure import FailureKind, ModelFailure, key_advice

_KINDS: tuple[tuple[type[Exception], FailureKind], ...] = (
    (library.ModelAuthenticationError, "auth"),
    (library.ModelQuotaExceededError, "quota"),
    (library.ModelContextWindowExceededError, "context_window"),
    (library.ModelRateLimitError, "rate_limit"),
    (library.ModelTimeoutError, "timeout"),
    (library.ModelRequestRejectedError, "rejected"),
    (library.ContentFilterError, "rejected"),
    (library.UserError, "rejected"),
)
_HEADLINES: dict[FailureKind, str] = {
    "auth": "refused the key",
    "quota": "has no quota or credit left",
    "context_window": "has a full context window",
    "rate_limit": "is rate limited",
    "timeout": "timed out",
    "rejected": "rejected the request",
    "unavailable": "is unavailable",
}
_FULL_WINDOW = re.compile(r"exceed\w* .{0,40}context[ _](size|window|length)", re.IGNORECASE)
"""As llama.cpp and other local servers put it."""
_OVERLOADED = 529
_DETAIL_LENGTH = 500


def diagnose(error: Exception, model: Model, endpoint: Endpoint) -> ModelFailure:
    status = error.status_code if isinstance(error, library.ModelHTTPError) else None
    detail = _redact(_detail(error), model, endpoint)[:_DETAIL_LENGTH].strip().rstrip(".")
    kind = _kind(error, status, detail)
    message = f'Model "{model.label}" {_HEADLINES[kind]}{f" (HTTP {status})" if status else ""}'
    # A provider's words about a wrong key often quote a part of it.
    message += f": {detail}." if detail and (kind != "auth" or status == 403) else "."
    return ModelFailure(
        f"{message} {_advice(error, kind, model)}".rstrip(),
        kind,
        retry_after=error.retry_after if isinstance(error, library.ModelAPIError) else None,
        may_have_spent=_may_have_spent(error, status),
    )


def _kind(error: Exception, status: int | None, detail: str) -> FailureKind:
    kind = next((kind for category, kind in _KINDS if isinstance(error, category)), None)
    if kind in (None, "rejected") and _FULL_WINDOW.search(detail):
        return "context_window"
    return kind or ("rejected" if status and status < 500 and status != 409 else "unavailable")


def _may_have_spent(error: Exception, status: int | None) -> bool:
    if isinstance(error, library.ModelAPIError) and error.in_stream:
        return True
    if status is not None:
        # Any other server error may come from a proxy that gave up on a model which went on.
        return status == 408 or (status >= 500 and status != _OVERLOADED)
    if isinstance(error, library.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    return not isinstance(error, library.UserError)


def _advice(error: Exception, kind: FailureKind, model: Model) -> str:
    if kind == "auth":
        return key_advice(model)
    if kind == "context_window":
        return "Shorten the prompt or the tools' results, lower params.max_tokens, or use a model with a larger window."
    if isinstance(error, library.ModelNotFoundError):
        return f"Check the model's name{' and api_url' if model.api_url else ''}."
    if isinstance(error, library.ModelConnectionError) and error.phase == "connect":
        return "Check that the worker can reach the model's api_url."
    return ""


def _detail(error: Exception) -> str:
    body: Json = error.body if isinstance(error, library.ModelAPIError) else None
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    if isinstance(error, library.ModelHTTPError):
        return str(body or "")
    return body if isinstance(body, str) else str(error) or type(error).__name__


def _redact(text: str, model: Model, endpoint: Endpoint) -> str:
    for secret in (endpoint.url, *endpoint.headers.values(), (model.api_key or "").strip()):
        if secret:
            # Local servers take dummy keys such as "x", which must not blot out letters.
            text = re.sub(rf"\b{re.escape(secret)}\b" if len(secret) < 8 else re.escape(secret), "[redacted]", text)
    return text
