"""The folders that sandboxes mount: the guest code, and a runtime assembled from the worker's own programs."""

import hashlib
import json
import marshal
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

from toolfleet_language.errors import UnavailableError
from toolfleet_tools.cache import built_once, open_to_all
from toolfleet_tools.guest import packed
from toolfleet_tools.guest.wire import GUEST_UID

GUEST_PACKAGE = "_toolfleet"
ROOT_LINKS = {"bin": "usr/bin", "lib": "usr/lib", "lib64": "usr/lib"}
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
LOADER = "usr/lib/loader"

# Read at import, because sysconfig's first use is not safe in threads, and finding Deno uses it too.
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_RUNTIME_FORMAT = 2
_LEFT_OUT = ("site-packages", "dist-packages", "sitecustomize.*", "config-3*", "*.opt-?.pyc", "test", "lib2to3")
_NEEDS_A_SCREEN = ("idlelib", "tkinter", "turtledemo", "_tkinter*")
_LOADED_LATER = re.compile(
    r"lib(anl|atomic|crypt|dl|expat|gcc_s|m|mvec|nsl|nss_dns|nss_files|pthread|resolv|rt|stdc\+\+|util|z)\.so\.\d"
)
"""What manylinux wheels take for granted, and what glibc opens by itself."""
_LIST_MODULES = f"""
import json, sys
sys.path += sys.argv[1:]
from {GUEST_PACKAGE} import harness, privileges, supervisor
specs = filter(None, (getattr(module, "__spec__", None) for module in sys.modules.values()))
print(json.dumps({{spec.name: spec.origin or "" for spec in specs}}))
"""
_ETC = {
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "hostname": "sandbox\n",
    "resolv.conf": "",
    "nsswitch.conf": "hosts: files dns\n",
    "passwd": f"tool:x:{GUEST_UID}:{GUEST_UID}::/tmp:/bin/sh\n",
    "group": f"tool:x:{GUEST_UID}:\n",
}


def host_python() -> Path:
    """The worker's interpreter, outside its virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def host_deno() -> Path:
    from deno import find_deno_bin

    return Path(find_deno_bin())


@cache
def guest_folder(cache_dir: Path) -> Path:
    """A folder that holds the guest code as the package `GUEST_PACKAGE`, compiled."""
    return build_once(cache_dir / "guest", (sys.implementation.cache_tag, _guest_sources()), _fill_guest)


@cache
def guest_inside(runtime: Path) -> str:
    """The same within the runtime, with its modules packed. Gives its path as a sandbox sees it."""

    def fill(draft: Path) -> None:
        _fill_guest(draft)
        _pack_modules(draft, f"/usr/guest/{draft.stem}")

    return f"/{build_once(runtime / 'usr/guest', _guest_sources(), fill).relative_to(runtime)}"


@cache
def runtime_folder(cache_dir: Path) -> Path:
    """A `usr` and an `etc` with Python, Deno and a shell, and none of the worker's packages. Linux only."""
    parts = [(status.st_size, status.st_mtime) for status in map(Path.stat, (host_python(), _certificates()))]
    return build_once(cache_dir / "runtime", (_RUNTIME_FORMAT, sys.version, parts, host_deno().stat().st_size), _fill)


def build_once(parent: Path, identity: object, fill: Callable[[Path], None]) -> Path:
    """A folder that anyone may read, filled by only one of the host's workers, and either whole or absent."""

    def fill_for_all(draft: Path) -> None:
        fill(draft)
        open_to_all(draft)

    try:
        return built_once(parent / hashlib.sha256(repr(identity).encode()).hexdigest()[:16], fill_for_all)
    except (OSError, subprocess.SubprocessError) as error:
        raise UnavailableError(f"The sandbox's files could not be put together in {parent}: {error}") from error


@cache
def _guest_sources() -> dict[str, bytes]:
    paths = sorted((Path(__file__).parent.parent / "guest").iterdir())
    return {path.name: path.read_bytes() for path in paths if path.suffix in (".py", ".js", ".ts")}


def _fill_guest(folder: Path) -> None:
    (folder / GUEST_PACKAGE).mkdir()
    for name, source in _guest_sources().items():
        (folder / GUEST_PACKAGE / name).write_bytes(source)
    _compile(folder)


def _pack_modules(guest: Path, inside: str) -> None:
    command = [str(host_python()), "-I", "-S", "-c", _LIST_MODULES, str(guest)]
    origins = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    homes = {guest: inside, _STANDARD_LIBRARY.resolve(): f"/usr/lib/{_STANDARD_LIBRARY.name}"}
    modules = {
        name: compile(path.read_bytes(), f"{there}/{path.relative_to(here)}", "exec", dont_inherit=True, optimize=0)
        for name, path in ((name, Path(origin)) for name, origin in origins.items() if origin.endswith(".py"))
        for here, there in homes.items()
        if path.is_relative_to(here)
    }
    (guest / GUEST_PACKAGE / packed.FILE).write_bytes(marshal.dumps(modules))


def _fill(root: Path) -> None:
    binaries, libraries = root / "usr/bin", root / "usr/lib"
    binaries.mkdir(parents=True)
    libraries.mkdir()
    (root / "usr/lib64").symlink_to("lib")
    (root / "usr/guest").mkdir()
    if triplet := getattr(sys.implementation, "_multiarch", None):  # where Debian's loader looks first
        (libraries / triplet).symlink_to(".")
    programs = {"python3": host_python(), "deno": host_deno(), "sh": Path("/bin/sh"), "env": Path("/usr/bin/env")}
    for name, program in programs.items():
        shutil.copy(program, binaries / name)
    (binaries / "python").symlink_to("python3")

    standard = _STANDARD_LIBRARY
    shutil.copytree(
        standard,
        libraries / standard.name,
        ignore=shutil.ignore_patterns(*_LEFT_OUT, *_NEEDS_A_SCREEN),
        ignore_dangling_symlinks=True,
    )
    _compile(libraries / standard.name)
    (libraries / standard.name / "lib-dynload").mkdir(exist_ok=True)
    extensions = [standard / "lib-dynload" / path.name for path in libraries.glob("*/lib-dynload/*.so")]
    for library in _shared_libraries([*programs.values(), *extensions]):
        if not (libraries / library.name).exists():
            shutil.copy(library, libraries / library.name)
    (root / LOADER).symlink_to(next(libraries.glob("ld*.so*")).name)

    zones = Path(str(files("tzdata") / "zoneinfo"))
    shutil.copytree(zones, root / "usr/share/zoneinfo", ignore=shutil.ignore_patterns("__*"))
    certificates = root / CERTIFICATES.lstrip("/")
    certificates.parent.mkdir(parents=True)
    shutil.copy(_certificates(), certificates)
    for name, text in _ETC.items():
        (root / "etc" / name).write_text(text)


def _shared_libraries(programs: Iterable[Path]) -> list[Path]:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    needed = list(dict.fromkeys(map(Path, re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE))))
    beside_libc = (path for library in needed if library.name == "libc.so.6" for path in library.parent.iterdir())
    return needed + [path for path in beside_libc if _LOADED_LATER.fullmatch(path.name)]


def _certificates() -> Path:
    import ssl

    import certifi

    return Path(ssl.get_default_verify_paths().cafile or certifi.where())


def _compile(folder: Path) -> None:
    """A sandbox cannot write bytecode, and starts three times as slowly without it."""
    subprocess.run([host_python(), "-I", "-S", "-m", "compileall", "-qq", "-j0", folder], check=False)
