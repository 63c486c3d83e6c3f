"""The project that `toolfleet init` writes."""

from pathlib import Path

import msgspec

from toolfleet_language.errors import InvalidError
from toolfleet_language.loading.layout import PROJECT_FILES
from toolfleet_language.project import json_schema

_PROJECT = Path(__file__).with_name("project")
_HIDDEN = {"gitignore": ".gitignore", "env.example": ".env.example"}
"""Under their real names, git and the package's build would act on them."""


def write_starter(folder: Path) -> list[str]:
    """The files written. It replaces none: a `.gitignore` or `.env.example` that is there gets the lines it lacks."""
    files = _files()
    taken = [name for name in (*PROJECT_FILES, *files) if name not in _HIDDEN.values() and (folder / name).exists()]
    if taken:
        raise InvalidError(f"{folder / taken[0]} exists already, so nothing was written. Name a new folder.")
    try:
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            added = _lacking(path.read_bytes(), content) if path.exists() else content
            with path.open("ab") as file:
                file.write(added)
    except OSError as error:
        raise InvalidError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return sorted(files)


def _files() -> dict[str, bytes]:
    paths = (path for path in _PROJECT.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    files = {_HIDDEN.get(path.name, path.relative_to(_PROJECT).as_posix()): path.read_bytes() for path in paths}
    return files | {"toolfleet.schema.json": msgspec.json.encode(json_schema()) + b"\n"}


def _lacking(existing: bytes, wanted: bytes) -> bytes:
    lines = [line + b"\n" for line in wanted.splitlines() if line not in existing.splitlines()]
    return b"".join([b"\n", *lines] if lines and existing and not existing.endswith(b"\n") else lines)
