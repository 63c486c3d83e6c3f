"""A SQLite database.

All who use one must see the same journal, which SQLite keeps beside it. So a database that is alone in its folder is
mounted with the folder. One with neighbours, such as a `.env`, is mounted as two files: itself and its journal.
"""

import os
from pathlib import Path

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.resources.access import (
    Access,
    Site,
    ensure_folder,
    hand_over,
    mount_point,
    path_of,
    run_folder,
    text_of,
)
from toolfleet_tools.sandbox.contract import Mount

SCRATCH = "databases"
"""The folder of the data directory that holds `:memory:` databases."""
_COMPANIONS = ("", "-journal", "-wal", "-shm")
_WAL_VERSION = slice(18, 19)


def grant(name: str, binding: Binding, site: Site) -> Access:
    if text_of(binding, "path") == ":memory:":
        database = run_folder(site.data_dir.absolute() / SCRATCH, site.run_id) / name / "data.db"
    elif Path(binding.config["path"]).expanduser().is_symlink():
        # A tool that had the database's folder may have made it, to be given another file of the host.
        raise InvalidError(f"{binding.config['path']} is a link. Bind the database's own path.")
    else:
        database = path_of(binding, site)
    _ensure_file(database)
    if not site.has_own_files:
        return Access({**binding.config, "path": str(database)})
    if not _is_alone(database):
        return _grant_files(name, binding, database)
    target = mount_point(name)
    return Access({**binding.config, "path": f"{target}/{database.name}"}, (Mount(database.parent, target),))


def _grant_files(name: str, binding: Binding, database: Path) -> Access:
    with database.open("rb") as file:
        if file.read(100)[_WAL_VERSION] == b"\2":
            raise InvalidError(
                f"{database} is in WAL mode, which needs its whole folder, and that holds other files. "
                "Move it to a folder of its own, or run `PRAGMA journal_mode = DELETE` on it."
            )
    journal = database.with_name(f"{database.name}-journal")
    _ensure_file(journal)
    # A program of the host deletes the journal when it commits. With the inodes in the path, a container that was
    # started before that, and so holds a file that nobody else sees, is of another environment and is not taken.
    target = f"{mount_point(name)}/{database.stat().st_ino}-{journal.stat().st_ino}/{database.name}"
    mounts = (Mount(database, target), Mount(journal, f"{target}-journal"))
    return Access({**binding.config, "path": target, "journal_mode": "truncate"}, mounts)


def _is_alone(database: Path) -> bool:
    own = {database.name + suffix for suffix in _COMPANIONS}
    with os.scandir(database.parent) as entries:
        return all(entry.name in own for entry in entries)


def _ensure_file(path: Path) -> None:
    """To SQLite an empty file is an empty database, or no journal."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise InvalidError(f"{path} is not a plain file.")
    if not path.exists():
        ensure_folder(path.parent)
        path.touch(0o644)
        hand_over(path)
