import pytest

from toolfleet_language.errors import InvalidError

BOOKING = """
    tools: [{id: echo, execute: CODE}]
    tasks:
      - {id: look, tool: echo, with: {v: VERSION}}
      - {id: hotel, tool: echo, with: {room: 7}, compensate: {tool: echo, with: {undo: "{{ output.room }}"}}}
      - id: seats
        type: collection
        items: [a, b]
        mode: sequential
        task: {tool: echo, with: {seat: "{{ item }}"}, compensate: {tool: echo, with: {undo: "{{ item }}"}}}
      - {id: pay, tool: echo, with: {v: VERSION}}
    outputs: ["{{ tasks.look.output.v }}", "{{ tasks.pay.output.v }}"]
"""
FIRST, SECOND = (BOOKING.replace("VERSION", version) for version in "12")
ALL = ["look", "hotel", "seats/0", "seats/1", "pay"]
UNDOING = ["seats/1/~undo", "seats/0/~undo", "hotel/~undo"]


def test_the_same_id_is_the_same_run_and_another_input_is_refused(rig):
    rig.deploy(FIRST)
    assert rig.start({"a": 1, "b": 2}, id="r") == rig.start({"b": 2, "a": 1}, id="r")
    with pytest.raises(InvalidError, match="another input"):
        rig.start({"a": 2}, id="r")
    assert rig.echo_all() == ALL


def test_a_workflow_with_any_letters_in_its_id_can_start(rig):
    rig.deploy("id: café\ntasks: [{type: aggregate, outputs: 1}]")
    assert rig.result(rig.start(workflow="café")) == 1


def test_one_bad_input_among_many_starts_none(rig):
    rig.deploy("schema: {input: {type: object, required: [n]}}\ntasks: [{type: wait, duration: 1}]")
    with pytest.raises(InvalidError, match=r"flow\.yaml:1"):
        rig.operations.start("flow", [{"n": 1}] * 250 + [{}])
    assert rig.operations.runs().runs == []


def test_a_deploy_never_changes_a_live_run(rig):
    old = rig.launch(FIRST)
    new = rig.launch(SECOND)
    rig.store.bundles._known.clear()
    rig.echo_all()
    assert (rig.result(old), rig.result(new)) == ([1, 1], [2, 2])
    assert rig.stray_keys() == set() and rig.redis.hlen("tf:bundles") == 1


def test_compensations_run_in_reverse_and_retry_redoes_them_under_new_keys(rig):
    run = rig.launch(FIRST)
    rig.only("look").succeed({"v": 1})
    first = rig.only("hotel")
    first.succeed(first.input)
    assert rig.echo_all(failing={"pay"}) == ALL[2:] + UNDOING
    assert [rig.operations.step(run, path).input["undo"] for path in UNDOING] == ["b", "a", 7]
    assert rig.error(run).task == "pay"
    rig.operations.retry(run, "ops")
    again = rig.only("hotel")
    again.succeed(again.input)
    assert again.key != first.key
    assert rig.echo_all(failing={"pay"}) == ALL[2:] + UNDOING
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == ALL[1:] and rig.result(run) == [1, 1]


@pytest.mark.parametrize(("how", "again"), [("retry", UNDOING[1:]), ("output", UNDOING[2:]), ("fail", UNDOING[2:])])
def test_a_compensation_that_fails_waits_for_resolve(rig, how, again):
    run = rig.launch(FIRST)
    rig.echo_all(failing={"pay", "seats/0/~undo"})
    assert (rig.status(run), rig.reason(run).kind) == ("waiting", "undo")
    rig.operations.resolve(run, how, "ops")
    assert rig.echo_all() == again and rig.status(run) == "failed"
    assert rig.operations.step(run, "seats/0").step.compensated == (how != "fail")


def test_a_result_survives_a_fault_in_its_outputs(rig):
    text = """
        tools: [{id: echo, execute: CODE}]
        tasks: [{id: a, tool: echo, outputs: "{{ output.NAME }}"}, {id: b, tool: echo}]
    """
    run = rig.launch(text.replace("NAME", "wrong"))
    rig.only().succeed({"right": 1})
    rig.operations.retry(run, "ops")
    assert rig.claim_all() == [] and "right" in rig.error(run).message
    rig.deploy(text.replace("NAME", "right"))
    fork = rig.operations.fork(run, "b", "ops")
    assert rig.echo_all() == ["b"] and rig.operations.step(fork, "a").output == 1


