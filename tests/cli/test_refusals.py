"""Bad definitions, inputs and usage: exit code 2, a message with the fix, and nothing run."""

import os
import sys
from importlib.metadata import version
from subprocess import run

import pytest

from tests.support.commands import printed, write

TYPED = """
    schema:
      input: {type: object, properties: {count: {type: integer}}, required: [count]}
    tasks:
      - {id: echo, type: aggregate, outputs: "{{ input }}"}
"""
NOTES = """
    tools:
      - {id: note, execute: "def run(input): pass", resources: [db], mock: {kind: echo}}
    agents: [{id: writer}]
    tasks: [{id: a, tool: note}, {id: b, agent: writer, prompt: Hi}]
    profiles:
      prod: {bindings: {db: {kind: sqlite, config: {path: notes.db}}}}
      ci: {bindings: {db: {kind: custom, mock_only: true}}}
"""


def refusal(done):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("verb", ["run", "validate", "deploy"])
def test_every_problem_of_a_definition_is_reported_with_its_file_line_and_fix(local, verb):
    write(
        local.folder / "mail.yaml",
        """
        tools:
          - {id: send_mail, execute: "def run(input): open('sent', 'w')"}
        tasks:
          - {id: first, tool: send_mail}
          - {id: notify, tool: send_mial}
          - {id: last, tool: send_mail, timeot: 5s}
        """,
    )

    first, second = refusal(local(verb, "mail.yaml")).splitlines()

    assert first.startswith("mail.yaml:5: ") and first.endswith('Did you mean "send_mail"?')
    assert second.startswith("mail.yaml:6: ") and second.endswith('Did you mean "timeout"?')


@pytest.mark.parametrize(
    ("input", "message"),
    [
        ('{"count": "3"}', 'typed.yaml:1: the input of workflow "typed" is invalid'),
        ("{count: 3}", "--input: the value is not valid JSON"),
        ("@absent.json", "cannot read absent.json"),
    ],
)
def test_a_bad_input_starts_no_run(local, input, message):
    write(local.folder / "typed.yaml", TYPED)

    assert message in refusal(local("run", "typed.yaml", "--input", input))
    assert printed(local("runs", "--json")) == []


def test_a_project_of_several_workflows_asks_which(local):
    write(local.folder / "toolfleet.yaml", "name: shop")
    for name in ("buy", "sell"):
        write(local.folder / f"workflows/{name}.yaml", f"tasks: [{{id: a, type: aggregate, outputs: {{did: {name}}}}}]")

    assert "--workflow: buy, sell" in refusal(local("run", "."))
    assert 'Did you mean "sell"?' in refusal(local("run", ".", "--workflow", "sel"))
    assert printed(local("run", ".", "--workflow", "sell")) == {"did": "sell"}


def test_validate_checks_what_the_chosen_profile_binds_and_asks_for_no_model(local):
    write(local.folder / "notes.yaml", NOTES)

    assert 'profile "default" does not bind' in refusal(local("validate", "notes.yaml"))
    assert local("validate", "notes.yaml", "--profile", "prod").returncode == 0
    assert local("validate", "notes.yaml", "--profile", "ci").returncode == 0
    on_a_fleet = local("validate", "notes.yaml", "--profile", "prod", TOOLFLEET_REDIS_URL="unix://absent")
    assert "shared: true" in refusal(on_a_fleet)


@pytest.mark.parametrize("name", ["TOOLFLEET_LEASE_SECONDS", "TOOLFLEET_RETENTION", "TOOLFLEET_MAX_LOG_BYTES"])
def test_a_bad_setting_is_named(local, name):
    assert refusal(local("runs", **{name: "soon"})).startswith(f'{name}: "soon" is not a ')


def test_a_flag_that_would_do_nothing_is_refused(local):
    assert "--steps is for --json" in refusal(local("show", "run", "--steps", "5"))
    assert "--profile is for a project" in refusal(local("doctor", "--profile", "prod"))


@pytest.mark.parametrize("process", ["scheduler", "serve"])
def test_a_fleets_process_is_refused_in_local_mode(local, process):
    assert "set TOOLFLEET_REDIS_URL" in refusal(local(process))


def test_an_argument_that_is_not_text_is_refused(local):
    assert "is not UTF-8 text" in refusal(local("answer", "run", os.fsdecode(b"caf\xe9")))


def test_commands_that_only_read_leave_no_state_folder(local):
    assert "nothing has been run or deployed in this folder" in refusal(local("show", "absent"))
    assert "absent.yaml" in refusal(local("run", "absent.yaml"))
    for verb in ("runs", "workers", "queues"):
        assert printed(local(verb, "--json")) == []
    assert "$schema" in printed(local("schema"))
    assert local("--version").stdout == f"toolfleet {version('toolfleet')}\n"
    assert local("doctor").returncode == 0
    assert list(local.folder.iterdir()) == []


def test_the_command_line_imports_nothing_heavy_until_a_command_needs_it():
    code = "import sys, toolfleet.cli; print(*sys.modules)"
    imported = set(run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())

    assert "toolfleet.cli.running" in imported
    assert not imported & {"celery", "docker", "fastapi", "httpx", "jinja2", "pydantic", "redis", "rich"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", "flow.yaml", "--input", "@~nobody9/x.json"), "cannot read ~nobody9/x.json"),
        (("validate", "x" * 300), "File name too long"),
        (("tool", "run", "tools/hello.py", "hello"), "execute: tools/hello.py"),
        (("validate", "tools"), "inside a project"),
        (("run", ".", "--workflow", "other"), "It has: flow"),
    ],
)
def test_a_wrong_path_or_name_gets_its_fix_and_no_traceback(local, arguments, words):
    write(local.folder / "toolfleet.yaml", "workflows: [flow.yaml]")
    write(local.folder / "flow.yaml", "tasks: [{type: aggregate, outputs: 1}]")
    write(local.folder / "tools/hello.py", "def run(input): pass")

    done = local(*arguments)

    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr
