"""`npm:` and `jsr:` imports, through Deno. It runs no install scripts unless told to, and we never tell it to."""

import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from deno import find_deno_bin

from toolfleet_language.errors import InvalidError
from toolfleet_tools.packages.commands import output_of

_NPM_HOST, _JSR_HOST = "registry.npmjs.org", "jsr.io"
_METADATA = b"\n// denoCacheMetadata="
_FETCH = ("install", "--entrypoint")


class _NpmPackage(msgspec.Struct, rename="camel"):
    local_path: str | None = None


class _Graph(msgspec.Struct, rename="camel"):
    npm_packages: dict[str, _NpmPackage] = {}


def resolve(requirements: Sequence[str]) -> str:
    """Deno's lock file for these specifiers."""
    with tempfile.TemporaryDirectory() as scratch:
        _write_imports(requirements, Path(scratch))
        _deno(_FETCH, Path(scratch), f"cannot resolve {', '.join(requirements)}")
        return Path(scratch, "deno.lock").read_text(encoding="utf-8")


def install(requirements: Sequence[str], lock: str, folder: Path) -> None:
    """Make `folder` a `DENO_DIR` that holds all that the lock file names, and the lock file.

    Deno files a package under the registry that it came from, and a sandbox knows nothing of this host's registries.
    So packages move to where those of the public registries belong.
    """
    failure = f"cannot install {', '.join(requirements)}"
    (folder / "deno.lock").write_text(lock, encoding="utf-8")
    _write_imports(requirements, folder)
    _deno([*_FETCH, "--frozen"], folder, failure)
    _move_npm_packages(msgspec.json.decode(_deno(["info", "--json"], folder, failure), type=_Graph), folder)
    (folder / "deno.lock").write_bytes(_without_addresses(lock))
    if mirror := os.environ.get("JSR_URL"):
        _move_jsr_files(mirror.rstrip("/"), folder)
    # This proves that a sandbox will find it all, and compiles the TypeScript under its new addresses.
    as_inside = {"HOME": str(folder), "NPM_CONFIG_REGISTRY": f"https://{_NPM_HOST}", "JSR_URL": f"https://{_JSR_HOST}"}
    _deno([*_FETCH, "--cached-only"], folder, failure, as_inside)


def _move_npm_packages(graph: _Graph, folder: Path) -> None:
    for source in {Path(package.local_path).parent for package in graph.npm_packages.values() if package.local_path}:
        scope = source.parent.name if source.parent.name.startswith("@") else ""
        target = folder / "npm" / _NPM_HOST / scope / source.name
        if source.exists() and not target.exists():  # One for another platform is listed, but is not there.
            _move(source, target)


def _without_addresses(lock: str) -> bytes:
    """Deno refuses a lock file that names another registry than its own."""
    pins = msgspec.json.decode(lock)
    for package in pins.get("npm", {}).values():
        package.pop("tarball", None)
    return msgspec.json.encode(pins)


def _move_jsr_files(mirror: str, folder: Path) -> None:
    """A cached file is named by the hash of its URL's path, and ends with a line that holds the URL."""
    for file in list(folder.glob("remote/*/*/*")):
        body, _, line = file.read_bytes().rpartition(_METADATA)
        metadata = msgspec.json.decode(line)
        if metadata["url"].startswith(f"{mirror}/"):
            path = metadata["url"].removeprefix(mirror)
            file.write_bytes(body + _METADATA + msgspec.json.encode({**metadata, "url": f"https://{_JSR_HOST}{path}"}))
            _move(file, folder / "remote/https" / _JSR_HOST / hashlib.sha256(path.encode()).hexdigest())


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _write_imports(requirements: Sequence[str], folder: Path) -> None:
    for requirement in requirements:
        if not requirement.startswith(("npm:", "jsr:")):
            raise InvalidError(f'"{requirement}" is not a TypeScript requirement. Write one such as "npm:zod@4".')
    imports = "".join(f"import {msgspec.json.encode(requirement).decode()};\n" for requirement in requirements)
    (folder / "imports.js").write_text(imports, encoding="utf-8")


def _deno(arguments: Sequence[str], folder: Path, failure: str, env: Mapping[str, str] | None = None) -> str:
    return output_of(
        [find_deno_bin(), *arguments, "--quiet", "--no-config", "--lock=deno.lock", "imports.js"],
        failure=failure,
        cwd=folder,
        env={"DENO_DIR": str(folder), "DENO_NO_UPDATE_CHECK": "1", "DENO_NO_PACKAGE_JSON": "1", **(env or {})},
    )
