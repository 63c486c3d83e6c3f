"""Does for the loader what needs git, a package index or a sandbox, and only when it is asked."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from toolfleet_language.definitions.agents import Price
from toolfleet_language.definitions.tools import Code, Language
from toolfleet_language.preparer import ClassTool, SyntaxFault, needed_packages
from toolfleet_tools.cache import built_once, digest, remembered
from toolfleet_tools.packages import git, layers, syntax
from toolfleet_tools.packages.commands import without_credentials
from toolfleet_tools.packages.errands import run_errand
from toolfleet_tools.packages.lock_file import LockFile
from toolfleet_tools.preparation import environment_of
from toolfleet_tools.sandbox.contract import Request, Sandbox

_HERE = Path(__file__).parent
_DESCRIBE_SECONDS = 120.0


class ProjectPreparer:
    """The `Preparer` of one project. It calls `open_sandbox` once at most, and leaves closing to the caller."""

    def __init__(
        self,
        root: Path,
        cache_dir: Path,
        open_sandbox: Callable[[], Sandbox],
        package_base: str,
        on_progress: Callable[[str], None],
    ) -> None:
        self._root = root
        self._cache_dir = cache_dir.absolute()
        self._open_sandbox = open_sandbox
        self._package_base = package_base
        self._on_progress = on_progress

    @cached_property
    def _pins(self) -> LockFile:
        return LockFile(self._root / "toolfleet.lock")

    @cached_property
    def _sandbox(self) -> Sandbox:
        return self._open_sandbox()

    def builtins(self) -> Path:
        return _HERE / "builtins"

    def package(self, repo: str, package: str, version: str | None) -> Path:
        url = git.url_of(repo, self._package_base)
        source = without_credentials(f"{repo}@{version}" if version else repo)
        pinned = self._pins.commit(source)
        commit = pinned or git.find_commit(url, version)

        def fetch(folder: Path) -> None:
            self._on_progress(f"Fetching {source}")
            git.check_out(url, commit, folder)

        path = git.tool_file(built_once(self._cache_dir / "packages" / digest(commit), fetch), package, source)
        if pinned is None:
            self._pins.pin_commit(source, commit)
        return path

    def lock(self, language: Language, requirements: Sequence[str]) -> str:
        resolution = self._pins.resolution(language, requirements)
        if resolution is None:
            self._on_progress(f"Resolving {without_credentials(', '.join(requirements))}")
            resolution = layers.resolve(language, tuple(requirements))
            self._pins.pin_resolution(language, requirements, resolution)
        return resolution

    def describe(self, code: Code) -> ClassTool:
        code = self._pinned(code)

        def read() -> str:
            environment = environment_of(code, self._sandbox, self._cache_dir, self._on_progress)
            request = Request(code, "null", timeout=_DESCRIBE_SECONDS, action="describe")
            return run_errand(self._sandbox, environment, request, f"cannot read the class {code.class_name}")

        key = digest(code, (_HERE / "guest" / "api.py").read_text(encoding="utf-8"))
        return msgspec.json.decode(remembered(self._cache_dir / "classes" / key, read), type=ClassTool)

    def typescript_faults(self, codes: Sequence[Code]) -> list[SyntaxFault | None]:
        return syntax.typescript_faults(codes, self._cache_dir / "syntax")

    def price(self, provider: str, model: str) -> Price | None:
        from toolfleet_tools.packages.prices import published_price

        return published_price(provider, model)

    def save_lock(self) -> None:
        """Add to `toolfleet.lock` what was pinned since it was read, if anything was."""
        if "_pins" in vars(self):
            self._pins.save()

    def _pinned(self, code: Code) -> Code:
        if code.lock:
            return code
        requirements = needed_packages(code)
        return msgspec.structs.replace(code, requirements=requirements, lock=self.lock("python", requirements))
