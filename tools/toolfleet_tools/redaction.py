"""Blotting secrets out of text on the worker, as a sandbox's supervisor does inside."""

from collections.abc import Iterable

from toolfleet_tools.guest.redaction import Redactor


def redact(text: str, secrets: Iterable[str]) -> str:
    data = text.encode(errors="replace")
    return Redactor(list(secrets)).blot(data, len(data)).decode(errors="replace")
