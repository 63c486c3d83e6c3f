import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.fleet import Fleet, clean_environment
from toolfleet.api.metrics import Metrics
from toolfleet.settings import Settings
from toolfleet_scheduler.store import durability

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def resolved(file, empty):
    """The services of a Compose file, as Compose reads them with nothing set."""
    for compose in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(compose[0]) and subprocess.run([*compose, "version"], capture_output=True).returncode == 0:
            command = [*compose, "--env-file", empty, "-f", file, "config"]
            text = subprocess.run(command, cwd=ROOT, env=clean_environment(), check=True, stdout=subprocess.PIPE).stdout
            return yaml.safe_load(text)["services"]
    pytest.skip("Docker Compose is not installed")


@pytest.mark.parametrize("file", ["compose.yaml", "deploy/compose.workers.yaml"])
def test_every_service_has_a_health_check_real_settings_and_only_loopback_ports(file, tmp_path):
    (tmp_path / "env").touch()
    services = resolved(file, tmp_path / "env")
    services.pop("init", None)
    settings = {f"TOOLFLEET_{name.upper()}" for name in Settings.model_fields}

    assert {"worker", "proxy"} <= services.keys()
    for name, service in services.items():
        assert service["healthcheck"]["test"], name
        assert all("127.0.0.1" in str(port) for port in service.get("ports", ())), name
        assert {each for each in service.get("environment", ()) if each.startswith("TOOLFLEET_")} <= settings
        assert ("docker.sock" in str(service["volumes"])) == (name == "worker")


def test_credentials_differ_between_stacks_and_last_across_restarts(tmp_path):
    def start(name):
        (tmp_path / name).mkdir(exist_ok=True)
        said = subprocess.check_output([sys.executable, DEPLOY / "first_start.py", tmp_path / name], text=True)
        files = {path.name: path.read_text().strip() for path in (tmp_path / name).iterdir()}
        assert not [text for text in files.values() if text in said]
        return files

    first, again, other = start("one"), start("one"), start("other")

    assert first == again
    assert len({each[name] for each in (first, other) for name in ("admin-token", "redis-password")}) == 4
    assert first["redis-url"] == f"redis://:{first['redis-password']}@redis:6379/0"


def test_the_redis_configuration_is_durable_and_the_alerts_name_real_metrics(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.redis.kill()
        fleet.redis.options = ("--appendonly", "no", "--appendfsync", "no", "--include", str(DEPLOY / "redis.conf"))
        fleet.redis.start()
        assert (durability.faults(fleet.store.connection), durability.fsync_policy(fleet.store.connection)) == (
            [],
            "always",
        )
        served = set(re.findall(r"^# TYPE (\w+)", Metrics(fleet.operations).text().decode(), re.MULTILINE))

    for file in (DEPLOY / "alerts.yaml", ROOT / "docs/operations.md", ROOT / "docs/scaling.md"):
        assert set() < set(re.findall(r"toolfleet_\w+", file.read_text())) <= served, file
