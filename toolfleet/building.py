"""From a project's files to its bundle: load it, prepare its tools, and check it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from toolfleet.settings import Settings
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.project import load_project, project_root
from toolfleet_tools.preparer import ProjectPreparer
from toolfleet_tools.sandbox.contract import Sandbox, SandboxOptions

Progress = Callable[[str], None]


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
    with ExitStack() as stack:
        preparer = ProjectPreparer(
            project_root(path),
            settings.cache_dir,
            lambda: stack.enter_context(closing(open_own_sandbox(settings))),
            settings.package_base,
            on_progress,
        )
        yield preparer
        preparer.save_lock()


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
