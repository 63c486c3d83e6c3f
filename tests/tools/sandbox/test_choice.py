"""Which sandbox is opened, and where its program comes from."""

import subprocess
import sys

import pytest

from tests.support.sandboxes import require_docker, require_sandbox, sandbox_options
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_tools.programs import find_program
from toolfleet_tools.sandbox.choose import open_sandbox


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")


def chosen(**options):
    sandbox = open_sandbox(sandbox_options(None, **options))
    sandbox.close()
    return sandbox.name


def put_on_path(monkeypatch, folder, name, script=""):
    (folder / name).write_text(f"#!/bin/sh\n{script}")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


def test_docker_is_the_default():
    require_docker()
    assert chosen() == "docker"


def test_local_mode_falls_back_to_bubblewrap(no_engine):
    require_sandbox("bubblewrap")
    assert chosen() == "bubblewrap"


def test_a_fleet_does_not(no_engine):
    with pytest.raises(UnavailableError, match="TOOLFLEET_SANDBOX=bubblewrap"):
        chosen(local=False)


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_with_no_sandbox_nothing_runs_bare(no_engine, monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, "bwrap", "echo No permissions to create a namespace >&2; exit 1")
    with pytest.raises(UnavailableError, match=r"(?s)No permissions to create.*Install and start Docker"):
        chosen()


def test_a_runtime_is_never_ignored():
    with pytest.raises(InvalidError, match="needs Docker"):
        open_sandbox(sandbox_options("none", runtime="runsc"))
    require_docker()
    with pytest.raises(UnavailableError, match='no runtime "absent"'):
        chosen(runtime="absent")


def test_a_program_on_the_path_is_used_under_any_of_its_names(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, "valkey-server")
    assert find_program(["redis-server", "valkey-server"], "redis-server", tmp_path) == tmp_path / "valkey-server"


def test_a_program_that_cannot_be_installed_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "not a folder").touch()
    with pytest.raises(UnavailableError, match="apt install bubblewrap"):
        find_program(["bwrap"], "bubblewrap", tmp_path / "not a folder")


def test_the_first_calls_of_a_process_may_come_at_once():
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
from toolfleet_tools.sandbox.files import host_deno
import deno
sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(8) as threads:
    assert all(threads.map(lambda _: host_deno().exists(), range(8)))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
