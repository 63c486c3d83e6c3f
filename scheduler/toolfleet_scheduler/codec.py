"""Records to JSON text and back."""

from functools import cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_encoder = msgspec.json.Encoder()


def encode(value: object) -> str:
    return _encoder.encode(value).decode()


def decode(text: str, kind: type[T]) -> T:
    decoded: T = _decoder(kind).decode(text)  # type: ignore[arg-type]
    return decoded


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)
