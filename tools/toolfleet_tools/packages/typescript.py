"""`npm:` and `jsr:` imports, through Deno. It runs no install scripts unless told to, and we never tell it to."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
from deno import find_deno_bin

from toolfleet_language.errors import InvalidError
from toolfleet_tools.packages.commands import output_of


def resolve(requirements: Sequence[str]) -> str:
    """Deno's lock file for these specifiers."""
    for requirement in requirements:
        if not requirement.startswith(("npm:", "jsr:")):
            raise InvalidError(f'"{requirement}" is not a TypeScript requirement. Write one such as "npm:zod@4".')
    with tempfile.TemporaryDirectory() as scratch:
        _fetch(requirements, Path(scratch), [], failure=f"cannot resolve {', '.join(requirements)}")
        return Path(scratch, "deno.lock").read_text(encoding="utf-8")


def install(requirements: Sequence[str], lock: str, folder: Path) -> None:
    """Make `folder` a `DENO_DIR` that holds all that the lock file names, and the lock file."""
    (folder / "deno.lock").write_text(lock, encoding="utf-8")
    _fetch(requirements, folder, ["--frozen"], failure=f"cannot install {', '.join(requirements)}")


def _fetch(requirements: Sequence[str], folder: Path, options: Sequence[str], *, failure: str) -> None:
    imports = "".join(f"import {msgspec.json.encode(requirement).decode()};\n" for requirement in requirements)
    (folder / "imports.js").write_text(imports, encoding="utf-8")
    output_of(
        [find_deno_bin(), "cache", "--quiet", "--no-config", "--lock=deno.lock", *options, "imports.js"],
        failure=failure,
        cwd=folder,
        env={"DENO_DIR": str(folder), "DENO_NO_UPDATE_CHECK": "1", "DENO_NO_PACKAGE_JSON": "1"},
    )
