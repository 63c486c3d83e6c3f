"""From a project's files to its bundle: load it, prepare its tools, and check it."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from toolfleet.settings import VARIABLES, Settings
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.environment import read_dotenv
from toolfleet_language.errors import InvalidError
from toolfleet_language.project import load_project, project_root
from toolfleet_tools.preparer import ProjectPreparer
from toolfleet_tools.sandbox.contract import Sandbox, SandboxOptions

Progress = Callable[[str], None]
log = logging.getLogger("toolfleet")


def quietly(message: str) -> None:
    pass


def build(
    path: Path,
    settings: Settings,
    *,
    profile: str | None = None,
    class_files: Sequence[tuple[Path, str]] = (),
    on_progress: Progress = quietly,
) -> Bundle:
    with preparing(path, settings, on_progress) as preparer:
        return load_project(path, preparer, profile=profile, limits=settings.limits, class_files=class_files)


@contextmanager
def preparing(path: Path, settings: Settings, on_progress: Progress = quietly) -> Iterator[ProjectPreparer]:
    """What any loader of `toolfleet_language.project` needs. The lock file is saved if the block succeeds."""
    root = project_root(path)
    if settings.redis_url is None:  # With a fleet, the file may be Compose's, which does pass settings on.
        _warn_of_settings_in(root / ".env")
    with ExitStack() as stack:
        preparer = ProjectPreparer(
            root,
            settings.cache_dir,
            lambda: stack.enter_context(closing(open_own_sandbox(settings))),
            settings.package_base,
            on_progress,
        )
        yield preparer
        preparer.save_lock()


def _warn_of_settings_in(file: Path) -> None:
    with suppress(InvalidError):  # A file that cannot be read fails only a call that needs a secret.
        for warning in VARIABLES.misplaced(file, read_dotenv(file)) if file.is_file() else ():
            log.warning(warning)


def open_own_sandbox(settings: Settings) -> Sandbox:
    """A sandbox for this command's own errands, which belongs to no fleet and keeps no spare containers."""
    from toolfleet_tools.sandbox.choose import open_sandbox

    return open_sandbox(
        SandboxOptions(
            name=settings.sandbox,
            local=True,
            cache_dir=settings.cache_dir,
            installation="commands",
            worker=f"command-{os.getpid()}",
            runtime=settings.container_runtime,
            pool_size=0,
            limits=settings.limits,
        )
    )
