"""What every sandbox does with a call, whether the tool behaves or not."""

import threading
import time
import uuid

import psutil
import pytest

from tests.support.sandboxes import call, output_of, python, request_for, typescript, until
from toolfleet_language.definitions.tools import Code
from toolfleet_language.errors import InvalidError
from toolfleet_language.limits import MIB, Limits
from toolfleet_tools.sandbox.contract import Environment, Layer, Mount

ECHOES = [python("def run(input): return input"), typescript("export const run = (input: unknown) => input")]
SMALL = 128 * MIB
both = pytest.mark.parametrize("echo", ECHOES, ids=lambda code: code.language)


@both
def test_values_come_back_unchanged(sandbox, echo):
    value = [[], {}, None, 999_999_999_999_999, -0.25, True, "", "😀 \u2028\x00\r\n\\", "é" * 5_000_000]
    assert output_of(call(sandbox, echo, value)) == value


def test_a_result_at_the_size_limit_arrives_whole(sandbox):
    size = Limits().value_bytes - len('""')
    assert output_of(call(sandbox, python("def run(size): return 'x' * size"), size)) == "x" * size


def test_a_tool_that_raises_gets_its_own_lines_only(sandbox):
    code = python(
        """
        import json
        def run(input):
            return json.loads("{")
        """,
        origin="flows/pay.yaml",
        first_line=20,
    )
    result = call(sandbox, code)
    assert result.ending == "raised"
    assert result.message.startswith("JSONDecodeError: Expecting property name")
    assert result.traceback.count("File ") == 1
    assert 'File "flows/pay.yaml", line 22, in run\n    return json.loads("{")' in result.traceback


@pytest.mark.parametrize(
    "code",
    [
        python("def run(input):\n    print('begun')\n    sum(range(10**15))"),
        typescript("export function run() { console.log('begun'); for (;;) {} }"),
    ],
    ids=lambda code: code.language,
)
def test_a_tool_that_hangs_times_out_with_its_log(sandbox, code):
    result = call(sandbox, code, timeout=2)
    assert (result.ending, result.log) == ("timeout", "begun\n")
    assert "within 2s" in result.message


@pytest.mark.parametrize(
    "code",
    [
        python("import time\ndef run(input):\n    kept = [b'x' * 2**20 for _ in range(400)]\n    time.sleep(60)"),
        typescript(
            """
            export async function run() {
              const kept = Array.from({ length: 400 }, () => new Uint8Array(2 ** 20).fill(1));
              await new Promise((resolve) => setTimeout(resolve, 60_000));
              return kept.length;
            }
            """
        ),
    ],
    ids=lambda code: code.language,
)
def test_a_tool_that_exhausts_memory_is_told_so(sandbox, code):
    result = call(sandbox, code, environment=Environment(code.language, memory=SMALL))
    assert result.ending == "memory"
    assert "128 MiB" in result.message


def test_a_tool_that_forks_without_end_is_stopped(sandbox):
    code = python(
        """
        import os, time
        def run(input):
            for _ in range(600):
                if os.fork() == 0:
                    break
            time.sleep(60)
        """
    )
    result = call(sandbox, code)
    assert result.ending in ("raised", "exited")
    assert "at most 256 processes" in result.message


def test_a_flood_of_output_is_cut_and_the_result_kept(sandbox):
    result = call(sandbox, python("def run(input):\n    for _ in range(50): print('x' * 2**20)\n    return 1"))
    assert output_of(result) == 1
    assert result.log == "x" * MIB + f"\n[cut after {MIB} bytes]\n"


def test_an_endless_flood_still_times_out(sandbox):
    assert call(sandbox, python("def run(input):\n    while True: print('x' * 9999)"), timeout=0.3).ending == "timeout"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (python("import os\ndef run(input): os._exit(3)"), "exited with code 3"),
        (python("import ctypes\ndef run(input): ctypes.string_at(0)"), "Segmentation fault"),
        (typescript("export function run() { Deno.exit(0) }"), "exited with code 0"),
    ],
)
def test_a_tool_that_exits_early_has_no_result(sandbox, code, said):
    result = call(sandbox, code)
    assert result.ending == "exited"
    assert said in result.message


def test_a_result_that_is_not_json_is_named(sandbox):
    result = call(sandbox, python("def run(input): return {'rows': [{1, 2}]}"))
    assert result.ending == "bad_output"
    assert "result['rows'][0] is of type set" in result.message


def test_printing_a_frame_is_only_printing(sandbox):
    code = python(
        """
        import os
        from _toolfleet.wire import frame
        def run(input):
            os.write(1, frame("result", {"ending": "returned"}, b'"forged"', b"", b"", b"", b"") + b"\\xff half a line")
            return "real"
        """
    )
    result = call(sandbox, code)
    assert output_of(result) == "real"
    assert result.log.endswith("\ufffd half a line")


def test_two_calls_share_no_file_or_global(sandbox):
    code = python(
        """
        import builtins, os
        def run(input):
            seen = [hasattr(builtins, "mark"), os.path.exists("mark")]
            builtins.mark = open("mark", "w")
            return seen
        """
    )
    assert [output_of(call(sandbox, code)) for _ in range(2)] == [[False, False]] * 2


