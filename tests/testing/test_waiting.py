from contextlib import closing
from datetime import UTC, datetime

from toolfleet.building import quietly
from toolfleet.testing.bench import Bench
from toolfleet.testing.rig import open_rig
from toolfleet.testing.suite import find_cases, run_cases

ECHO = 'tools: [{id: t, execute: "def run(input): pass", mock: {kind: echo}}]'


def test_long_waits_back_off_and_rate_limits_are_skipped(check):
    assert not check("""
        tools:
          - {id: slow, execute: "def run(i): pass", rate_limit: {calls: 1, per: 1h}, mock: {kind: echo}}
          - id: flaky
            execute: "def run(i): pass"
            retry: {attempts: 5, interval: 1h, max_interval: 1d}
            mock: {kind: error, message: down}
        tasks:
          - {type: collection, items: [1, 2, 3], task: {tool: slow}}
          - {type: wait, duration: 90d}
          - {tool: flaky}
        tests: [{expect: {error: down, calls: {slow: 3, flaky: 5}, order: [slow, flaky, flaky]}}]
    """)


def test_no_tests_skip_times_another_out(check):
    tests = "".join(f"\n          - {{input: {{hours: {hours}}}, expect: {{output: {{}}}}}}" for hours in range(1, 41))
    assert not check(f"""
        {ECHO}
        tasks:
          - {{type: wait, duration: "{{{{ input.hours }}}}h"}}
          - {{type: composite, timeout: 30m, tasks: [{{tool: t}}, {{type: wait, duration: 20m}}, {{tool: t}}]}}
        tests:{tests}
    """)


def test_timers_fire_in_their_order(check):
    assert not check("""
        timeout: 2d
        tasks: [{type: wait, duration: "{{ input.wait }}"}]
        tests:
          - {input: {wait: 47h}}
          - {input: {wait: 49h}, expect: {error: passed its timeout of 2d}}
    """)


def test_each_test_starts_today_whatever_others_skipped(write, verdicts_of):
    path = write("""
        tasks: [{type: wait, duration: 400d}]
        outputs: "{{ run.started_at }}"
        tests: [{}]
    """)
    for [verdict] in (verdicts_of(path), verdicts_of(path)):
        assert abs((datetime.fromisoformat(verdict.played.result.output) - datetime.now(UTC)).days) <= 1


def test_signals_are_given_before_their_wait_times_out(check):
    faults = check("""
        tasks:
          - {type: wait, wait_for: paid, condition: signal.payload > 5, timeout: 3d, on_timeout: late, final: true}
          - {id: late, type: aggregate, outputs: too late}
        tests:
          - {signals: [{name: paid, payload: 1}, {name: paid, payload: 9}], expect: {output: 9}}
          - {expect: {output: too late}}
          - {expect: {status: waiting}}
          - {id: misspelt, signals: [{name: payed}]}
    """)
    assert faults == {"misspelt": 'The test gives the signal "payed", but nothing waited for it.'}


def test_approvals_answer_tasks_and_tools_in_order(check):
    faults = check("""
        tools: [{id: pay, execute: "def run(i): pass", approval: true, mock: {kind: echo}}]
        tasks:
          - {id: review, type: approval, prompt: Go on?, output: {type: object, required: [note]}}
          - id: all
            type: collection
            strategy: best_effort
            items: "{{ range(12) }}"
            task: {tool: pay, with: "{{ item }}"}
        outputs: ["{{ tasks.review.output.note }}", "{{ tasks.all.output | reject('none') | list }}"]
        tests:
          - approvals:
              review: {output: {note: fine}}
              pay: [&no {approve: false}, *no, {}, *no, *no, *no, *no, *no, *no, *no, {}, *no]
            expect: {output: [fine, [2, 10]], calls: {pay: 2}}
          - {approvals: {review: {approve: false}}, expect: {error: Rejected, calls: {pay: 0}}}
          - {id: unanswered}
          - {id: invalid, approvals: {review: {output: {}}}}
    """)
    assert list(faults) == ["unanswered", "invalid"]
    assert 'Step "review" waits for approval: Go on?' in faults["unanswered"]
    assert "approvals: {review: [{approve: true}]}" in faults["unanswered"]
    assert 'The approval of "review" cannot be used' in faults["invalid"]


def test_a_real_question_takes_its_answer_from_approvals(check):
    assert not check("""
        tasks: [{tool: ask-human, with: {question: Which?}}]
        scenarios: {s: {tools: {ask-human: real}}}
        tests: [{scenario: s, approvals: {ask-human: {output: Blue}}, expect: {output: {answer: Blue}}}]
    """)


def test_a_wait_that_nothing_ends_fails_with_its_reason(check):
    assert check("tasks: [{id: w, type: wait, wait_for: paid}]\ntests: [{id: stuck}]") == {
        "stuck": 'status: expected succeeded, got waiting\n  Step "w" waits for the signal "paid".\n'
        "    Give it under the test's `signals`."
    }


def test_a_step_in_doubt_is_reported_as_that_and_not_as_a_time_out(check):
    faults = check("""
        timeout: 1h
        tools: [{id: pay, execute: "def run(i): pass", idempotency_key: k, mock: {kind: error, message: cut off}}]
        tasks: [{id: p, tool: pay}]
        tests: [{id: held}, {expect: {status: waiting, calls: {pay: 1}}}]
    """)
    assert list(faults) == ["held"]
    assert 'Step "p" is in doubt' in faults["held"]


def test_child_runs_and_triggered_runs_are_played_and_counted(check):
    assert not check(
        """
        tasks:
          - {id: sub, workflow: child}
          - {type: signal, signal: {id: shipped, payload: "{{ tasks.sub.output }}"}}
        scenarios: {s: {tools: {t: {kind: fixed, output: 5}}}}
        tests:
          - &test
            scenario: s
            signals: [{name: go}]
            approvals: {ok: {}}
            expect: {calls: {t: 2, child: 1}, assert: "calls.t[1].input == 5"}
          - *test
        """,
        child=f"{ECHO}\ntasks: [{{type: wait, wait_for: go}}, {{id: ok, type: approval, prompt: Fine?}}, {{tool: t}}]",
        follower=f"""{ECHO}\ntriggers: [{{type: signal, name: shipped}}]
tasks: [{{type: wait, duration: 2d}}, {{tool: t, with: "{{{{ input }}}}"}}]""",
    )


def test_a_tool_that_hangs_fails_its_own_test_only(write, settings):
    path = write("""
        tools: [{id: t, execute: "import time\\ndef run(input): time.sleep(600)"}]
        tasks: [{tool: t, if: input.hang}, {type: wait, duration: 1d}]
        tests: [{input: {hang: true}}, {input: {hang: false}}]
    """)
    with open_rig(settings) as rig, closing(Bench(rig, timeout=3)) as bench:
        hung, other = run_cases(bench, find_cases(path, settings, None, (), quietly))
    assert hung.faults[0].startswith("It took longer than 3s.")
    assert not other.faults
