"""Settings and flags that only pass through the command line reach what uses them."""

from tests.support.commands import printed, write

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
