"""Which image a container starts from, and where it finds its interpreters."""

import io
import subprocess
import sys
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from docker import APIClient
from docker.errors import APIError

from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_tools.sandbox import files, launch
from toolfleet_tools.sandbox.contract import Environment, Mount
from toolfleet_tools.sandbox.docker.engine import explain
from toolfleet_tools.sandbox.launch import INSIDE, Places

EMPTY_IMAGE = "toolfleet-empty:2"
"""Only links and mount points. Mounted on it, the runtime starts faster than from an image's own layers."""

_PUBLIC_IMAGE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"


@dataclass(frozen=True)
class Base:
    image: str
    places: Places
    mounts: list[Mount]
    variables: dict[str, str] = field(default_factory=dict)


def base_of(environment: Environment, cache_dir: Path, architecture: str) -> Base:
    is_linux = sys.platform == "linux"
    if is_linux and not environment.image:
        return Base(EMPTY_IMAGE, *launch.own_runtime(cache_dir), launch.RUNTIME_VARIABLES)
    image = environment.image or _PUBLIC_IMAGE
    guest = Mount(files.guest_folder(cache_dir), Places().guest, read_only=True)
    if environment.language == "python":
        return Base(image, Places(python=("python3",)), [guest])
    ours = f"{INSIDE}/usr"
    if not is_linux:
        deno = Mount(_linux_deno(cache_dir, architecture), ours, read_only=True)
        return Base(image, Places(python=("python3",), deno=f"{ours}/bin/deno"), [guest, deno])
    # An image for TypeScript need have no Python: the supervisor brings its own, down to the C library.
    python = (f"{INSIDE}/{files.LOADER}", "--library-path", f"{ours}/lib", f"{ours}/bin/python3")
    runtime = Mount(files.runtime_folder(cache_dir) / "usr", ours, read_only=True)
    return Base(image, Places(python=(*python, *launch.BARE_PYTHON_FLAGS), deno=f"{ours}/bin/deno"), [guest, runtime])


def fetch(api: APIClient, image: str, cache_dir: Path) -> None:
    """Give the engine an image that it lacks."""
    if image == EMPTY_IMAGE:
        from filelock import FileLock

        with FileLock(cache_dir / "image.lock"):
            if not api.images(name=image):
                repository, tag = image.split(":")
                api.import_image_from_data(_empty_tree(), repository=repository, tag=tag)
        return
    try:
        failures = [event["error"] for event in api.pull(image, stream=True, decode=True) if "error" in event]
    except APIError as error:
        failures = [explain(error)]
    if failures:
        # Not `UnavailableError`, which would stop this worker's other tools for the sake of one.
        kind = UnavailableError if image == _PUBLIC_IMAGE else InvalidError
        raise kind(f'The image "{image}" could not be pulled: {failures[0]}')


def _empty_tree() -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tree:
        for name, target in files.ROOT_LINKS.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tree.addfile(link)
        for name, mode in (("usr", 0o755), ("tmp", 0o1777)):  # runc gives a tmpfs the mode of its mount point
            folder = tarfile.TarInfo(name)
            folder.type, folder.mode = tarfile.DIRTYPE, mode
            tree.addfile(folder)
    return archive.getvalue()


def _linux_deno(cache_dir: Path, architecture: str) -> Path:
    """The Linux build of the worker's own version of Deno."""
    from importlib.metadata import version

    from uv import find_uv_bin

    wheel = [f"deno=={version('deno')}", "--python-platform", f"{architecture}-manylinux_2_28", "--only-binary=:all:"]

    def install(folder: Path) -> None:
        command = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--target", str(folder)]
        subprocess.run([*command, "--link-mode=copy", *wheel], check=True)

    return files.build_once(cache_dir / "deno", wheel, install)
