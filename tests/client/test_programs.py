"""Whole programs, as users write them."""

import subprocess
import sys
from textwrap import dedent

import psutil

import toolfleet
from tests.support.fleet import clean_environment
from tests.support.sandboxes import until

GREET = """
tools:
  - id: greet
    execute: "def run(input, config): return config['word']"
    config: {word: "{{ env.WORD }}"}
tasks: [{tool: greet}]
"""


def program(folder, source, **env):
    (folder / "program.py").write_text(dedent(source))
    command, env = [sys.executable, "program.py"], clean_environment(TOOLFLEET_SANDBOX="none", **env)
    outcome = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=150)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return outcome.stdout.split()


def test_a_local_client_that_is_never_closed_runs_its_tools_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/greet.yaml").write_text(GREET)
    (tmp_path / "project/.env").write_text("WORD=hello\n")
    source = """
        import psutil
        from toolfleet import Client

        client = Client()
        client.deploy("project/greet.yaml")
        print(list(client.start("greet").events())[-1].status, client.run("greet"))
        half_read = client.start("greet").events()
        next(half_read)
        print(*(child.pid for child in psutil.Process().children(recursive=True)))
        """
    status, word, *children = program(tmp_path, source)
    assert (status, word) == ("succeeded", "hello") and children

    def is_gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(is_gone(int(pid)) for pid in children))


def test_a_client_works_after_a_fork_and_after_main_has_returned(fleet, tmp_path):
    source = """
        import multiprocessing, threading
        from toolfleet import Client

        client = Client()

        def show(n):
            print(client.run("echo", {"n": n})["n"], flush=True)

        show(1)
        child = multiprocessing.get_context("fork").Process(target=show, args=(2,))
        child.start()
        child.join()
        threading.Thread(target=lambda: (threading.main_thread().join(), show(3))).start()
        """
    variables = {"TOOLFLEET_REDIS_URL": fleet.redis.url, "PYTHONWARNINGS": "ignore::DeprecationWarning"}
    assert program(tmp_path, source, **variables) == ["1", "2", "3"]


def test_importing_loads_nothing_heavy(tmp_path):
    source = """
        import sys
        before = set(sys.modules)
        import toolfleet
        print(*set(sys.modules) - before)
        toolfleet.Client("redis://127.0.0.1:1"), toolfleet.ScriptTool, toolfleet.RunFailed
        print(*{"celery", "docker", "pydantic_ai", "fastapi", "httpx", "mcp", "typer"} & set(sys.modules))
        """
    assert program(tmp_path, source) == ["toolfleet"]


def test_every_export_exists():
    assert [getattr(toolfleet, name).__name__ for name in toolfleet.__all__] == toolfleet.__all__
