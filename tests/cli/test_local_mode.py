"""Commands with no fleet, which share a private Redis and bring their own worker."""

import shlex
from contextlib import suppress

import psutil
import pytest

from tests.support.commands import printed, write
from tests.support.sandboxes import require_sandbox, until

GATED = """
    tasks:
      - {id: gate, type: wait, wait_for: go}
"""
DIARY = """
    profiles: {default: {bindings: {desk: {kind: directory, config: {path: desk}}}}}
    tools:
      - id: note
        resources: [desk]
        idempotency_key: "{{ input.line }}"
        execute: |
          import pathlib, time
          def run(input, config, ctx):
              desk = pathlib.Path(ctx.resources["desk"].path)
              with (desk / "diary").open("a") as diary:
                  print(input["line"], file=diary)
              while input["line"] == "slow" and not (desk / "go").exists():
                  time.sleep(0.02)
              return ctx.run_id
    tasks:
      - id: notes
        type: collection
        mode: sequential
        items: "{{ input.lines }}"
        task: {id: one, tool: note, with: {line: "{{ item }}"}}
"""
SECRETIVE = """
    tools: [{id: peek, execute: "def run(input, config): return config", config: {a: "{{ env.A }}", b: "{{ env.B }}"}}]
    tasks: [{id: look, tool: peek}]
"""


@pytest.fixture
def diary(local):
    """Gives the lines that the tool has written so far."""
    write(local.folder / "diary.yaml", DIARY)
    (local.folder / "desk").mkdir()
    file = local.folder / "desk" / "diary"
    return lambda: file.read_text().split() if file.exists() else []


def servers(local):
    found = []
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"].endswith("-server") and process.cwd() == str(local.folder / ".toolfleet/redis"):
                found.append(process)
    return found


def await_crews(local, count):
    until(lambda: len(printed(local("workers", "--json"))) == 2 * count)


def test_commands_share_one_redis_which_stops_with_the_last(local):
    write(local.folder / "gated.yaml", GATED)
    first, second = (local.background("run", "gated.yaml", "--id", name) for name in "ab")
    first.says("waits for the signal")
    second.says("waits for the signal")
    await_crews(local, 2)
    [server] = servers(local)

    assert "toolfleet result" not in local("signal", "a", "go", "--payload", "1").stderr
    assert printed(first.finish()) == 1
    assert servers(local) == [server]
    local("signal", "b", "go", "--payload", "2")
    assert printed(second.finish()) == 2

    until(lambda: not servers(local))
    assert printed(local("result", "a")) == 1


def test_a_private_redis_that_dies_is_started_again(local):
    write(local.folder / "gated.yaml", GATED + "      - {id: nap, type: wait, duration: 10ms}\n")
    waiter = local.background("run", "gated.yaml", "--id", "a")
    waiter.says("waits for the signal")
    await_crews(local, 1)

    servers(local)[0].kill()
    waiter.says("Redis is back.")
    local("signal", "a", "go")

    assert waiter.finish().returncode == 0


def test_other_unfinished_runs_stay_still_until_a_command_waits_for_them(local, diary):
    local("deploy", "diary.yaml")
    started = local("start", "diary", "--id", "still", "--input", '{"lines": ["old"]}')

    local.background("watch", "still").says("toolfleet result still")
    printed(local("run", "diary.yaml", "--input", '{"lines": ["new"]}'))

    assert diary() == ["new"]
    assert started.stdout == "still\n"
    assert printed(local(*shlex.split(started.stderr.splitlines()[-1])[1:])) == ["still"]
    assert diary() == ["new", "old"]


def test_the_holder_of_a_key_is_served_for_the_run_that_waits_for_it(local, diary):
    local("deploy", "diary.yaml")
    local("start", "diary", "--id", "holder", "--input", '{"lines": ["shared"]}')

    done = local("run", "diary.yaml", "--input", '{"lines": ["shared"]}')

    assert printed(done) == ["holder"]
    assert diary() == ["shared"]


@pytest.mark.parametrize("sandbox", ["docker", "none"])
def test_after_kill_9_in_the_middle_of_a_call_the_same_id_goes_on_and_repeats_nothing(local, diary, sandbox):
    require_sandbox(sandbox)
    arguments = ("run", "diary.yaml", "--id", "day", "--input", '{"lines": ["first", "slow", "last"]}')
    killed = local.background(*arguments, TOOLFLEET_SANDBOX=sandbox)
    until(lambda: "slow" in diary(), 120)

    killed.process.kill()
    again = local.background(*arguments, TOOLFLEET_SANDBOX=sandbox)
    again.says('Going on with run "day"')
    (local.folder / "desk" / "go").touch()

    assert printed(again.finish()) == ["day"] * 3
    assert diary() == ["first", "slow", "last"]


def test_secrets_come_from_the_env_file_beside_the_project_unless_the_environment_has_them(local):
    write(local.folder / "project" / "secret.yaml", SECRETIVE)
    missing = local("doctor", "project/secret.yaml")
    write(local.folder / "project" / ".env", "A=from-file\nB=from-file\n")

    done = local("run", "project/secret.yaml", B="from-environment")

    assert missing.returncode == 1 and "Not set: A, B." in missing.stdout
    assert printed(done) == {"a": "from-file", "b": "from-environment"}
    assert "Set: A, B." in local("doctor", "project/secret.yaml").stdout


def test_a_folder_with_a_long_path_and_modules_of_its_own_works(local):
    local.folder = local.folder / ("a rather long name, with spaces and ümlauts " * 3).strip()
    for name in ("worker.py", "celery.py", "redis.py", "tools/__init__.py", "scheduler/__init__.py"):
        write(local.folder / name, "raise SystemExit('the wrong module was imported')")
    write(local.folder / "tools" / "twice.py", "def run(input): return input['n'] * 2")
    write(
        local.folder / "my flow.yaml",
        "id: flow\ntools: [{id: twice, execute: ./tools/twice.py}]\ntasks: [{id: a, tool: twice, with: {n: 21}}]",
    )

    assert printed(local("run", "my flow.yaml")) == 42
