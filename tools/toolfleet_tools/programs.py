"""Programs that Toolfleet runs but cannot ship in a wheel."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from toolfleet_language.errors import UnavailableError


def find_program(names: Sequence[str], conda_package: str, cache_dir: Path) -> Path:
    """The first of `names` on PATH, or else conda-forge's build, which is installed into `cache_dir` once."""
    prefix = cache_dir.absolute() / "programs" / conda_package
    program = _first(names, None)
    if program is None:
        try:
            _install_once(conda_package, prefix)
        except Exception as error:  # rattler's errors share no base class
            raise _missing(names, conda_package, str(error).strip()) from error
        program = _first(names, prefix / "bin")
    if program is None:
        raise _missing(names, conda_package, "the package has no such program")
    return program


def _first(names: Sequence[str], folder: Path | None) -> Path | None:
    found = (shutil.which(name, path=folder) for name in names)
    return next((Path(path) for path in found if path), None)


def _install_once(package: str, prefix: Path) -> None:
    # Written last, so that an interrupted install is done again.
    finished = prefix / ".finished"
    if finished.exists():
        return

    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not finished.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            # The caller's thread may be running an event loop of its own.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _install(package, prefix)).result()
            finished.touch()


async def _install(package: str, prefix: Path) -> None:
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)


def _missing(names: Sequence[str], package: str, reason: str) -> UnavailableError:
    return UnavailableError(
        f"{names[0]} is not on PATH, and it could not be installed from conda-forge: {reason}\n"
        f"Install it with your system's package manager, such as `apt install {package}`."
    )
