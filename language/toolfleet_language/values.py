"""JSON values, durations and sizes."""

import gc
import hashlib
import math
import re

import msgspec

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import MIB

_LARGE = 2**17
_HOLDERS = (dict, list)
_SECONDS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400.0),
}
_LONGEST_SECONDS = 100 * 365 * 86400
_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
_DURATION_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_SIZE = re.compile(rf"({_NUMBER})\s*(?:([kmgt])i?)?b?")


def to_json(value: Json) -> str:
    """Compact JSON. As in a tool's result, dates and decimals become strings, and NaN null."""
    return _encode(value, sort_keys=False).decode()


def from_json(text: str | bytes) -> Json:
    # JSON has no cycles, and the collector would go through a large value again and again as it grows.
    if pauses_collector := len(text) > _LARGE and gc.isenabled():
        gc.disable()
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise InvalidError("nested too deeply") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidError(f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    finally:
        if pauses_collector:
            gc.enable()


def as_text(value: Json) -> str:
    """A string as it is, and all else as JSON."""
    return value if isinstance(value, str) else to_json(value)


def is_whole_float(value: object) -> bool:
    """Such as the 3.0 of `6 / 2`. Above 2^53 every float is whole, and none stands for an integer."""
    return isinstance(value, float) and value.is_integer() and abs(value) <= 2**53


def as_label(value: Json) -> str:
    """As `as_text`, but the same for 3.0 as for 3."""
    return as_text(int(value) if is_whole_float(value) else value)


def digest(value: Json) -> str:
    """A hash that ignores the order of keys."""
    return hashlib.sha256(_encode(value, sort_keys=True)).hexdigest()


def _encode(value: Json, *, sort_keys: bool) -> bytes:
    try:
        return msgspec.json.encode(value, order="deterministic" if sort_keys else None)
    except (TypeError, ValueError, RecursionError, msgspec.EncodeError) as error:
        raise InvalidError(f"the value is not JSON: {error}") from None


def shown(value: Json, width: int = 80) -> str:
    """A value as a message quotes it."""
    text = to_json(value)
    return text if len(text) <= width else f"{text[:width]}..."


def parse_duration(value: object) -> float:
    """Seconds, from `500ms`, `1h30m`, `5 minutes` or a number of seconds."""
    if isinstance(value, str) and re.match(r"[\d.\s]+M(?![A-Za-z])", value):
        raise InvalidError(f"{shown(value)} could be minutes or months. Write minutes as 5m, and a month as 30d.")
    seconds = _seconds(value)
    if not 0 <= seconds <= _LONGEST_SECONDS:
        raise InvalidError(
            f"{shown(value)} is not a duration from 0 to 100 years. Write it as 500ms, 30s, 5m, 1h30m or 2d."
        )
    return float(seconds)


def _seconds(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value.strip().lower() if isinstance(value, str) else ""
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _DURATION_PART.sub("", text):
        return math.nan
    return sum(float(count) * _SECONDS.get(unit, math.nan) for count, unit in _DURATION_PART.findall(text))


def format_duration(seconds: float) -> str:
    """Such as `250ms`, `1.5s` or `1h30m`."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    rest, text = round(seconds), ""
    for unit in "dhms":
        count, rest = divmod(rest, int(_SECONDS[unit]))
        text += f"{count}{unit}" if count else ""
    return text


def parse_size(value: object) -> int:
    """Bytes, from `256m`, `1g`, `512MiB` or a number of bytes. Units are powers of 1024."""
    match = _SIZE.fullmatch(str(value).strip().lower())
    if not match:
        raise InvalidError(f"{shown(value)} is not a size. Write it as 256m, 1g or 512MiB.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def format_size(size: int) -> str:
    return f"{size / MIB:g} MiB" if size >= MIB else f"{size} bytes"


def check_nesting(value: Json, limit: int, name: str) -> int:
    """How deep the value's lists and objects nest, if that is no more than `limit`."""
    level = [value]
    for depth in range(limit + 1):
        holders = [held for held in level if isinstance(held, _HOLDERS)]
        if not holders:
            return depth
        level = [member for held in holders for member in (held.values() if isinstance(held, dict) else held)]
    raise InvalidError(f"{name} is nested more than {limit} deep")
