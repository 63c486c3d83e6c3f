"""A tool's libraries, installed once per host into a folder that its containers mount."""

import sys
import sysconfig
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from toolfleet_language.definitions.tools import Code, Language
from toolfleet_language.preparer import needed_packages
from toolfleet_language.values import to_json
from toolfleet_tools.cache import built_once, digest, open_to_all
from toolfleet_tools.packages import python, typescript
from toolfleet_tools.packages.errands import run_errand
from toolfleet_tools.sandbox.contract import Environment, Layer, Mount, Request, Sandbox

_IN_IMAGE = Path(__file__).with_name("in_image.py")
_IN_IMAGE_SECONDS = 1800.0


def resolve(language: Language, requirements: tuple[str, ...]) -> str:
    return python.resolve(requirements) if language == "python" else typescript.resolve(requirements)


def ensure_layer(code: Code, sandbox: Sandbox, cache_dir: Path, on_progress: Callable[[str], None]) -> Layer | None:
    requirements = needed_packages(code)
    if not requirements:
        return None
    is_own_python = code.image is None and (sys.platform == "linux" or sandbox.name != "docker")
    target = None if code.language != "python" or is_own_python else _target(sandbox, code.image)

    def build(folder: Path) -> None:
        on_progress(f"Installing {', '.join(requirements)}")
        lock = code.lock or resolve(code.language, requirements)
        if code.language == "typescript":
            typescript.install(requirements, lock, folder)
        else:
            python.install(requirements, lock, folder, target)
        open_to_all(folder)
        if target:
            environment = Environment("python", code.image, mounts=(Mount(folder, "/resources/layer"),))
            _in_image(sandbox, environment, "compile_bytecode", "/resources/layer")

    folder = built_once(_folder(cache_dir, code.language, requirements, code.lock, code.image, target), build)
    return _layer(code.language, requirements, folder)


@lru_cache(maxsize=1024)
def _folder(
    cache_dir: Path,
    language: Language,
    requirements: tuple[str, ...],
    lock: str,
    image: str | None,
    target: python.Target | None,
) -> Path:
    """An image writes to its layers, so no other image shares them."""
    if language == "typescript":
        from importlib.metadata import version

        fit: object = (version("deno"), sysconfig.get_platform())
    else:
        fit = (image, target) if target else (sysconfig.get_config_var("SOABI"), sysconfig.get_platform())
    return cache_dir.absolute() / "layers" / digest(language, sorted(requirements), lock, fit)


@lru_cache(maxsize=1024)
def _layer(language: Language, requirements: tuple[str, ...], folder: Path) -> Layer:
    return Layer(folder, python.modules(requirements, folder) if language == "python" else requirements)


@lru_cache(maxsize=256)
def _target(sandbox: Sandbox, image: str | None) -> python.Target:
    """Asked once per process rather than kept on disk, because an image's name can move to another Python."""
    return msgspec.json.decode(_in_image(sandbox, Environment("python", image), "target"), type=python.Target)


def _in_image(sandbox: Sandbox, environment: Environment, function: str, input: str | None = None) -> str:
    code = Code("python", _IN_IMAGE.name, {_IN_IMAGE.name: _IN_IMAGE.read_text(encoding="utf-8")})
    request = Request(code, to_json(input), _IN_IMAGE_SECONDS, "call", function)
    return run_errand(
        sandbox, environment, request, f"cannot fit packages to the image {environment.image or ''}".strip()
    )
