"""`run_workflow` comes from the installed plugin, as it does for users."""

import pytest

from toolfleet.starter import write_starter
from toolfleet_language.errors import InvalidError

WAITS = """
tasks:
  - {id: paid, type: wait, wait_for: paid, timeout: 3d}
  - {id: review, type: approval, prompt: Ship?}
outputs: "{{ tasks.paid.output }}"
"""


def test_it_gives_the_output_the_calls_and_the_transcripts(run_workflow, tmp_path):
    write_starter(tmp_path)
    run = run_workflow(tmp_path, {"message": "It leaks."}, scenario="mocked")
    assert (run.status, run.output["refund"]) == ("succeeded", 24.5)
    assert [call.tool for call in run.calls] == ["find_order", "write_reply"]
    assert run.calls_to("write_reply")[0].input == {"order": "A1", "refund": 24.5}
    [transcript] = run.transcripts
    assert (transcript.agent, transcript.prompt) == ("support", "About order A1, the customer writes: It leaks.")
    assert "Teapot" in transcript.entries[2].results[0].content


def test_it_takes_signals_and_approvals_and_skips_time(run_workflow, write):
    path = write(WAITS)
    run = run_workflow(path, signals=[{"name": "paid", "payload": 5}], approvals={"review": [{"approve": True}]})
    assert run.output == 5
    assert run_workflow(path).error.kind == "timeout"
    assert [reason.kind for reason in run_workflow(path, until_waiting=True).waits_for] == ["signal"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"scenario": "absent"}, 'no scenario "absent"'),
        ({"workflow": "absent"}, "It has: flow"),
        ({"approvals": {"review": [{"aprove": False}]}}, "aprove"),
    ],
)
def test_it_refuses_what_it_cannot_play(run_workflow, write, keys, words):
    with pytest.raises(InvalidError, match=words):
        run_workflow(write(WAITS), **keys)
