"""Signed deliveries from other services."""

import hmac
import logging
import re
from collections.abc import Callable, Mapping
from hashlib import sha256
from urllib.parse import unquote_to_bytes

from toolfleet.api.errors import UnauthorizedError
from toolfleet.api.requests import parse_json
from toolfleet_language.definitions.bundle import WebhookTrigger, Workflow
from toolfleet_language.definitions.common import Json
from toolfleet_language.environment import Environment
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_language.limits import Limits
from toolfleet_language.values import as_text
from toolfleet_scheduler.operations import Operations

Secrets = Callable[[str], Mapping[str, str]]
"""From a webhook's slug to the variables that its secret may read."""
log = logging.getLogger("toolfleet.api")
_CREDENTIAL = re.compile(r"auth|cookie|token|secret|password|signature|credential|session|jwt|(api|access)[-_]?key")


class _Headers(dict[str, str]):
    """A template may spell a name as the sender's manual does."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())


class Hook:
    def __init__(self, operations: Operations, slug: str, secrets: Secrets) -> None:
        self._operations = operations
        workflow, self._trigger = operations.webhook(slug)
        self._secret = _secret(workflow, self._trigger, secrets)

    def receive(self, body: bytes, headers: Mapping[str, str]) -> str | None:
        """The run that this delivery started, now or before; None if the filter turned it away."""
        trigger = self._trigger
        header = "X-Hub-Signature-256" if trigger.verify == "github" else trigger.signature_header
        given = headers.get(header.lower(), "").strip().lower().removeprefix("sha256=")
        if not hmac.compare_digest(given.encode(), hmac.new(self._secret, body, sha256).hexdigest().encode()):
            raise UnauthorizedError(f"{header} must hold the hex SHA-256 HMAC of the body, under the webhook's secret.")
        payload = _payload(body, self._operations.store.rules.limits)
        harmless = _Headers(
            pair for pair in headers.items() if pair[0] != header.lower() and not _CREDENTIAL.search(pair[0])
        )
        # Only the body is signed, so only the body can tell a new delivery from a replay.
        return self._operations.receive_webhook(trigger.slug, payload, harmless, sha256(body).hexdigest())


def _secret(workflow: Workflow, trigger: WebhookTrigger, secrets: Secrets) -> bytes:
    try:
        secret = Environment([(workflow.env, {})], secrets(trigger.slug)).render(trigger.secret, {})
        if secret is None or not as_text(secret).strip():
            raise InvalidError("it is empty")
    except InvalidError as error:
        # The sender is a stranger so far, and is not told the names of variables.
        log.error('The secret of the webhook "%s" is read by this server, and %s', trigger.slug, error)
        raise UnavailableError("This webhook has no secret yet. The server's log says why.") from None
    return as_text(secret).encode()


def _payload(body: bytes, limits: Limits) -> Json:
    # By default GitHub sends its JSON as the one field of a form.
    if body.startswith(b"payload="):
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    return parse_json(body, limits)
