"""Building a project for a client. This imports the loaders, which a producer never needs."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolfleet import building, planning
from toolfleet.settings import Settings
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.errors import InvalidError
from toolfleet_language.project import project_root
from toolfleet_tools.guest.api import ScriptTool

Classes = Sequence[type[ScriptTool[Any, Any]]]


def build(path: Path, tools: Classes, profile: str | None, settings: Settings) -> tuple[Bundle, Path]:
    """The bundle, and the folder that holds its `.env`."""
    class_files = list(map(_class_file, tools))
    return building.build(path, settings, profile=profile, class_files=class_files), project_root(path)


def generate(
    run_bundle: planning.RunBundle, text: str, path: Path, tools: Classes, profile: str | None, settings: Settings
) -> planning.Plan:
    return planning.generate(run_bundle, text, path, settings, list(map(_class_file, tools)), profile)


def _class_file(tool: type[ScriptTool[Any, Any]]) -> tuple[Path, str]:
    if not (isinstance(tool, type) and issubclass(tool, ScriptTool)):
        raise InvalidError(f"`tools` takes subclasses of ScriptTool, and {tool!r} is not one.")
    file = getattr(inspect.getmodule(tool), "__file__", None)
    if file is None or not Path(file).is_file() or tool.__qualname__ != tool.__name__:
        raise InvalidError(
            f"A sandbox imports {tool.__qualname__} from its file, so define it at the top level of a .py file."
        )
    return Path(file), tool.__name__
