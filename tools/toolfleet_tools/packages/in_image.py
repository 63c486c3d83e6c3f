"""What building a layer needs from an image's own Python. This file runs inside that image."""

import compileall
import platform
import sys
import sysconfig

# The versions of glibc 2 that uv has a platform name for.
_MANYLINUX = (17, 28, *range(31, 41))


def target(input: None) -> dict[str, str]:
    """Which wheels fit."""
    machine = platform.machine()
    if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
        name = f"{machine}-unknown-linux-musl"
    else:
        glibc = int(platform.libc_ver()[1].split(".")[1])
        name = f"{machine}-manylinux_2_{max(minor for minor in _MANYLINUX if minor <= glibc)}"
    return {"version": ".".join(map(str, sys.version_info[:3])), "platform": name}


def compile_bytecode(folder: str) -> None:
    """A layer is mounted read-only, so without this every container would compile what it imports."""
    compileall.compile_dir(folder, quiet=2)
