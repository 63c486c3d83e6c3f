"""Each goes through the command, capped at 1 GB and 5 s of CPU, to a fleet on which another run is under way."""

import json
import select
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.fleet import MOCK, TOOLFLEET, Fleet, clean_environment

CAPPED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
os.execv(sys.argv[1], sys.argv[1:])
"""
ECHO = "tools: [{id: t, execute: 'def run(input): pass', mock: {kind: echo}}]\n"
BYSTANDER = ECHO + "tasks: [{type: wait, wait_for: go}, {tool: t, with: {fine: true}}]"
DEEP = "[" * 10_000 + "]" * 10_000


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.deploy(BYSTANDER)
        fleet.up()
        yield fleet


@pytest.fixture(autouse=True)
def nothing_else_is_harmed(fleet):
    run = fleet.start(mode=MOCK)
    yield
    fleet.operations.signal(run, "go", "test")
    assert fleet.result(run) == {"fine": True}
    for process in fleet.processes:
        assert process.poll() is None and "Traceback" not in process.log.read_text()
        assert psutil.Process(process.pid).memory_info().rss < 10**9


@pytest.fixture
def refusal(fleet, tmp_path):
    """Runs a workflow, and gives what the command said in refusing or failing it."""

    def run(workflow, input="{}", code=2):
        (tmp_path / "hostile.yaml").write_text(ECHO + workflow)
        (tmp_path / "input.json").write_text(input)
        ended = subprocess.run(
            [sys.executable, "-c", CAPPED, *TOOLFLEET, "run", "hostile.yaml", "--mock", "--input", "@input.json"],
            cwd=tmp_path,
            env=clean_environment(**fleet.env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert (ended.returncode, ended.stdout) == (code, ""), ended.stderr[-2000:]
        assert "Traceback" not in ended.stderr and len(ended.stderr) < 2000
        return ended.stderr

    return run


def after_a_call(template):
    """This is rendered by the worker that made the call, from values that no check could see beforehand."""
    return f'tasks: [{{id: a, tool: t, with: "{{{{ input }}}}"}}, {{tool: t, with: {{x: "{{{{ {template} }}}}"}}}}]'


def test_an_alias_bomb_is_refused(refusal):
    levels = ", ".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}' if n else 'x'] * 10)}]" for n in range(12))
    assert "5 MiB" in refusal(f"tasks: [{{tool: t, with: {{{levels}}}}}]")


def test_deep_nesting_is_refused_in_a_definition_an_input_and_a_template(refusal):
    assert "100" in refusal(f"tasks: [{{tool: t, with: {{x: {DEEP}}}}}]")
    assert "nest" in refusal("tasks: [{tool: t}]", DEEP)
    assert "nest" in refusal(after_a_call("tasks.a.output.text | fromjson"), json.dumps({"text": DEEP}), code=1)


def test_an_input_of_100_mb_is_refused(refusal, tmp_path):
    assert "16 MiB" in refusal("tasks: [{tool: t}]", json.dumps("x" * 10**8))
    (tmp_path / "input.json").unlink()


@pytest.mark.parametrize("template", ["'x' * 10**10", "'x' * tasks.a.output.n", "tasks.a.output.n ** tasks.a.output.n"])
def test_a_template_that_builds_too_much_is_refused(refusal, template):
    assert "too" in refusal(after_a_call(template), json.dumps({"n": 10**10}), code=1)


def test_a_template_that_reaches_for_python_is_refused(refusal):
    assert "cannot be called" in refusal(after_a_call("''.__class__.__mro__[1].__subclasses__()"))
    assert "__class__" in refusal(after_a_call("''[tasks.a.output.name]"), json.dumps({"name": "__class__"}), code=1)


def test_a_ref_to_a_url_is_never_fetched(refusal):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert "not inside this schema" in refusal(f"schema: {{input: {{$ref: '{url}'}}}}\ntasks: [{{tool: t}}]")
        assert select.select([server], [], [], 0)[0] == []


def test_a_ref_to_a_file_is_never_read(refusal, tmp_path):
    """Were it read, the input would pass and the run succeed."""
    (file := tmp_path / "schema.json").write_text("{}")
    for ref in (file.as_uri(), file.name):
        assert "not inside this schema" in refusal(f"schema: {{input: {{$ref: '{ref}'}}}}\ntasks: [{{tool: t}}]")
