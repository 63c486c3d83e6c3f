import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.fleet import RedisServer, clean_environment, toolfleet
from toolfleet.starter import write_starter
from toolfleet_language.errors import InvalidError

PAYMENT = """
tools: [{id: pay, execute: "def run(i): pass", network: full, mock: {kind: echo}}]
tasks: [{tool: pay, with: {order: A1}}]
tests: [{id: pays}]
"""


@pytest.fixture
def no_sandbox(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "TOOLFLEET_SANDBOX": "docker", "OPENAI_API_KEY": ""}


def test_the_starter_passes_with_no_key_and_no_sandbox_and_fails_once_changed(tmp_path, no_sandbox):
    assert toolfleet("init", "demo", cwd=tmp_path).returncode == 0
    done = toolfleet("test", "demo", cwd=tmp_path, env=no_sandbox)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("ok    refund/refunds-a-recent-order\n\n1 passed in ")
    assert [path.name for path in tmp_path.iterdir()] == ["demo"]

    workflow = tmp_path / "demo/workflows/refund.yaml"
    workflow.write_text(workflow.read_text().replace("{refund: 24.5, reply", "{refund: 20, reply"))
    done = toolfleet("test", cwd=tmp_path / "demo", env=no_sandbox)
    assert done.returncode == 1
    assert "FAIL  refund/refunds-a-recent-order (workflows/refund.yaml:" in done.stdout
    assert "output.refund: expected 20, got 24.5" in done.stdout


def test_the_starters_python_and_typescript_tools_work(tmp_path, faults_of):
    write_starter(tmp_path)
    with (tmp_path / "workflows/refund.yaml").open("a") as file:
        file.write("  - {scenario: real-tools, expect: {assert: [\"'$24.50 for order A1' in output.reply\",\n")
        file.write('      "calls.find_order[0].output.total == 24.5"]}}\n')
    assert not faults_of(tmp_path)


def test_init_replaces_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("build/\n.env")
    write_starter(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "build/\n.env\n.toolfleet/\n"
    (tmp_path / "toolfleet.yaml").write_text("name: mine\n")
    with pytest.raises(InvalidError, match="exists already"):
        write_starter(tmp_path)
    assert (tmp_path / "toolfleet.yaml").read_text() == "name: mine\n"
    with pytest.raises(InvalidError, match="Cannot write"):
        write_starter(tmp_path / "toolfleet.yaml")


def test_the_editors_schema_line_names_a_file_that_is_there(tmp_path):
    for name in write_starter(tmp_path):
        if (path := tmp_path / name).suffix == ".yaml":
            assert (path.parent / path.read_text().split("\n")[0].partition("$schema=")[2]).is_file()


def test_junit_holds_every_outcome_and_a_fleet_is_left_alone(write, tmp_path):
    path = write(r"""
        tools: [{id: t, execute: "def run(i): pass", network: full}]
        tasks: [{tool: t}]
        scenarios:
          good: {tools: {t: {kind: echo}}}
          bad: {tools: {t: {kind: error, message: "<red> \e[31m & \uffff"}}}
        tests: [{id: passes, scenario: good}, {id: fails, scenario: bad}, {id: unmocked}]
    """)
    fleet = RedisServer(tmp_path / "fleet")
    try:
        done = toolfleet("test", path, "--junit", "out/r.xml", cwd=tmp_path, env={"TOOLFLEET_REDIS_URL": fleet.url})
        assert fleet.client.dbsize() == 0
    finally:
        fleet.close()
    assert done.returncode == 2
    assert "1 passed, 1 failed, 1 could not run" in done.stdout
    assert "\x1b" not in done.stdout
    suite = ElementTree.parse(tmp_path / "out/r.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert {case.get("name"): [child.tag for child in case] for case in suite} == {
        "passes": [],
        "fails": ["failure"],
        "unmocked": ["error"],
    }
    assert "<red>" in suite.find("testcase/failure").text


def test_a_crash_test_fails_until_the_key_is_added(write, tmp_path, no_sandbox):
    done = toolfleet("test", write(PAYMENT), "--crash", "--junit", "r.xml", cwd=tmp_path, env=no_sandbox)
    assert done.returncode == 1
    assert 'REPEATED: tool "pay" (flow.yaml:2)' in done.stdout
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("failures") == "1"
    keyed = PAYMENT.replace("network:", 'idempotency_key: "pay:{{ input.order }}", network:')
    done = toolfleet("test", write(keyed), "--crash", cwd=tmp_path, env=no_sandbox)
    assert done.returncode == 0
    assert "held in doubt, not repeated" in done.stdout


@pytest.mark.parametrize(
    ("text", "options", "code", "words"),
    [
        (PAYMENT.replace("tests: [{id: pays}]", ""), (), 2, "has no tests"),
        (PAYMENT, ("--only", "pay"), 2, 'Did you mean "pays"?'),
        (PAYMENT.replace(", network: full, mock: {kind: echo}", ""), (), 4, "Docker"),
    ],
)
def test_what_cannot_be_tested_is_refused(write, tmp_path, no_sandbox, text, options, code, words):
    done = toolfleet("test", write(text), *options, cwd=tmp_path, env=no_sandbox)
    assert done.returncode == code
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_a_test_that_passes_the_timeout_fails(tmp_path):
    (tmp_path / "slow.yaml").write_text(
        'tools: [{id: t, execute: "import time\\ndef run(i): time.sleep(600)"}]\ntasks: [{tool: t}]\ntests: [{}]'
    )
    done = toolfleet("test", "slow.yaml", "--timeout", "1s", cwd=tmp_path, env={"TOOLFLEET_SANDBOX": "none"})
    assert done.returncode == 1 and "It took longer than 1s." in done.stdout


def test_the_plugin_imports_nothing_heavy():
    script = (
        "import sys, pytest; old = set(sys.modules); import toolfleet.testing.plugin; print(*set(sys.modules) - old)"
    )
    done = subprocess.run([sys.executable, "-P", "-c", script], env=clean_environment(), capture_output=True, text=True)
    assert set(done.stdout.split()) == {"toolfleet", "toolfleet.testing", "toolfleet.testing.plugin"}
