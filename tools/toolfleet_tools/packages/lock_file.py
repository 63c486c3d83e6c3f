"""`toolfleet.lock`: the commit of each git package, and the versions of each set of requirements."""

import fcntl
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from toolfleet_language.definitions.tools import Language
from toolfleet_language.errors import InvalidError


class _Pins(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    packages: dict[str, str] = {}
    """Commits, by `repo@version`."""
    requirements: dict[str, list[str]] = {}
    """Resolutions, by language and requirements. They are kept as lines so that a change reads well in a diff."""


class LockFile:
    """Pins are only ever added, since other workflows and profiles of the folder may need those that we did not."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pins = self._read()
        self._has_news = False

    def commit(self, source: str) -> str | None:
        return self._pins.packages.get(source)

    def pin_commit(self, source: str, commit: str) -> None:
        self._pins.packages[source] = commit
        self._has_news = True

    def resolution(self, language: Language, requirements: Sequence[str]) -> str | None:
        lines = self._pins.requirements.get(_key(language, requirements))
        return None if lines is None else "\n".join(lines)

    def pin_resolution(self, language: Language, requirements: Sequence[str], resolution: str) -> None:
        self._pins.requirements[_key(language, requirements)] = resolution.split("\n")
        self._has_news = True

    def save(self) -> None:
        if not self._has_news:
            return
        try:
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                # Locking the folder itself leaves no stray file in the user's project.
                fcntl.flock(folder, fcntl.LOCK_EX)
                self._merge()
            finally:
                os.close(folder)
        except OSError as error:
            raise InvalidError(f"cannot write {self._path}, which pins packages: {error.strerror}") from None
        self._has_news = False

    def _merge(self) -> None:
        saved = self._read()
        merged = _Pins(self._pins.packages | saved.packages, self._pins.requirements | saved.requirements)
        draft = self._path.with_name(f".{self._path.name}.draft")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(merged, order="deterministic")) + b"\n")
        draft.replace(self._path)

    def _read(self) -> _Pins:
        try:
            return msgspec.json.decode(self._path.read_text(encoding="utf-8-sig").strip() or "{}", type=_Pins)
        except FileNotFoundError:
            return _Pins()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InvalidError(f"{self._path} is damaged ({error}). Restore it, or delete it to pin afresh.") from None


def _key(language: Language, requirements: Sequence[str]) -> str:
    return f"{language}: {' | '.join(sorted(set(requirements)))}"
