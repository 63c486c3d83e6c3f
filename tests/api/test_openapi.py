import subprocess
import sys

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
SETTINGS = """
[parameters]
"path.run" = "ended"
"path.workflow" = "gate"
"""


def test_schemathesis_finds_no_500_and_no_answer_that_the_document_does_not_describe(fleet, api, tmp_path):
    fleet.operations.approve(fleet.start({"n": 1}, "gate", id="ended"), "me")
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    options = {"checks": CHECKS, "phases": "fuzzing", "max-examples": 10, "seed": 1, "request-timeout": 60}
    command = [
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"),
        *("run", f"{api.url}/api/v1/openapi.json", "--header", f"Authorization: Bearer {api.token}"),
        *(f"--{name}={value}" for name, value in options.items()),
        *("--suppress-health-check=all", "--generation-database=none", "--no-shrink", "--no-color"),
        # Whole bundles take long to make up, and are tested below.
        *("--exclude-operation-id=Deploy", "--exclude-operation-id=StartBundle"),
    ]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert "Traceback" not in api.process.log.read_text()


FINE = {"type": "aggregate", "id": "a"}


@pytest.mark.parametrize(
    ("project", "workflow"),
    [
        ("a/b", {}),
        ("p", {"id": "other"}),
        ("p", {"schedule": {"cron": "often"}}),
        ("p", {"schedule": {"cron": "0 0 31 2 *"}}),
        ("p", {"schedule": {"cron": "* * * * *", "timezone": "../Mars"}}),
        ("p", {"input_schema": {"type": 5}}),
        ("p", {"tasks": [{"type": "tool", "id": "a", "tool": "missing"}]}),
        ("p", {"tasks": [{"type": "agent", "id": "a", "agent": "missing", "prompt": ""}]}),
        ("p", {"tasks": [{"type": "workflow", "id": "a", "workflow": "missing"}]}),
        ("p", {"tasks": [{**FINE, "next": "missing"}]}),
        ("p", {"tasks": [FINE, FINE]}),
    ],
    ids=str,
)
def test_a_bundle_that_no_build_would_make_is_refused(admin, project, workflow):
    bundle = {"project": project, "workflows": {"w": {"id": "w", "tasks": [FINE], **workflow}}}
    assert admin.post("/deployments", json={"bundle": bundle}).status_code == 400
    assert admin.post("/runs", json={"bundle": bundle, "workflow": "w"}).status_code == 400


def test_a_sound_bundle_runs_without_being_deployed(admin):
    bundle = {"project": "p", "workflows": {"w": {"id": "w", "tasks": [FINE]}}}
    assert admin.post("/runs", json={"bundle": bundle, "workflow": "w"}).json()["status"] == "succeeded"
    assert "w" not in [workflow["id"] for workflow in admin.get("/workflows").json()]
