import hmac
import re
import signal
import subprocess
from contextlib import closing

import httpx
import psutil

from tests.support.commands import Background, printed
from tests.support.fleet import TOOLFLEET, clean_environment, toolfleet
from tests.support.sandboxes import until
from toolfleet import Client

FLOW = """
triggers: [{type: webhook, slug: in, secret: "{{ env.HOOK_SECRET }}"}]
tools: [{id: version, execute: version.py, queue: gpu}]
tasks: [{tool: version}]
"""


def test_dev_serves_a_project_and_follows_its_files(tmp_path):
    flow, code, log = tmp_path / "workflows/flow.yaml", tmp_path / "workflows/version.py", tmp_path / "dev.log"
    flow.parent.mkdir()
    flow.write_text(FLOW)
    code.write_text("def run(input): return 1")
    (tmp_path / "toolfleet.yaml").write_text("name: shop")
    (tmp_path / ".env").write_text("HOOK_SECRET=s3cret")
    with log.open("w") as output:
        env = clean_environment(TOOLFLEET_SANDBOX="none")
        dev = subprocess.Popen([*TOOLFLEET, "dev", "--port", "0"], cwd=tmp_path, env=env, stdout=output, stderr=output)
    try:
        url, token = until(lambda: re.search(r"(http://127.0.0.1:\d+)/#token=(\S+)\n", log.read_text()), 120).groups()
        with Client(url, token=token) as client:
            headers = {"X-Signature": hmac.new(b"s3cret", b"{}", "sha256").hexdigest()}
            delivery = httpx.post(f"{url}/hooks/in", content=b"{}", headers=headers, trust_env=False, timeout=60)
            assert client.get(delivery.json()["id"]).result(120) == 1

            code.write_text("def run(input): return 2")
            until(lambda: log.read_text().count("Deployed") == 2)
            assert client.run("flow", timeout=120) == 2

            flow.write_text(FLOW.replace("tool: version", "tool: verison"))
            until(lambda: 'Did you mean "version"' in log.read_text())
            assert client.run("flow", timeout=120) == 2
        dev.send_signal(signal.SIGINT)
        assert dev.wait(60) == 0
    finally:
        dev.kill()
    assert "Traceback" not in log.read_text()
    assert toolfleet("token", "list", "--json", cwd=tmp_path).stdout.strip() == "[]"


def test_dev_never_deploys_to_a_fleet(fleet):
    outcome = fleet.command("dev", "echo.yaml", "--port", 0)
    assert outcome.returncode == 2 and "only in local mode" in outcome.stderr


def test_dev_takes_a_profile_and_a_host_and_ends_when_its_worker_dies(tmp_path):
    (tmp_path / "flow.yaml").write_text("profiles: {away: {bindings: {}}}\ntasks: [{type: aggregate, outputs: 1}]")
    arguments = ("dev", "flow.yaml", "--port", 0, "--profile", "away", "--host", "127.0.0.2")
    with closing(Background(arguments, tmp_path, {"TOOLFLEET_SANDBOX": "none"})) as dev:
        dev.says("Toolfleet is ready")
        run = toolfleet("start", "flow", cwd=tmp_path).stdout.strip()
        assert printed(toolfleet("show", run, "--json", cwd=tmp_path))["profile"] == "away"
        [crew] = [each for each in psutil.Process(dev.process.pid).children() if "crew_main" in str(each.cmdline())]
        crew.kill()
        done = dev.finish()
    assert done.returncode == 4 and "The local worker ended" in done.stderr
    assert done.stdout.startswith("http://127.0.0.2:")
