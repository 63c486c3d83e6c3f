"""Long-lived programs that talk on stdin and stdout."""

import subprocess

from tests.support.sandboxes import opened_sandbox
from toolfleet_tools.sandbox.contract import Environment, Layer, Program

SERVER = """
import os, sys
for line in sys.stdin:
    print("heard", os.environ["TOKEN"], file=sys.stderr)
    print(os.environ["TOKEN"], line.strip().upper(), flush=True)
"""
TALKER = Program(("python", "-c", SERVER), env={"TOKEN": "marker"}, secrets=("marker",))


def spawn(command):
    return subprocess.Popen(command.argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={})


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline()


def test_a_program_answers_until_it_is_stopped(sandbox):
    with sandbox.command(Environment("python"), TALKER) as command, spawn(command) as bridge:
        assert ask(bridge, "é") == "marker É\n"
        assert ask(bridge, "b" * 10**6) == f"marker {'B' * 10**6}\n"
        result = command.stop()
        assert bridge.stdout.read() == ""
    assert (result.message, result.log) == ("", "heard [secret]\n" * 2)


def test_a_program_sees_the_end_of_its_input(sandbox):
    with sandbox.command(Environment("python"), TALKER) as command, spawn(command) as bridge:
        assert bridge.communicate("a\n")[0] == "marker A\n"
        assert command.stop().message == "The program exited."


def test_a_program_that_fails_says_why(sandbox):
    for argv, said in ((("python", "-c", "import absent"), "exited with code 1"), (("absent",), "absent")):
        with sandbox.command(Environment("python"), Program(argv)) as command, spawn(command) as bridge:
            assert bridge.stdout.read() == ""
            result = command.stop()
        assert said in result.message
        assert "absent" in result.message + result.log


def test_a_program_that_nobody_talks_to_is_cleared_away(sandbox):
    with sandbox.command(Environment("python"), TALKER) as command:
        pass
    with spawn(command) as late:
        assert late.stdout.read() == ""


def test_a_layers_script_runs_on_the_sandboxs_python_with_its_hosts(isolated, tmp_path, site):
    (tmp_path / "bin").mkdir()
    for folder in (tmp_path, tmp_path / "bin"):
        folder.chmod(0o755)
    (tmp_path / "library.py").write_text("from urllib.request import urlopen")
    (tmp_path / "bin/serve").write_text("#!/elsewhere/python\nimport library\nprint(library.urlopen(input()).status)")
    environment = Environment("python", layer=Layer(tmp_path), network="listed")
    with (
        isolated.command(environment, Program(("serve",), hosts=(site.authority,))) as command,
        spawn(command) as bridge,
    ):
        assert ask(bridge, site.url) == "200\n"


def test_the_engine_sees_neither_its_variables_nor_its_talk(engine):
    with (
        opened_sandbox("docker", worker=f"talker-{id(engine)}") as sandbox,
        sandbox.command(Environment("python"), TALKER) as command,
        spawn(command) as bridge,
    ):
        assert ask(bridge, "private") == "marker PRIVATE\n"
        (container,) = engine.containers.list(filters={"label": f"toolfleet.worker=talker-{id(engine)}"})
        assert "marker" not in repr(container.attrs)
        assert [line.split()[1] for line in container.logs().splitlines() if line] == [b"ready", b"started"]
