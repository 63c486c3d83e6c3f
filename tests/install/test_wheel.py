"""Toolfleet as a user gets it: from a wheel, in an environment of its own, far from this checkout."""

import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from uv import find_uv_bin

from tests.support.commands import printed, write
from tests.support.fleet import clean_environment
from tests.support.sandboxes import require_sandbox

ROOT = Path(__file__).parents[2]


def succeeding(*command, cwd=ROOT, **env):
    environment = clean_environment(PYTHONPATH="", PYTHONDONTWRITEBYTECODE="", **env)
    done = subprocess.run(command, cwd=cwd, env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that what that lacks is missed here too."""
    folder = tmp_path_factory.mktemp("dist")
    succeeding(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder)
    [built] = folder.glob("*.whl")
    return built


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    wanted = {
        path.relative_to((ROOT / package).parent).as_posix()
        for package in packages["packages"]
        for path in (ROOT / package).rglob("*")
        if path.is_file() and not {"__pycache__", ".ruff_cache", ".DS_Store"} & set(path.parts)
    }
    assert {".lua", ".js", ".ts", ".yaml", ".html", ".css", ".md"} <= {Path(name).suffix for name in wanted}
    with ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()


@pytest.mark.timeout(600)  # With a cold cache it downloads every dependency.
def test_an_installed_wheel_runs_the_starter_from_an_awkward_folder(wheel, tmp_path):
    require_sandbox("bubblewrap")
    uv, environment = find_uv_bin(), tmp_path / "an environment"
    succeeding(uv, "venv", "--python", sys.executable, environment)
    succeeding(uv, "pip", "install", "--python", environment, "--constraints", "requirements-dev.txt", wheel)
    # Longer than a Unix socket's path may be, and with modules named like Toolfleet's own and its dependencies.
    folder = tmp_path / ("a folder with spaces " * 6).strip() / "my project"
    for name in ("worker.py", "scheduler.py", "tools/__init__.py", "redis.py", "celery.py"):
        write(folder / name, "raise SystemExit('A module of the user was imported.')")

    def toolfleet(*arguments):
        return succeeding(environment / "bin/toolfleet", *arguments, cwd=folder, TOOLFLEET_SANDBOX="bubblewrap")

    toolfleet("init")
    result = printed(toolfleet("run", ".", "--scenario", "real-tools"))
    assert result == {"refund": 24.5, "reply": "We have refunded $24.50 for order A1."}
