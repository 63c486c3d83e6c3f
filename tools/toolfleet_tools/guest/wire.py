"""What the worker, the supervisor and the harnesses say to each other.

A message is a line of lengths and then that many bytes for each part; its first part is a JSON header.
A frame is a message on one line of base64, which a container's log leaves intact.
"""

from __future__ import annotations

import binascii
import json
import os
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FRAME_MARK = b"toolfleet-frame"
REPLY_FD = 3
PROCESS_LIMIT = 256
PROXY_PORT = 3128
GATE_SOCKET = "proxy.sock"
GATE_REFUSALS = "refusals"
GUEST_UID = 60999
"""In a range that distributions leave unused, so that it owns nothing on the host."""


class Settings(SimpleNamespace):
    """What a supervisor knows before its call arrives."""

    deno: list[str]
    """The command that starts the TypeScript harness; empty for Python."""
    layer: str | None
    preload: list[str]
    scratch: str
    writable: list[str]
    readable: list[str]
    network: str
    gate: str | None
    memory: int
    cpus: float
    value_bytes: int
    log_bytes: int
    is_isolated: bool
    needs_watchdog: bool
    """Nothing outside enforces the limits."""
    adoptable: bool
    """The call goes on when stdin ends."""
    record: int | None
    """An open file in which to note that the call never began."""


class Outcome:
    def __init__(
        self, ending: str, message: str = "", traceback: str = "", output: bytes = b"", state: bytes = b""
    ) -> None:
        self.ending = ending
        self.message = message
        self.traceback = traceback
        self.output = output
        self.state = state

    def saying(self, message: str) -> Outcome:
        return Outcome(self.ending, message, self.traceback, self.output, self.state)


def pack(header: dict[str, Any], *parts: bytes) -> bytes:
    everything = (json.dumps(header).encode(), *parts)
    lengths = " ".join(str(len(part)) for part in everything)
    return b"".join((lengths.encode(), b"\n", *everything))


def unpack(message: bytes | bytearray) -> tuple[dict[str, Any], list[bytes]] | None:
    """The header and the other parts, or None while the message is incomplete."""
    start = message.find(b"\n") + 1
    lengths = [int(length) for length in message[:start].split()]
    if not start or len(message) < start + sum(lengths):
        return None
    parts = []
    with memoryview(message) as view:
        for length in lengths:
            parts.append(bytes(view[start : start + length]))
            start += length
    return json.loads(parts[0]), parts[1:]


def frame(kind: str, header: dict[str, Any], *parts: bytes) -> bytes:
    message = pack(header, *parts)
    text = binascii.b2a_base64(message)
    return b"\n%s %s %d %d %s" % (FRAME_MARK, kind.encode(), len(message), binascii.crc32(message), text)


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]
