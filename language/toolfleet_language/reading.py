"""Text and JSON from files, standard input and arguments, within limits."""

import os
import re
import sys
from pathlib import Path
from typing import BinaryIO

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import Limits
from toolfleet_language.values import check_nesting, format_size, from_json


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            return _read(file, str(path), limit)
    except OSError as error:
        raise InvalidError(f"cannot read {path}: {error.strerror}") from None


def _read(file: BinaryIO, name: str, limit: int) -> str:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise InvalidError(f"{name} is larger than the limit of {format_size(limit)}")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidError(f"{name} is not UTF-8 text. Save it again with the encoding UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json_argument(text: str, limits: Limits = Limits()) -> Json:  # noqa: B008
    """The value of an option that takes JSON, `@file`, or `-` for standard input."""
    name, hint = "the value", ' Pass JSON such as \'{"name": "Ada"}\', @file, or - for standard input.'
    if text == "-":
        name, hint = "standard input", ""
        text = _read(sys.stdin.buffer, name, limits.value_bytes)
    elif text.startswith("@"):
        name, hint = text[1:], ""
        text = read_text(Path(os.path.expanduser(name)), limits.value_bytes)  # noqa: PTH111
    elif len(text) > limits.value_bytes:
        raise InvalidError(f"{name} is larger than the limit of {format_size(limits.value_bytes)}")
    if not text.strip():
        raise InvalidError(f"{name} is empty, and should be JSON.{hint}")
    try:
        value = from_json(text)
    except InvalidError as error:
        raise InvalidError(f"{name} is {error}{_near(text, str(error))}.{hint}") from None
    check_nesting(value, limits.nesting, name)
    return value


def _near(text: str, message: str) -> str:
    offset = re.search(r"\(byte (\d+)\)", message)
    if not offset:
        return ""
    before = text.encode(errors="replace")[: int(offset[1])].decode(errors="ignore")
    line = before.count("\n") + 1
    return f", on line {line} near {text[max(0, len(before) - 10) : len(before) + 10]!r}"
