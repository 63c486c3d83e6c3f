"""Blotting secrets out of what a tool prints and raises."""

import json
import re

BLOT = b"[secret]"
_BACKSLASHES = rb"\\{0,16}+"
"""Their number varies, since text may be escaped twice."""
_TELLING_LINE = 16
_LONGEST_ESCAPE = 16
"""Bytes that one character can take, as in %F0%9F%98%80."""


class Redactor:
    def __init__(self, secrets: list[str]) -> None:
        # Pretty-printers take a key of many lines apart.
        lines = (line for secret in secrets for line in secret.splitlines() if len(line) >= _TELLING_LINE)
        self._secrets = {secret.strip() for secret in (*secrets, *lines)} - {""}
        self.margin = _LONGEST_ESCAPE * max(map(len, self._secrets), default=0)
        """How far past a cut the text must go on, for a secret that lies across the cut to be found."""

    def blot(self, text: bytes, limit: int) -> bytes:
        """The first `limit` bytes of `text`, less every secret that begins in them."""
        if not text:
            return b""
        pieces = []
        position = 0
        for start, end in sorted(span for secret in self._secrets for span in _spans(secret, text)):
            if start >= limit:
                break
            if start >= position:
                pieces += [text[position:start], BLOT]
            position = max(position, end)
        return b"".join((*pieces, text[position:limit]))


def _spans(secret: str, text: bytes) -> list[tuple[int, int]]:
    # Compiling is slow, and a secret's letters and digits are the same in every spelling.
    if not all(word.encode() in text for word in re.findall("[A-Za-z0-9]+", secret)):
        return []
    pattern = b"".join(map(_spellings, secret))
    return [match.span(1) for match in re.finditer(b"(?=(%s))" % pattern, text) if match[1]]


def _spellings(character: str) -> bytes:
    """A pattern for one character: as it is, or as JSON, `repr` or a URL escapes it. Encoders differ in which do."""
    raw = character.encode(errors="replace")
    if raw.isalnum():
        return raw
    escapes = {
        json.dumps(character)[1:-1],
        ascii(character)[1:-1],
        repr(raw)[2:-1],
        f"\\u{ord(character):04x}",
        "".join(f"%{byte:02x}" for byte in raw),
        character.replace(" ", "+"),
    }
    spellings = {spelling.lstrip(b"\\") for spelling in (raw, *(each.encode(errors="replace") for each in escapes))}
    longest_first = sorted(spellings, key=len, reverse=True)
    patterns = (_BACKSLASHES.join(map(re.escape, spelling.split(b"\\"))) for spelling in longest_first)
    return b"%s(?i:%s)" % (_BACKSLASHES, b"|".join(patterns))
