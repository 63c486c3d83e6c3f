"""Where each project of a state folder lives, so that any local worker finds its `.env`."""

import os
from collections import ChainMap
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from toolfleet_language.environment import read_dotenv


def remember(state_dir: Path, project: str, root: Path) -> None:
    note = _note(state_dir, project)
    note.parent.mkdir(parents=True, exist_ok=True)
    fresh = note.with_suffix(f".{os.urandom(4).hex()}")
    fresh.write_bytes(os.fsencode(root.resolve()))
    fresh.replace(note)


def secrets_of(state_dir: Path, project: str) -> Mapping[str, str]:
    """The real environment wins over the file."""
    note = _note(state_dir, project)
    return ChainMap(os.environ, read_dotenv(Path(os.fsdecode(note.read_bytes())) / ".env") if note.exists() else {})


def _note(state_dir: Path, project: str) -> Path:
    return state_dir / "projects" / sha256(project.encode()).hexdigest()[:16]
