"""The worker's side of the protocol: requests out, frames in."""

import binascii
from typing import Any

import msgspec

from toolfleet_tools.guest import wire
from toolfleet_tools.sandbox.contract import Request, Result

_NOISE_BYTES = 2000


def encode_request(request: Request, start_by: float) -> bytes:
    code = request.code
    call = {
        "action": request.action,
        "function": request.function,
        "entry": code.entry,
        "files": code.files,
        "has_neighbours": len(code.files) > 1,
        "origin": code.origin,
        "first_line": code.first_line,
        "class_name": code.class_name,
        "config": request.config,
        "env": dict(request.env),
        "idempotency_key": request.idempotency_key,
        "attempt": request.attempt,
        "run_id": request.run_id,
        "resources": dict(request.resources),
        "secrets": request.secrets,
        "ports": [port for port, _, _ in request.forwards],
        "timeout": request.timeout,
        "start_by": start_by,
    }
    return wire.pack(call, request.input.encode(), (request.state or "").encode())


class Transcript:
    """What a supervisor has written so far. Reading its output again from the start does no harm."""

    def __init__(self) -> None:
        self.clock: float | None = None
        """The supervisor's monotonic time when it became ready."""
        self.started = False
        self.result: Result | None = None
        self._noise = b""
        self._line = bytearray()

    @property
    def noise(self) -> str:
        """The last of what was not a frame, which says why a supervisor could not start."""
        return self._noise.decode(errors="replace").strip()

    def rewind(self) -> None:
        self._noise = b""
        self._line.clear()

    def feed(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line += end
            self._take(bytes(self._line))
            self._line.clear()
        self._line += rest

    def _take(self, line: bytes) -> None:
        if not line.startswith(wire.FRAME_MARK):
            self._noise = (self._noise + line + b"\n")[-_NOISE_BYTES:] if line else self._noise
            return
        match _read_frame(line):
            case (b"ready", header, _):
                self.clock = header["clock"]
            case (b"started", _, _):
                self.started = True
            case (b"result", header, parts):
                self.result = _result(header, parts)


def _read_frame(line: bytes) -> tuple[bytes, dict[str, Any], list[bytes]] | None:
    """None if it is damaged, as the log of a host that lost power may be."""
    try:
        _, kind, length, checksum, text = line.split(b" ", 4)
        message = binascii.a2b_base64(text)
        is_whole = (len(message), binascii.crc32(message)) == (int(length), int(checksum))
    except ValueError:
        return None
    return (kind, *content) if is_whole and (content := wire.unpack(message)) else None


def _result(header: dict[str, Any], parts: list[bytes]) -> Result:
    message, traceback, log = (part.decode(errors="replace") for part in parts[2:])
    try:
        output, state = map(_json_text, parts[:2])
    except (ValueError, RecursionError) as error:
        return Result("bad_output", message=f"The tool's result is not JSON: {error}.", log=log)
    return Result(header["ending"], output or "null", message, traceback, log, state)


def _json_text(data: bytes) -> str | None:
    if not data:
        return None
    msgspec.json.decode(data, type=msgspec.Raw)
    return data.decode()