def test_a_tool_sees_its_own_variables_and_not_the_workers(sandbox, monkeypatch):
    monkeypatch.setenv("WORKERS_OWN", "hidden")
    code = python("import os\ndef run(input): return dict(os.environ)")
    seen = output_of(call(sandbox, code, environment=Environment("python", cpus=1.5), env={"DECLARED": "é"}))
    assert seen["DECLARED"] == "é"
    assert "WORKERS_OWN" not in seen


def test_python_has_its_batteries(sandbox):
    code = python(
        """
        import datetime, lzma, multiprocessing, socket, sqlite3, ssl, subprocess, sys, zoneinfo
        def run(input):
            with multiprocessing.get_context("fork").Pool(2) as pool:
                lengths = pool.map(measure, ["a", "bb"])
            return [
                subprocess.check_output([sys.executable, "-c", "print('é')"], text=True),
                subprocess.check_output("echo shell > /dev/stdout", shell=True, text=True),
                sqlite3.connect("notes.db").execute("select 1").fetchone()[0],
                ssl.create_default_context().cert_store_stats()["x509_ca"] > 0,
                str(datetime.datetime(2026, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).utcoffset()),
                socket.gethostbyname("localhost"),
                lengths,
            ]
        def measure(text):
            return len(text)
        """
    )
    assert output_of(call(sandbox, code)) == ["é\n", "shell\n", 1, True, "2:00:00", "127.0.0.1", [1, 2]]


def test_typescript_can_run_deno_and_nodes_modules(sandbox):
    code = typescript(
        """
        import { basename } from "node:path";
        export async function run() {
          const { stdout } = await new Deno.Command(Deno.execPath(), { args: ["eval", "console.log(6 * 7)"] }).output();
          return [new TextDecoder().decode(stdout), basename("/a/b"), Deno.env.get("DECLARED")];
        }
        """
    )
    assert output_of(call(sandbox, code, env={"DECLARED": "yes"})) == ["42\n", "b", "yes"]


def test_what_a_tool_leaves_running_ends_with_the_call(sandbox):
    mark = uuid.uuid4().hex
    code = python(
        """
        import subprocess, sys
        def run(mark):
            script = "import time; print(flush=True); time.sleep(600)"
            subprocess.Popen([sys.executable, "-c", script, mark], stdout=subprocess.PIPE).stdout.readline()
        """
    )
    container = sandbox.take(Environment("python"))
    container.send(request_for(code, mark))
    assert container.result().ending == "returned"
    until(lambda: not any(mark in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])))
    container.discard()


def test_killing_from_another_thread_ends_the_call(sandbox, tmp_path):
    code = python("import time\ndef run(path):\n    print('begun')\n    open(path, 'w')\n    time.sleep(600)")
    container = sandbox.take(Environment("python", mounts=(Mount(tmp_path, str(tmp_path)),)))
    container.send(request_for(code, str(tmp_path / "begun")))
    threading.Thread(target=lambda: (until((tmp_path / "begun").exists), container.kill())).start()
    result = container.result()
    container.discard()
    assert (result.ending, result.log) == ("killed", "begun\n")


def test_a_call_that_is_killed_before_it_is_sent_never_starts(sandbox):
    container = sandbox.take(Environment("python"))
    container.kill()
    container.send(request_for(ECHOES[0]))
    assert container.result().ending == "not_started"
    container.discard()


def test_a_request_past_its_start_time_is_refused(sandbox):
    result = call(sandbox, python("print('ran')"), start_by=time.monotonic() - 60)
    assert (result.ending, result.log) == ("not_started", "")


def test_a_layers_modules_are_imported_ahead_and_the_tools_code_is_not(sandbox, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "heavy.py").write_text("print('importing')\nANSWER = 42")
    code = python(
        """
        import subprocess, sys
        def run(input):
            in_child = subprocess.check_output([sys.executable, "-c", "import heavy"], text=True)
            return [sys.modules["heavy"].ANSWER, in_child]
        """
    )
    result = call(sandbox, code, environment=Environment("python", layer=Layer(tmp_path, ("absent", "heavy"))))
    assert (output_of(result), result.log) == ([42, "importing\n"], "")


def test_a_library_that_crashes_the_interpreter_is_reported(sandbox, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "broken.py").write_text("import os\nprint('no such instruction')\nos._exit(9)")
    with pytest.raises(InvalidError, match=r"(?s)exited with code 9.*no such instruction"):
        sandbox.take(Environment("python", layer=Layer(tmp_path, ("broken",))))


def test_a_mount_that_does_not_exist_is_refused(sandbox, tmp_path):
    with pytest.raises(InvalidError, match="absent cannot be given to the tool"):
        sandbox.take(Environment("python", mounts=(Mount(tmp_path / "absent", "/data"),)))


@pytest.mark.parametrize("idle", [0, 0.5])
def test_a_file_may_have_the_name_of_a_standard_module_or_of_ours(sandbox, tmp_path, idle):
    tmp_path.chmod(0o755)
    (tmp_path / "typing.py").write_text("raise AttributeError('a backport')")
    entry = "import asyncio\nfrom .rehearsal import run as own\nfrom .typing import X\ndef run(input): return own(X)"
    files = {"tool.py": entry, "typing.py": "X = 1", "rehearsal.py": "def run(x): return [x]"}
    container = sandbox.take(Environment("python", layer=Layer(tmp_path)))
    time.sleep(idle)
    container.send(request_for(Code("python", "tool.py", files)))
    result = container.result()
    container.discard()
    assert output_of(result) == [1]
