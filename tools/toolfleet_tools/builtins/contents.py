"""What a file holds, read and stored so that nothing changes but what a call asks to change."""

import base64
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from toolfleet import PermanentError

MAX_BYTES = 8 * 2**20
_MARK = "\ufeff"
_UNDECODED = re.compile("[\udc80-\udcff]")
_MISREAD_UTF_16 = re.compile("^\ufffe|\0")
"""It shows in the first line. Further down, a NUL is more likely a stray byte in a log."""
_ENCODINGS = "Give its encoding: utf-8, windows-1252, latin-1, utf-16-le or utf-16-be. Read other files as base64."


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    encoding: str

    def __post_init__(self) -> None:
        # Opening a pipe would wait for ever.
        if self.path.exists() and not self.path.is_file():
            raise PermanentError(f'"{self.name}" is {"a folder" if self.path.is_dir() else "not a plain file"}')

    def read(self, start_line: int = 1, max_lines: int | None = None) -> str:
        """Line ends stay as they are. A byte order mark is left out, and `write` puts it back."""
        data = bytearray()
        for number, piece in self._pieces():
            if max_lines is not None and number >= start_line + max_lines:
                break
            if number >= start_line:
                is_misread = _UNDECODED.search(piece) or (number == 1 and _MISREAD_UTF_16.search(piece))
                if is_misread and self.encoding != "base64":
                    raise PermanentError(f'line {number} of "{self.name}" is not {self.encoding} text. {_ENCODINGS}')
                data += piece.encode(self._codec)
                if len(data) > MAX_BYTES:
                    raise self._too_large(start_line, number)
        if self.encoding == "base64":
            return base64.b64encode(data).decode()
        return data.decode(self.encoding).removeprefix(_MARK if start_line == 1 else "")

    def write(self, content: str) -> int:
        """The size in bytes."""
        data = _from_base64(content) if self.encoding == "base64" else self._encoded(content)
        _store(Path(os.path.realpath(self.path)), data)
        return len(data)

    @property
    def _codec(self) -> str:
        """Latin-1 has a character for every byte."""
        return "latin-1" if self.encoding == "base64" else self.encoding

    def _pieces(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. A huge one comes in pieces, so that it can be passed over."""
        number = 1
        with self.path.open(encoding=self._codec, errors="surrogateescape", newline="") as file:
            try:
                while piece := file.readline(MAX_BYTES + 1):
                    yield number, piece
                    number += piece.endswith(("\n", "\r"))
            except UnicodeError:
                raise PermanentError(f'"{self.name}" is not {self.encoding} text. {_ENCODINGS}') from None

    def _too_large(self, start_line: int, number: int) -> PermanentError:
        limit = f"{MAX_BYTES >> 20} MiB"
        if number == start_line:
            return PermanentError(f'line {number} of "{self.name}" is over {limit}. Use run-python for it.')
        return PermanentError(
            f'"{self.name}" is over {limit}. Read it in parts, such as with '
            f"start_line: {start_line} and max_lines: {number - start_line}."
        )

    def _encoded(self, content: str) -> bytes:
        try:
            return (_MARK + content.removeprefix(_MARK) if self._takes_mark() else content).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise PermanentError(
                f'{self.encoding} has no {error.object[error.start]!r}, so "{self.name}" was not written. '
                "Leave that out, or write the whole file as utf-8."
            ) from None

    def _takes_mark(self) -> bool:
        """A file keeps its own. Few programs recognise UTF-16 without one, so a new file of that gets it."""
        if not self.encoding.startswith("utf"):
            return False
        if not self.path.exists():
            return self.encoding != "utf-8"
        with self.path.open("rb") as file:
            return file.read(3).startswith(_MARK.encode(self.encoding))


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise PermanentError("content is not base64. For text, leave out encoding.") from None


def _store(path: Path, data: bytes) -> None:
    """A call that is killed halfway leaves the file as it was."""
    if path.exists() and not path.stat().st_mode & 0o222:
        raise PermissionError(0, "it is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
