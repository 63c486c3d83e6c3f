"""Finding the `TOOLFLEET_*` variables that would have no effect."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches

PREFIX = "TOOLFLEET_"
_OF_ONE_COMMAND = ("TOKEN", "ADMIN_TOKEN_FILE")
_OF_OTHERS = re.compile(
    r"""
    (API|FLOWER|REDIS)_LISTEN | HOST_DIR | ENGINE_SOCKET | IMAGE   # The Compose files.
    | MOCK_RESPONSE | RESOURCES_JSON                               # A tool that runs as a script.
    | TEST_.*
    # Kubernetes and Docker's links set these for a service named `toolfleet` or `toolfleet-redis`.
    | (.*_)? (PORT(_\d.*)? | SERVICE_(HOST|PORT.*) | NAME | ENV_.*)
    """,
    re.VERBOSE,
)


class Variables:
    """Names are compared in any case, as settings are read."""

    def __init__(self, settings: Iterable[str]) -> None:
        self._known = [*map(str.upper, settings), *_OF_ONE_COMMAND]

    def misspelt(self) -> list[str]:
        """A message for each variable of the environment whose name is nearly a setting's."""
        return [
            f'{name} is not a setting. Did you mean "{PREFIX}{nearest}"?'
            for name, bare in _ours(os.environ)
            if bare not in self._known and (nearest := self._nearest(bare))
        ]

    def unknown(self) -> list[str]:
        return [f"{name} is not a setting." for name, bare in _ours(os.environ) if bare not in self._known]

    def misplaced(self, file: object, variables: Mapping[str, str]) -> list[str]:
        """A message for each setting in a file of secrets, unless the environment has it too."""
        return [
            f"{file}: {name} has no effect, since settings are not read from this file. "
            f"Set {PREFIX}{nearest} in the environment."
            for name, bare in _ours(variables)
            if (nearest := self._nearest(bare)) and PREFIX + nearest not in os.environ
        ]

    def _nearest(self, bare: str) -> str | None:
        # Stricter than other suggestions, because a name that is unlike any setting may be the user's own.
        alike = get_close_matches(bare, self._known, n=1, cutoff=0.8)
        cut_or_extended = (each for each in self._known if each.startswith(f"{bare}_") or bare.startswith(f"{each}_"))
        return next(iter(alike or cut_or_extended), None)


def _ours(variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each name that is set and that nothing else explains, with what follows its prefix."""
    for name in variables:
        if name.upper().startswith(PREFIX) and variables[name]:
            bare = name.upper().removeprefix(PREFIX)
            if not _OF_OTHERS.fullmatch(bare):
                yield name, bare
