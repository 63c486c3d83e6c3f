"""Python requirements, through uv. Only wheels are used, so no package's code runs on the host."""

import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from toolfleet_language.errors import InvalidError
from toolfleet_tools.packages.commands import output_of, without_credentials

OLDEST_PYTHON = "3.11"
OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_HASH = re.compile(r" \\\n +--hash=\w+:\w+")


@dataclass(frozen=True)
class Target:
    """The Python that will import a layer."""

    version: str
    platform: str
    """As uv's `--python-platform` spells it."""


def resolve(requirements: Sequence[str]) -> str:
    """Versions and hashes for every platform, and for as many versions of Python as the requirements allow."""
    for requirement in requirements:
        _check(requirement)
    try:
        return _compile(requirements, OLDEST_PYTHON)
    except InvalidError:
        if OWN_PYTHON == OLDEST_PYTHON:
            raise
        return _compile(requirements, OWN_PYTHON)


def install(requirements: Sequence[str], lock: str, folder: Path, target: Target | None) -> None:
    """Fill `folder` for `target`, or for this very Python if that is None."""
    # A lock can be edited, and uv would obey an option in it, such as one that allows building from source.
    for line in filter(str.strip, _HASH.sub("", lock).splitlines()):
        _check(line.strip())
    # Copies, because a hard link would share its file with uv's cache and with the user's own environments.
    options = ["--target", str(folder), "--require-hashes", "--no-deps", "--link-mode=copy"]
    if target is None:
        options += ["--compile-bytecode"]
    else:
        options += [f"--python-version={target.version}", f"--python-platform={target.platform}"]
    _uv("install", lock, options, failure=f"cannot install {', '.join(requirements)} (only wheels are used)")


def modules(requirements: Sequence[str], folder: Path) -> tuple[str, ...]:
    """The modules of the declared distributions, without those that they depend on."""
    from importlib.metadata import distributions

    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    declared = {canonicalize_name(Requirement(requirement).name) for requirement in requirements}
    found: set[str] = set()
    for distribution in distributions(path=[str(folder)]):
        if canonicalize_name(distribution.name) in declared:
            found |= _outermost_modules([file.as_posix() for file in distribution.files or ()])
    return tuple(sorted(found))


def _outermost_modules(files: Sequence[str]) -> set[str]:
    """`google/cloud/storage/__init__.py` gives `google.cloud.storage`, as the folders above it are only namespaces."""
    packages = {file.removesuffix("/__init__.py").replace("/", ".") for file in files if file.endswith("/__init__.py")}
    single = {file.partition(".")[0] for file in files if re.fullmatch(r"\w+(\.py|(\.[\w-]+)?\.so)", file)}
    return {
        name
        for name in packages | single
        if re.fullmatch(r"[A-Za-z]\w*(\.\w+)*", name)
        and name.partition(".")[0] not in ("test", "tests", "docs", "examples", "benchmarks", "setup", "conftest")
        and not any(name.startswith(f"{package}.") for package in packages)
    }


def _check(text: str) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    shown = without_credentials(text)
    try:
        url = Requirement(text).url
    except InvalidRequirement:
        raise InvalidError(f'"{shown}" is not a Python requirement. Write one such as "pandas>=2".') from None
    if url is None:
        return
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.path.endswith(".whl"):
        raise InvalidError(f'requirement "{shown}" is unsupported: a URL must be that of a wheel, over HTTP(S).')
    if parts.username:
        raise InvalidError(f'requirement "{shown}" holds a login, which its pin would publish. Put that in ~/.netrc.')


def _compile(requirements: Sequence[str], oldest_python: str) -> str:
    options = ["--universal", f"--python-version={oldest_python}", "--generate-hashes", "--no-header", "--no-annotate"]
    failure = f"cannot resolve {', '.join(requirements)} (only wheels are used)"
    return _uv("compile", "\n".join(requirements), options, failure=failure)


def _uv(verb: str, requirements: str, options: Sequence[str], *, failure: str) -> str:
    from uv import find_uv_bin

    # An empty folder, so that uv reads the user's settings and not those of whatever project we were started in.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "requirements.txt").write_text(requirements, encoding="utf-8")
        source = ["-r", "requirements.txt"] if verb == "install" else ["requirements.txt"]
        common = ["--only-binary=:all:", "--python", sys.executable, "--no-python-downloads", "--no-progress"]
        return output_of([find_uv_bin(), "pip", verb, *source, *common, *options], failure=failure, cwd=Path(scratch))
