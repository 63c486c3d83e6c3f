"""How to start a supervisor: its command, its variables and its mounts."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from toolfleet_language.limits import MIB, Limits
from toolfleet_tools.guest.wire import PROXY_PORT, Settings
from toolfleet_tools.sandbox import files
from toolfleet_tools.sandbox.contract import Environment, Mount
from toolfleet_tools.sandbox.files import CERTIFICATES, GUEST_PACKAGE

INSIDE = "/.toolfleet"
RUNTIME_VARIABLES = {
    "PATH": "/usr/bin",
    "SSL_CERT_FILE": CERTIFICATES,
    "DENO_TLS_CA_STORE": "system",
    "PYTHONTZPATH": "/usr/share/zoneinfo",
}
BARE_PYTHON_FLAGS = ("-I", "-S")

_FIND_GUEST = "import gc, sys; gc.disable(); sys.path += [sys.argv.pop(1)]"
_USE_PACKED = f"from {GUEST_PACKAGE}.packed import install; install()"
_SUPERVISE = f"from {GUEST_PACKAGE}.supervisor import main; main()"
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")


@dataclass(frozen=True)
class Plan:
    """One container to be."""

    id: str
    environment: Environment
    gate: Path | None
    """The folder through which a `listed` network leads out."""
    pipes: Path | None = None
    """The stdin and stdout of a `Program`. Its harness is Python's whatever its language, and ends with its worker."""


@dataclass(frozen=True)
class Places:
    """Where things are, as seen from inside."""

    python: tuple[str, ...] = ("/usr/bin/python3", *BARE_PYTHON_FLAGS)
    deno: str = "/usr/bin/deno"
    guest: str = f"{INSIDE}/guest"
    layer: str = f"{INSIDE}/layer"
    gate: str = f"{INSIDE}/gate"
    pipes: str = f"{INSIDE}/pipes"
    scratch: str = "/tmp"
    has_packed_modules: bool = False


def mounts(plan: Plan) -> list[Mount]:
    """All but the runtime and the guest code, outer folders first."""
    layer, places = plan.environment.layer, Places()
    ours = (
        (layer.path if layer else None, places.layer),
        (plan.gate, places.gate),
        (plan.pipes, places.pipes),
    )
    found = [Mount(source, target, read_only=True) for source, target in ours if source]
    return sorted([*found, *plan.environment.mounts], key=lambda mount: mount.target)


def own_runtime(cache_dir: Path) -> tuple[Places, list[Mount]]:
    """For a sandbox with no image. The guest code lies inside the runtime, since each mount slows a start."""
    runtime = files.runtime_folder(cache_dir)
    places = Places(guest=files.guest_inside(runtime), has_packed_modules=True)
    return places, [Mount(runtime / name, f"/{name}", read_only=True) for name in ("usr", "etc")]


def scratch_bytes(environment: Environment) -> int:
    """The size of /tmp, which counts as memory too."""
    return environment.memory // 2


def variables(plan: Plan, places: Places) -> dict[str, str]:
    environment = plan.environment
    has_deno_layer = environment.layer and environment.language == "typescript"
    return {
        "HOME": places.scratch,
        "TMPDIR": places.scratch,
        "USER": "tool",
        "PYTHONUTF8": "1",
        "NO_COLOR": "1",
        "DENO_NO_UPDATE_CHECK": "1",
        "DENO_DIR": places.layer if has_deno_layer else f"{places.scratch}/.deno",
        # Numeric libraries would start a thread for each of the host's cores.
        "OMP_NUM_THREADS": str(max(1, round(environment.cpus))),
        **dict.fromkeys(_PROXY_VARIABLES if plan.gate else (), f"http://127.0.0.1:{PROXY_PORT}"),
    }


def command(
    plan: Plan, places: Places, limits: Limits, *, is_isolated: bool, has_cgroup: bool, record: int | None = None
) -> list[str]:
    """`record` is for a supervisor that no engine looks after, which therefore ends with its worker."""
    environment = plan.environment
    is_python = environment.language == "python"
    layer = environment.layer
    settings = Settings(
        deno=[] if is_python or plan.pipes else _deno_command(environment, places, limits),
        layer=places.layer if layer and is_python else None,
        preload=list(layer.preload) if layer and is_python and not plan.pipes else [],
        scratch=places.scratch,
        writable=[mount.target for mount in environment.mounts if not mount.read_only],
        readable=[mount.target for mount in environment.mounts if mount.read_only],
        network=environment.network,
        gate=places.gate if plan.gate else None,
        memory=environment.memory,
        cpus=environment.cpus,
        value_bytes=limits.value_bytes,
        log_bytes=limits.log_bytes,
        is_isolated=is_isolated,
        needs_watchdog=not has_cgroup,
        adoptable=record is None and not plan.pipes,
        record=record,
    )
    boot = "; ".join((_FIND_GUEST, *([_USE_PACKED] if places.has_packed_modules else []), _SUPERVISE))
    return [*places.python, "-X", "utf8", "-c", boot, places.guest, msgspec.json.encode(vars(settings)).decode()]


def _deno_command(environment: Environment, places: Places, limits: Limits) -> list[str]:
    layer = environment.layer
    is_locked = layer and (layer.path / "deno.lock").exists()
    return [
        places.deno,
        "run",
        "--allow-all",  # static imports skip Deno's permissions, so the sandbox is the boundary
        "--quiet",
        "--cached-only",
        "--no-config",
        "--no-code-cache",
        f"--lock={places.layer}/deno.lock" if is_locked else "--no-lock",
        # Above the sandbox's own limit, which is the one that says what happened.
        f"--v8-flags=--max-old-space-size={2 * environment.memory // MIB}",
        f"{places.guest}/{GUEST_PACKAGE}/harness.js",
        msgspec.json.encode({"valueBytes": limits.value_bytes, "preload": layer.preload if layer else ()}).decode(),
    ]