def test_retry_leaves_a_handled_failure_alone(rig):
    run = rig.launch("""
        tools: [{id: echo, execute: CODE}]
        tasks: [{id: a, tool: echo, on_error: {next: b}, final: true}, {id: b, tool: echo}]
        """)
    rig.echo_all(failing={"a", "b"})
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == ["b"]


def test_results_are_not_kept_for_other_items(rig):
    run = rig.launch("""
        tools: [{id: echo, execute: CODE}]
        tasks:
          - {id: find, tool: echo, compensate: {type: aggregate, outputs: 1}}
          - {id: each, type: collection, items: "{{ tasks.find.output }}", task: {tool: echo, with: {i: "{{ item }}"}}}
        """)
    rig.only().succeed([1, 2])
    rig.echo_all(failing={"each/1"})
    rig.operations.retry(run, "ops")
    rig.only("find").succeed([3, 4])
    rig.echo_all()
    assert rig.result(run) == [{"i": 3}, {"i": 4}]


def test_a_fork_keeps_earlier_results_on_the_current_definition(rig):
    run = rig.launch(FIRST)
    rig.echo_all()
    rig.deploy(SECOND)
    fork = rig.operations.fork(run, "pay", "ops")
    assert rig.echo_all() == ["pay"] and rig.result(fork) == [1, 2]
    assert rig.operations.step(fork, "seats/1").step.reused.run == run


def test_a_fork_redoes_what_was_compensated(rig):
    run = rig.launch(FIRST)
    rig.echo_all(failing={"pay"})
    rig.operations.fork(run, "pay", "ops")
    assert rig.echo_all() == ALL[1:]


def test_pause_lets_a_call_finish_and_begins_nothing(rig):
    run = rig.launch(FIRST)
    attempt = rig.only()
    rig.operations.pause(run, "ops")
    attempt.succeed(attempt.input)
    assert rig.claim_all() == [] and rig.status(run) == "paused"
    assert rig.reason(run).command == f"toolfleet resume {run}"
    rig.operations.resume(run, "ops")
    assert rig.echo_all() == ALL[1:]


def test_cancel_withdraws_what_is_queued_and_compensates_even_a_paused_run(rig):
    run = rig.launch(FIRST)
    for _ in range(2):
        (attempt := rig.only()).succeed(attempt.input)
    rig.operations.pause(run, "ops")
    rig.operations.cancel(run, "ops")
    assert rig.echo_all() == ["hotel/~undo"] and rig.status(run) == "cancelled"


def test_cancel_reaches_child_runs_and_retry_goes_on_with_them(rig):
    files = {"workflows/parent.yaml": "tasks: [{workflow: flow}]", "workflows/flow.yaml": FIRST}
    rig.deploy("name: p", "toolfleet", **files)
    run = rig.start(None, "parent")
    for _ in range(2):
        (attempt := rig.only()).succeed(attempt.input)
    rig.operations.cancel(run, "ops")
    assert rig.status(run) == "running" and rig.echo_all() == ["hotel/~undo"]
    assert rig.status(run) == rig.status(attempt.ref.run) == "cancelled"
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == ALL[1:] and rig.result(run) == [1, 1]


def test_runs_are_paged_filtered_and_searched(rig):
    rig.deploy("tasks: [{type: fail, if: 'input.n % 3 == 0', message: no}]")
    rig.operations.start("flow", [{"n": n} for n in range(250)], [f"run-{n:03}" for n in range(250)])
    seen, cursor = [], None
    while (page := rig.operations.runs("flow", "failed", cursor=cursor, limit=20)).runs:
        seen += [run.id for run in page.runs]
        if (cursor := page.next) is None:
            break
    assert seen == [f"run-{n:03}" for n in range(249, -1, -3)]
    assert len(rig.operations.runs(search="-12").runs) == 10 and rig.operations.counts("flow")["failed"] == 84
