"""Tool packages: folders of a git repository, at one commit."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_tools.packages.commands import output_of, without_credentials

_COMMIT = re.compile(r"[0-9a-f]{40}")
_FULL_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:|/")
_SHORT_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)+")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.autocrlf=false",
    # A link becomes a small text file, so that a package cannot have the loader read this host's files.
    "core.symlinks=false",
)


def url_of(repo: str, base: str) -> str:
    if _FULL_URL.match(repo) and not repo.startswith("-"):
        return repo
    if _SHORT_NAME.fullmatch(repo):
        return base + repo if base.endswith((":", "/")) else f"{base}/{repo}"
    raise InvalidError(f'"{without_credentials(repo)}" is not a repository. Write owner/repo, or a full git URL.')


def find_commit(url: str, version: str | None) -> str:
    """The commit of a tag (whose `v` is optional), a branch or a full commit id; with no version, of HEAD."""
    if version and _COMMIT.fullmatch(version):
        return version
    with tempfile.TemporaryDirectory() as scratch:
        listing = _git(["ls-remote", "--", url], Path(scratch), failure=f"cannot read the repository {url}")
    commits = {ref: commit for commit, ref in (line.split("\t") for line in listing.splitlines())}
    for ref in _refs(version):
        # `^{}` marks the commit behind an annotated tag.
        if commit := commits.get(f"{ref}^{{}}") or commits.get(ref):
            return commit
    tags = [ref.removeprefix("refs/tags/") for ref in commits if ref.startswith("refs/tags/") and "^" not in ref]
    wanted = f'version "{version}"' if version else "default branch"
    raise InvalidError(f"{without_credentials(url)} has no {wanted}. Its tags: {', '.join(tags[-10:]) or 'none'}.")


def check_out(url: str, commit: str, folder: Path) -> None:
    if not _COMMIT.fullmatch(commit):
        raise InvalidError(f'toolfleet.lock pins {without_credentials(url)} to "{commit}", which is not a commit id.')
    failure = f"cannot fetch commit {commit} of {url}"
    _git(["init", "--quiet", "--template="], folder, failure=failure)
    _git(["fetch", "--quiet", "--depth=1", "--", url, commit], folder, failure=failure)
    _git(["checkout", "--quiet", "--detach", commit], folder, failure=failure)
    shutil.rmtree(folder / ".git")


def tool_file(checkout: Path, package: str, source: str) -> Path:
    path = (checkout / package / "tool.yaml").resolve()
    if path.is_relative_to(checkout.resolve()) and path.is_file():
        return path
    known = sorted(file.parent.relative_to(checkout).as_posix() for file in checkout.rglob("tool.yaml"))
    hint = did_you_mean(package, known) or f" Its packages: {', '.join(known[:10]) or 'none'}."
    raise InvalidError(f"{source} has no {package}/tool.yaml.{hint}")


def _refs(version: str | None) -> list[str]:
    if not version:
        return ["HEAD"]
    bare = version.removeprefix("v")
    return [f"refs/tags/{version}", f"refs/tags/v{bare}", f"refs/tags/{bare}", f"refs/heads/{version}"]


def _git(arguments: Sequence[str], folder: Path, *, failure: str) -> str:
    if shutil.which("git") is None:
        raise InvalidError("tool packages need git, which is not on PATH.")
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    # Inside a git hook these name the user's own repository, which we must not touch.
    own = {"GIT_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index", "GIT_TERMINAL_PROMPT": "0"}
    return output_of(["git", *settings, *arguments], failure=failure, cwd=folder, env=own)
