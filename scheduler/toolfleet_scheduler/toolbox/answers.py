"""A model's final answer, and tool results that are too long for it."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from toolfleet_language.definitions.common import Json, Schema
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import to_json

RESULT_LIMIT = 30_000
"""Characters: about 8,000 tokens."""

_FENCED = re.compile(r"^ *```(?:[A-Za-z][\w-]*\s)?(.*?)```[ \r]*$", re.DOTALL | re.MULTILINE)
_OPENER = re.compile(r"[{\[]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)


def answer_instructions(schema: Schema) -> str:
    return (
        "When you have finished, give your final answer as one JSON value with no other text. "
        f"It must be valid under this JSON Schema:\n{to_json(schema)}"
    )


def read_answer(text: str) -> Json:
    """The one JSON value in a reply, which may have a code fence or sentences around it."""
    with suppress(msgspec.DecodeError):
        return decode(text.strip())
    try:
        values = {to_json(value): value for value in _fenced_values(text) or map(decode, _candidates(text))}
    except msgspec.DecodeError as error:
        problem = f"is not valid JSON ({error})"
    else:
        if len(values) == 1:
            return values.popitem()[1]
        problem = "holds more than one JSON value" if values else "holds no JSON"
    raise InvalidError(f"Your answer {problem}. Reply with exactly one JSON value and no other text.")


def shorten(text: str, limit: int = RESULT_LIMIT) -> str:
    """The head and tail of the text, in at most `limit` characters, with a mark between them."""
    if len(text) <= limit:
        return text
    kept = max(limit - len(_mark(len(text), len(text))), 0)
    tail = kept // 3
    return text[: kept - tail] + _mark(len(text) - kept, len(text)) + text[len(text) - tail :]


def decode(text: str) -> Json:
    """JSON that a model wrote. Every fault in it is a `DecodeError`."""
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None


def _mark(left_out: int, whole: int) -> str:
    return f"\n[... {left_out:,} of {whole:,} characters left out ...]\n"


def _fenced_values(text: str) -> list[Json]:
    values = []
    for block in _FENCED.findall(text):
        with suppress(msgspec.DecodeError):
            values.append(decode(block))
    return values


def _candidates(text: str) -> list[str]:
    """What is meant as JSON. Prose has brackets too ("see [1]"), so spans that hold a key or a string come first."""
    spans = list(_bracketed(text))
    return [span for span in spans if '"' in span] or spans


def _bracketed(text: str) -> Iterator[str]:
    """The outermost spans only: a whole object inside a broken one is not the answer."""
    end = 0
    while opener := _OPENER.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opener.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                end = token.end()
                break
        yield text[opener.start() : end]
