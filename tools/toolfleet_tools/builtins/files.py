"""The five file tools. Each one's definition names its operation."""

import base64
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from toolfleet import PermanentError

MAX_BYTES = 8 * 2**20
Json = dict[str, Any]


def run(input: Json, config: Json, ctx: Any) -> Json:
    root = _root(ctx.resources)
    name = input.get("path", ".")
    try:
        path = _confine(root, name)
        if config["operation"] == "read":
            return _read(path, input)
        if config["operation"] == "list":
            return _list(root, path, input)
        with _turn(root):
            if config["operation"] == "write":
                return _write(path, input)
            if config["operation"] == "edit":
                return _edit(path, input, may_be_done=ctx.attempt > 1)
            return _delete(root, path, input)
    except UnicodeError:
        raise PermanentError(f'"{name}" is not UTF-8 text. Read or write it with encoding: base64.') from None
    except OSError as error:
        raise PermanentError(f'cannot {config["operation"]} "{name}": {error.strerror}') from None


def _root(resources: Any) -> Path:
    folders = [resource for resource in resources.values() if resource.kind == "directory"]
    if len(folders) != 1:
        raise PermanentError("a file tool needs exactly one resource that is bound as a directory")
    return Path(folders[0].path).resolve()


def _confine(root: Path, name: str) -> Path:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or "\0" in name:
        raise PermanentError(f'"{name}" is refused: a path is relative to the workspace, with no ".."')
    path = root / relative
    for step in (path, *path.parents[: len(relative.parts)]):
        if not _is_inside(root, step):
            raise PermanentError(f'"{name}" is refused: a link leads out of the workspace')
    return path


def _is_inside(root: Path, path: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(root)


@contextmanager
def _turn(root: Path) -> Iterator[None]:
    """An agent's calls run side by side, and two edits of one file would lose one of them."""
    folder = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _check_is_file(path: Path, name: str) -> None:
    # Opening a pipe would wait for ever.
    if path.exists() and not path.is_file():
        raise PermanentError(f'"{name}" is {"a folder" if path.is_dir() else "not a plain file"}')


def _load(path: Path, name: str, start: int = 0, count: int | None = None) -> bytes:
    _check_is_file(path, name)
    data = bytearray()
    with path.open("rb") as file:
        for line in islice(_lines(file, name), start, None if count is None else start + count):
            data += line
            if len(data) > MAX_BYTES:
                raise _too_large(name)
    return bytes(data)


def _lines(file: Any, name: str) -> Iterator[bytes]:
    while line := file.readline(MAX_BYTES + 1):
        if len(line) > MAX_BYTES:
            raise _too_large(name)
        yield line


def _too_large(name: str) -> PermanentError:
    return PermanentError(f'"{name}" is over {MAX_BYTES >> 20} MiB. Read a part, with start_line and max_lines.')


def _store(path: Path, data: bytes) -> None:
    """A call that is killed halfway leaves the file as it was."""
    path = Path(os.path.realpath(path))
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


def _read(path: Path, input: Json) -> Json:
    data = _load(path, input["path"], int(input.get("start_line", 1)) - 1, int(input.get("max_lines", 0)) or None)
    content = base64.b64encode(data).decode() if input.get("encoding") == "base64" else data.decode("utf-8-sig")
    return {"path": input["path"], "content": content, "size": path.stat().st_size}


def _write(path: Path, input: Json) -> Json:
    _check_is_file(path, input["path"])
    data = _from_base64(input["content"]) if input.get("encoding") == "base64" else input["content"].encode()
    _store(path, data)
    return {"path": input["path"], "size": len(data)}


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise PermanentError("content is not base64") from None


def _edit(path: Path, input: Json, *, may_be_done: bool) -> Json:
    name, old, new = input["path"], input["old_text"], input["new_text"]
    text = _load(path, name).decode()
    if "\r\n" in text and "\n" not in text.replace("\r\n", ""):
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    # An attempt whose result was lost may have made this edit, and a second one could apply it twice.
    if may_be_done and new in text and old not in (text.replace(new, "\0") if old in new else text):
        return {"path": name, "replacements": text.count(new) if new and input.get("replace_all") else 1}
    count = text.count(old)
    if count == 0:
        raise PermanentError(f'old_text is not in "{name}". It must match exactly, with its spaces.')
    if count > 1 and not input.get("replace_all"):
        raise PermanentError(f'old_text is in "{name}" {count} times. Give more of its context, or replace_all: true.')
    _store(path, text.replace(old, new).encode())
    return {"path": name, "replacements": count}


def _list(root: Path, folder: Path, input: Json) -> Json:
    limit = int(input.get("limit", 1000))
    pattern = input.get("pattern", "*").removeprefix("**/")
    paths = _walk(root, folder, input.get("recursive", True))
    found = list(islice((path for path in paths if path.relative_to(folder).match(pattern)), limit + 1))
    return {"files": [_entry(root, path) for path in found[:limit]], "truncated": len(found) > limit}


def _walk(root: Path, folder: Path, recursive: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if _is_inside(root, path) and path.exists():
            yield path
            if recursive and path.is_dir() and not path.is_symlink():
                yield from _walk(root, path, recursive)


def _entry(root: Path, path: Path) -> Json:
    name = os.fsencode(path.relative_to(root)).decode(errors="replace")
    if path.is_dir():
        return {"path": name, "type": "folder", "size": 0}
    return {"path": name, "type": "file", "size": path.stat().st_size}


def _delete(root: Path, path: Path, input: Json) -> Json:
    if path == root:
        raise PermanentError("the workspace itself cannot be deleted")
    existed = os.path.lexists(path)
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif input.get("recursive") or not any(path.iterdir()):
        shutil.rmtree(path)
    else:
        raise PermanentError(f'"{input["path"]}" is a folder that is not empty. Deleting it takes recursive: true.')
    return {"path": input["path"], "deleted": existed}
