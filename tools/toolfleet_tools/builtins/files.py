"""The five file tools. Each one's definition names its operation."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from contents import MAX_BYTES, File  # type: ignore[import-not-found]  # found only in the sandbox

from toolfleet import PermanentError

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


def _file(path: Path, input: Json) -> File:
    return File(path, input["path"], input.get("encoding", "utf-8"))


def _read(path: Path, input: Json) -> Json:
    content = _file(path, input).read(input.get("start_line", 1), input.get("max_lines"))
    return {"path": input["path"], "content": content, "size": path.stat().st_size}


def _write(path: Path, input: Json) -> Json:
    return {"path": input["path"], "size": _file(path, input).write(input["content"])}


def _edit(path: Path, input: Json, *, may_be_done: bool) -> Json:
    file, name, old, new = _file(path, input), input["path"], input["old_text"], input["new_text"]
    if path.stat().st_size > MAX_BYTES:
        raise PermanentError(f'"{name}" is over {MAX_BYTES >> 20} MiB, too large to edit. Use run-python for it.')
    text = file.read()
    # Models write \n whatever the file has. One that spells out \r means just what it says.
    if len(ends := set(re.findall(r"\r\n?|\n", text))) == 1 and "\r" not in old:
        [end] = ends
        old, new = old.replace("\n", end), new if end == "\n" else re.sub(r"\r?\n", end, new)
    # An attempt whose result was lost may have made this edit, and a second one could apply it twice.
    if may_be_done and new in text and old not in (text.replace(new, "\0") if old in new else text):
        return {"path": name, "replacements": text.count(new) if new and input.get("replace_all") else 1}
    count = text.count(old)
    if count == 0:
        raise PermanentError(f'old_text is not in "{name}". It must match exactly, with its spaces.')
    if count > 1 and not input.get("replace_all"):
        raise PermanentError(f'old_text is in "{name}" {count} times. Give more of its context, or replace_all: true.')
    file.write(text.replace(old, new))
    return {"path": name, "replacements": count}


def _list(root: Path, folder: Path, input: Json) -> Json:
    limit = int(input.get("limit", 1000))
    pattern = re.sub(r"(?<=/\*\*)$", "/*", input.get("pattern", "*").removeprefix("**/"))
    paths = _walk(root, folder, input.get("recursive", True))
    found = list(islice((path for path in paths if _matches(path.relative_to(folder), pattern)), limit + 1))
    return {"files": [_entry(root, path) for path in found[:limit]], "truncated": len(found) > limit}


def _matches(path: Path, pattern: str) -> bool:
    """`Path.match` takes `**` for exactly one folder."""
    head, stars, tail = pattern.rpartition("/**/")
    if not stars:
        return path.match(pattern)
    return path.match(tail) and any(_matches(above, head) for above in path.parents[tail.count("/") :])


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
