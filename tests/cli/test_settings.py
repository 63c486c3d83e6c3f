"""Settings and flags reach what uses them, and one that would have no effect is named."""

import os
import re
from pathlib import Path

import pytest

from tests.support.commands import printed, write
from tests.support.fleet import Fleet
from tests.support.sandboxes import until
from toolfleet import Client, InvalidError
from toolfleet.settings import VARIABLES, read_settings

ROOT = Path(__file__).parents[2]
BOUND = """
    tools:
      - {id: t, resources: [r], execute: "def run(i, c, ctx): return ctx.resources['r'].config['at']"}
    tasks: [{tool: t}]
    profiles:
      away: {bindings: {r: {kind: custom, config: {at: "{{ env.PLACE }}"}}}}
    scenarios:
      live: {tools: {t: real}}
      faked: {tools: {t: {kind: fixed, output: fake}}}
    tests: [{scenario: live, expect: {output: Oslo}}]
"""


def test_test_and_doctor_take_a_profile(local):
    write(local.folder / "bound.yaml", BOUND)

    assert local("test", "bound.yaml", PLACE="Oslo").returncode == 2
    assert local("test", "bound.yaml", "--profile", "away", PLACE="Oslo").returncode == 0
    assert "Not set: PLACE" in local("doctor", "bound.yaml", "--profile", "away").stdout


def test_start_takes_a_scenario(local):
    write(local.folder / "bound.yaml", BOUND)

    assert local("deploy", "bound.yaml", "--profile", "away").returncode == 0
    assert printed(local("start", "bound", "--scenario", "faked", "--wait")) == "fake"


def test_packages_are_looked_for_under_the_package_base(local):
    write(local.folder / "flow.yaml", "tools: [{id: t, use: 'acme/tools:t'}]\ntasks: [{tool: t}]")
    base = f"file://{local.folder}/absent"

    assert f"{base}/acme/tools" in local("validate", "flow.yaml", TOOLFLEET_PACKAGE_BASE=base).stderr


def test_the_container_runtime_reaches_the_sandbox(local):
    assert 'runtime "runsc" needs Docker' in local("doctor", TOOLFLEET_CONTAINER_RUNTIME="runsc").stdout


def test_the_limits_on_a_definition_and_a_log_follow_their_settings(local):
    write(local.folder / "flow.yaml", "tools: [{id: t, execute: \"def run(i): print('x' * 99)\"}]\ntasks: [{tool: t}]")

    assert "limit of 20 bytes" in local("validate", "flow.yaml", TOOLFLEET_MAX_DEFINITION_BYTES="20").stderr
    assert local("run", "flow.yaml", "--id", "loud", TOOLFLEET_MAX_LOG_BYTES="10").returncode == 0
    assert "[cut after 10 bytes]" in local("logs", "loud").stdout


def test_tool_list_takes_a_profile(local):
    write(local.folder / "bound.yaml", BOUND)

    assert [tool["id"] for tool in printed(local("tool", "list", "bound.yaml", "--profile", "away", "--json"))] == ["t"]
    assert 'Did you mean "away"?' in local("tool", "list", "bound.yaml", "--profile", "awya").stderr


@pytest.fixture
def setenv(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TOOLFLEET_")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("TOOLFLEET_REDIS_URI", "REDIS_URL"),
        ("TOOLFLEET_REDIS", "REDIS_URL"),
        ("TOOLFLEET_SANBOX", "SANDBOX"),
        ("toolfleet_loglevel", "LOG_LEVEL"),
        ("TOOLFLEET_LEASE", "LEASE_SECONDS"),
        ("TOOLFLEET_RETENTION_DAYS", "RETENTION"),
        ("TOOLFLEET_MAX_CONCURRENCY", "CONCURRENCY"),
        ("TOOLFLEET_TOKNE", "TOKEN"),
    ],
)
def test_a_misspelt_variable_is_refused_with_the_nearest_name(setenv, name, meant):
    setenv(name, "1")

    with pytest.raises(InvalidError) as error:
        Client()

    assert str(error.value) == f'{name} is not a setting. Did you mean "TOOLFLEET_{meant}"?'


def test_the_variables_of_the_manual_of_compose_and_of_linked_services_are_no_mistake(setenv):
    files = [ROOT / "compose.yaml", *ROOT.glob("deploy/*.yaml"), *ROOT.glob("docs/*.md"), *ROOT.glob("*.md")]
    named = {name for file in files for name in re.findall(r"TOOLFLEET_[A-Z_]+", file.read_text())}
    injected = ("PORT", "PORT_8000_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT_HTTP", "NAME", "ENV_TOOLFLEET_QUEUES")
    for name in [
        *named,
        *(f"TOOLFLEET_{service}{each}" for service in ("", "REDIS_", "SANDBOX_") for each in injected),
    ]:
        setenv(name, "1")

    assert VARIABLES.unknown() == ["TOOLFLEET_REDIS_URI is not a setting."]  # The manual's example of a slip.


def test_a_variable_that_is_unlike_any_setting_stops_nothing_and_doctor_names_it(local):
    findings = printed(local("doctor", "--json", TOOLFLEET_API_URL="mine", TOOLFLEET_SANBOX=""))

    [warning] = [each for each in findings if each["check"] == "settings"]
    assert warning["level"] == "warning" and warning["message"].startswith("TOOLFLEET_API_URL is not a setting.")


def test_a_setting_in_the_env_file_gets_a_warning_unless_the_environment_has_it(local):
    write(local.folder / "flow.yaml", "tasks: [{type: wait, wait_for: go}]")
    write(local.folder / ".env", "KEY=1\nTOOLFLEET_REDIS_URI=secret\nTOOLFLEET_SANDBOX=none\nTOOLFLEET_IMAGE=mine\n")

    done = local("validate", "flow.yaml")

    [warning] = done.stderr.splitlines()
    assert done.returncode == 0 and ".env: TOOLFLEET_REDIS_URI has no effect" in warning
    assert warning.endswith("Set TOOLFLEET_REDIS_URL in the environment.")


def test_a_bad_value_is_quoted_under_the_name_that_it_was_given_by(setenv):
    setenv("TOOLFLEET_SANDBOX", "podman")

    with pytest.raises(InvalidError) as error:
        read_settings(concurrency=0)

    assert str(error.value).splitlines() == [
        """TOOLFLEET_SANDBOX is "podman", and should be 'docker', 'bubblewrap' or 'none'.""",
        '--concurrency is "0", and should be greater than 0.',
    ]


def test_the_log_level_decides_what_a_worker_logs_and_a_setting_among_its_secrets_is_a_warning(tmp_path):
    file = write(tmp_path / "worker.env", "TOOLFLEET_CONCURRENCY=2\n")
    with Fleet(tmp_path, TOOLFLEET_SECRETS_FILE=file) as fleet:
        workers = [fleet.spawn("worker", TOOLFLEET_LOG_LEVEL=level) for level in ("", "warning", "ERROR")]
        until(lambda: len(fleet.operations.members()) == len(workers), 120)
        usual, warnings, errors = (worker.log.read_text() for worker in workers)

    assert " INFO Secrets in " in usual and " INFO " not in warnings and errors == ""
    assert f" WARNING {file}: TOOLFLEET_CONCURRENCY has no effect" in warnings


def test_validate_and_tool_list_default_to_the_project_of_this_folder(local):
    write(local.folder / "toolfleet.yaml", "name: here\ntools: [{id: t, execute: 'def run(input): pass'}]")

    assert 'Project "here" is valid' in local("validate").stdout
    assert [tool["id"] for tool in printed(local("tool", "list", "--json"))] == ["t"]
