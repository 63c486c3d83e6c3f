"""What `make demo` runs, on each sandbox that local mode picks by itself."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import printed, write
from tests.support.fleet import clean_environment, toolfleet
from tests.support.sandboxes import require_sandbox

REPOSITORY = Path(__file__).parents[2]


def demo(folder, **env):
    command = [sys.executable, REPOSITORY / "examples/demo/run.py"]
    environment = clean_environment(**env)
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=170)


@pytest.mark.parametrize("sandbox", ["docker", "bubblewrap"])
def test_the_demo_reports_on_real_source_and_says_that_its_model_is_scripted(tmp_path, sandbox):
    require_sandbox(sandbox)
    env = {} if sandbox == "docker" else {"DOCKER_HOST": f"unix://{tmp_path}/absent"}

    done = demo(tmp_path, **env)

    assert done.returncode == 0, done.stderr
    assert "The model is scripted" in done.stdout
    name, file = re.search(r"^1 +\d+ +\d+ +(\w+) \((.+):\d+\)$", done.stdout, re.MULTILINE).groups()
    assert f"def {name}(" in (REPOSITORY / file).read_text()
    [run] = printed(toolfleet("runs", "--json", cwd=tmp_path))
    steps = printed(toolfleet("show", run["id"], "--json", cwd=tmp_path))["steps"]
    assert {step["target"] for step in steps if step["kind"] == "tool"} == {"measure", "rank", "read_function"}
    assert {step["status"] for step in steps} == {"succeeded"}
    assert f"in {sandbox}." in toolfleet("doctor", cwd=tmp_path, env=env).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_with_no_sandbox_the_demo_starts_nothing_and_says_what_to_install(tmp_path):
    write(tmp_path / "bin/bwrap", "#!/bin/sh\necho No permissions to create a namespace >&2; exit 1").chmod(0o755)
    env = {"DOCKER_HOST": f"unix://{tmp_path}/absent", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}

    done = demo(tmp_path, **env)

    assert done.returncode == 4
    assert "Install and start Docker" in done.stderr and "Traceback" not in done.stderr
    assert printed(toolfleet("runs", "--json", cwd=tmp_path)) == []
    assert toolfleet("doctor", cwd=tmp_path, env=env).returncode == 4
