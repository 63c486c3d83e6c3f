"""The review and the report, with containers, their own libraries and a model on loopback."""

import json
import os
import subprocess
import sysconfig

from tests.support.commands import printed, write
from tests.support.fleet import toolfleet
from tests.support.model_server import Answer, ModelServer, ToolCall
from tests.support.sandboxes import require_docker

CHART = """
import pandas as pd
week = pd.read_csv("week.csv", index_col="day")
week.plot(marker="o", ylabel="Revenue", ylim=0, figsize=(9, 4)).figure.savefig("chart.png")
print(week["south"].iloc[-1])
"""


def run_for_real(workflow, call, answer, *arguments, **env):
    """The model makes one call, and then answers. Gives the run's result, and the model's last request."""
    require_docker()
    with ModelServer(lambda request: Answer(json.dumps(answer)) if request.results else Answer(calls=[call])) as model:
        workflow.write_text(workflow.read_text().replace("gpt-4o", f'gpt-4o, api_url: "{model.url()}"'))
        env |= {"TOOLFLEET_SANDBOX": "docker", "OPENAI_API_KEY": "key"}
        return printed(toolfleet("run", workflow.name, *arguments, cwd=workflow.parent, env=env)), model.requests[-1]


def test_the_review_analyses_tracked_files_and_reads_history_through_mcp(copy_example, tmp_path):
    write(tmp_path / "app.py", "def total(prices):\n    return totl\n")
    write(tmp_path / "web/my cart.ts", "const cart = [];\nconst size = (cart as any).size;\n")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Add up the cart"]):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)
    write(tmp_path / "untracked.py", "import os\n")
    report = {"summary": "One crash.", "issues": [{"file": "app.py", "severity": "high", "fix": "Define totl."}]}

    result, request = run_for_real(
        copy_example("repository-review") / "review.yaml",
        ToolCall("git_log", {"repo_path": "."}),
        report,
        REPOSITORY=tmp_path,
        PATH=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
    )

    assert result == {"files": 2, "findings": 2, "report": report}
    assert "undefined name 'totl'" in request.prompts[0] and '"web/my cart.ts","line":2' in request.prompts[0]
    assert set(request.tools) == {"git_log", "git_show"}
    assert "Add up the cart" in request.results[0]


def test_the_report_is_published_with_the_chart_that_the_agent_drew(copy_example):
    project = copy_example("nightly-report")
    report = {"headline": "The south fell", "notes": ["It sold for 150."]}

    result, request = run_for_real(
        project / "report.yaml", ToolCall("python", {"code": CHART}), report, "--input", '{"day": "2026-03-08"}'
    )

    assert result["files"] == ["2026-03-08.md", "2026-03-08.png"]
    assert '"revenue":1196.5' in request.prompts[0]
    assert json.loads(request.results[0])["stdout"] == "150.0\n"
    assert (project / "reports/2026-03-08.png").read_bytes().startswith(b"\x89PNG")
    assert (project / "reports/2026-03-08.md").read_text().startswith("# The south fell\n\n- It sold for 150.")
