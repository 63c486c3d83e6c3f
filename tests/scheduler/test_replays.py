"""What retry and fork keep, and what compensation undoes, where these meet other features."""

import pytest

from toolfleet_language.errors import DefinitionError, InvalidError

TOOLS = """
    name: p
    tools:
      - {id: echo, execute: CODE}
      - {id: charge, execute: CODE, idempotency_key: charge}
      - {id: refund, execute: CODE, idempotency_key: refund}
    agents: [{id: helper, model: "openai:gpt-4o"}]
"""
UNDO = "compensate: {tool: echo}"
BOOK = f"{{id: book, tool: echo, {UNDO}}}"
LAST = "{id: last, tool: echo}"


def launch(rig, *tasks, child="{id: k1, tool: echo}, {id: k2, tool: echo, with: '{{ input }}'}", top=""):
    files = {"workflows/flow.yaml": f"{top}\ntasks: [{', '.join(tasks)}]", "workflows/child.yaml": f"tasks: [{child}]"}
    rig.deploy(TOOLS, "toolfleet", **files)
    return rig.start()


def inputs(rig, run, *paths):
    return [rig.operations.step(run, path).input for path in paths]


def test_a_keyed_refund_runs_again_for_a_charge_that_came_after_it(rig):
    run = launch(rig, "{id: pay, tool: charge, compensate: {tool: refund}}", LAST)
    first = rig.echo_all(failing={"last"})
    rig.operations.retry(run, "ops")
    assert rig.echo_all(failing={"last"}) == first == ["pay", "last", "pay/~undo"]


def test_a_borrowed_result_that_was_compensated_is_not_kept(rig):
    launch(rig, f"{{id: pay, tool: charge, {UNDO}}}", LAST)
    borrower = rig.start()
    rig.echo_all(failing={"last"})
    rig.operations.retry(borrower, "ops")
    assert rig.echo_all() == ["pay", "last"]


def test_a_task_whose_only_calls_borrowed_their_results_is_not_compensated(rig):
    launch(rig, f"{{type: composite, tasks: [{{tool: charge}}], {UNDO}}}", LAST)
    rig.echo_all()
    rig.start()
    assert rig.echo_all(failing={"last"}) == ["last"]


def test_a_retry_looks_at_a_broken_if_again(rig):
    run = launch(rig, f"{{type: composite, if: input.approved, retry: {{attempts: 2}}, tasks: [{LAST}]}}")
    rig.skip(5)
    assert rig.echo_all() == [] and rig.error(run).kind == "template"


def redo_booking(rig, run, failing):
    rig.only("book").succeed("OLD")
    rig.echo_all(failing={failing})
    rig.operations.retry(run, "ops")
    rig.only("book").succeed("NEW")


def test_a_child_run_whose_input_has_changed_starts_afresh(rig):
    run = launch(rig, BOOK, "{workflow: child, with: {b: '{{ tasks.book.output }}'}}")
    redo_booking(rig, run, "k2")
    assert rig.echo_all() == ["k1", "k2"] and rig.result(run) == {"b": "NEW"}


def test_an_agent_whose_prompt_has_changed_starts_afresh(rig):
    run = launch(rig, BOOK, "{id: ask, agent: helper, prompt: 'Pay {{ tasks.book.output }}'}")
    redo_booking(rig, run, "ask/turn-1")
    assert [entry.text for entry in rig.operations.step(run, "ask").transcript] == ["Pay NEW"]


def test_a_call_whose_input_has_changed_gets_another_key(rig):
    run = launch(rig, BOOK, "{id: pay, tool: echo, with: {b: '{{ tasks.book.output }}'}}")
    keys = set()
    for booking in ("OLD", "OLD", "NEW"):
        rig.only("book").succeed(booking)
        keys.add((attempt := rig.only("pay")).key)
        attempt.fail()
        rig.echo_all()
        rig.operations.retry(run, "ops")
    assert len(keys) == 2


@pytest.mark.parametrize(("second", "calls"), [(10, ["last"]), (9000, [])])
def test_an_approval_is_kept_only_for_what_the_person_saw(rig, second, calls):
    run = launch(rig, BOOK, "{type: approval, prompt: 'Pay {{ tasks.book.output }}?'}", LAST)
    rig.only().succeed(10)
    rig.operations.approve(run, "ops")
    rig.echo_all(failing={"last"})
    rig.operations.retry(run, "ops")
    rig.only("book").succeed(second)
    assert rig.echo_all() == calls


def go_on(rig, run, how):
    return rig.operations.retry(run, "ops") or run if how == "retry" else rig.operations.fork(run, "last", "ops")


@pytest.mark.parametrize("how", ["retry", "fork"])
def test_a_race_keeps_its_winner(rig, how):
    race = "{id: r, type: parallel, strategy: race, tasks: [{id: a, tool: echo}, {id: b, tool: echo}]}"
    run = launch(rig, race, LAST, top="outputs: '{{ tasks.r.output }}'")
    a, b = rig.claim_all()
    b.succeed("B")
    a.succeed("A")
    rig.echo_all(failing={"last"})
    run = go_on(rig, run, how)
    assert rig.echo_all() == ["last"] and rig.result(run) == "B"


@pytest.mark.parametrize("how", ["retry", "fork"])
def test_what_a_handled_timeout_cut_off_stays_undone(rig, how):
    outputs = "outputs: '{{ tasks.c.error.kind }}'"
    items = "type: collection, items: [1, 2, 3], mode: sequential, task: {tool: echo}"
    run = launch(rig, f"{{id: c, {items}, timeout: 10s, on_error: continue}}", LAST, top=outputs)
    rig.skip(11)
    rig.echo_all(failing={"last"})
    run = go_on(rig, run, how)
    assert rig.echo_all() == ["last"] and rig.result(run) == "timeout"


def test_a_handled_failure_stays_handled_through_a_retry_that_is_cancelled(rig):
    run = launch(rig, BOOK, "{id: a, tool: echo, on_error: continue}", LAST)
    rig.echo_all(failing={"a", "last"})
    rig.operations.retry(run, "ops")
    booking = rig.only("book")
    rig.operations.pause(run, "ops")
    booking.succeed()
    rig.operations.cancel(run, "ops")
    rig.echo_all()
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == ["book", "last"]


@pytest.mark.parametrize(
    "undo", ["{type: composite, tasks: [{id: k1, tool: echo}, {id: k2, tool: echo}]}", "{workflow: child}"]
)
def test_a_compensation_that_was_given_up_goes_on_from_its_failure_next_time(rig, undo):
    run = launch(rig, BOOK, f"{{id: b, tool: echo, compensate: {undo}}}", LAST)
    rig.echo_all(failing={"last", "b/~undo/k2", "k2"})
    rig.operations.resolve(run, "fail", "ops")
    rig.echo_all()
    rig.operations.retry(run, "ops")
    assert [path.removeprefix("b/~undo/") for path in rig.echo_all(failing={"book"})] == ["book", "k2"]
    assert rig.status(run) == "failed"


def test_giving_up_a_compensation_holds_for_a_step_that_ran_twice(rig):
    run = launch(rig, BOOK, LAST)
    rig.echo_all(failing={"last"})
    rig.operations.retry(run, "ops")
    rig.echo_all(failing={"last", "book/~undo"})
    rig.operations.resolve(run, "fail", "ops")
    assert rig.echo_all() == [] and rig.status(run) == "failed"


def test_a_compensation_may_say_on_error_continue(rig):
    run = launch(rig, "{id: a, tool: echo, compensate: {tool: echo, on_error: continue}}", LAST)
    rig.echo_all(failing={"last", "a/~undo"})
    assert rig.error(run).task == "last"


SEES = "{id: b, tool: echo, compensate: {tool: echo, with: ['{{ tasks.a.output }}', '{{ error.task }}']}}"


def test_a_compensation_in_a_loop_sees_its_own_visit_and_the_runs_error(rig):
    body = f"{{id: g, type: composite, tasks: [{{id: a, tool: echo, with: '{{{{ index }}}}'}}, {SEES}]}}"
    run = launch(rig, f"{{id: l, type: loop, until: index == 1, task: {body}}}", LAST)
    rig.echo_all(failing={"last"})
    assert inputs(rig, run, "l/g/b/~undo", "l/g~2/b/~undo") == [[0, "last"], [1, "last"]]


def test_a_compensation_before_a_jump_back_sees_its_own_visit(rig):
    run = launch(rig, "{id: a, tool: echo}", SEES, "{id: c, tool: echo, on_error: {next: a}}", LAST)
    rig.only("a").succeed(1)
    rig.only("b").succeed()
    rig.only("c").fail()
    rig.only("a~2").succeed(2)
    rig.echo_all(failing={"last"})
    assert inputs(rig, run, "b/~undo", "b~2/~undo") == [[1, "last"], [2, "last"]]


def test_cancelling_a_parent_lets_its_paused_child_finish_compensating(rig):
    run = launch(rig, "{workflow: child}", child=f"{BOOK}, {LAST}")
    rig.only().succeed()
    failing = rig.only()
    rig.operations.pause(failing.ref.run, "ops")
    failing.fail()
    rig.operations.cancel(run, "ops")
    assert rig.echo_all() == ["book/~undo"] and rig.status(run) == "cancelled"


@pytest.mark.parametrize(
    ("keys", "undone", "redone"), [("", [], ["last"]), (UNDO, ["sub/~undo"], ["book", "last"])], ids=["no", "own"]
)
def test_a_child_run_that_succeeded_is_undone_only_by_the_task_that_started_it(rig, keys, undone, redone):
    run = launch(rig, f"{{id: sub, workflow: child, {keys}}}", LAST, child=BOOK)
    assert rig.echo_all(failing={"last"}) == ["book", "last", *undone]
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == redone


def test_a_retry_redoes_what_was_compensated_inside_a_task_that_stays_failed(rig):
    run = launch(rig, f"{{id: g, type: composite, on_error: continue, tasks: [{BOOK}, {{id: b, tool: echo}}]}}", LAST)
    assert rig.echo_all(failing={"g/b", "last"}) == ["g/book", "g/b", "last", "g/book/~undo"]
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == ["g/book", "last"]
    assert (rig.status(run), rig.status(run, "g")) == ("succeeded", "failed")


def test_a_fork_keeps_what_a_failed_child_run_had_done(rig):
    run = launch(rig, "{workflow: child}", LAST)
    rig.echo_all(failing={"k2"})
    rig.operations.fork(run, "last", "ops")
    assert rig.echo_all() == ["k2", "last"]


def test_a_fork_keeps_items_that_name_the_run(rig):
    run = launch(rig, "{type: collection, items: ['{{ run.id }}'], task: {tool: echo}}", LAST)
    rig.echo_all()
    rig.operations.fork(run, "last", "ops")
    assert rig.echo_all() == ["last"]


def test_a_fork_redoes_what_depends_on_its_start_wherever_the_file_has_it(rig):
    run = launch(rig, f"{{id: p, type: parallel, tasks: [{{id: use, tool: echo, depends_on: [last]}}, {LAST}]}}")
    rig.echo_all()
    rig.operations.fork(run, "last", "ops")
    assert rig.echo_all() == ["p/last", "p/use"]


def test_a_workflow_that_triggers_itself_stops_at_the_depth_limit(rig):
    launch(rig, "{type: signal, signal: {id: go}}", top="triggers: [{type: signal, name: go}]")
    counts = rig.operations.counts()
    assert (counts["succeeded"], counts["failed"], sum(counts.values())) == (20, 1, 21)


@pytest.mark.parametrize("task", ["{workflow: child, queue: gpu}", f"{{tool: echo, compensate: {BOOK}}}"])
def test_keys_that_could_do_nothing_are_refused(rig, task):
    with pytest.raises(DefinitionError):
        launch(rig, task)


def test_a_run_that_was_forked_is_not_retried_and_its_fork_calls_reused_only_what_it_kept(rig):
    groups = (
        f"{{id: {name}, type: composite, tasks: [{task}]}}" for name, task in (("g", BOOK), ("h", "{tool: echo}"))
    )
    run = launch(rig, *groups, LAST)
    rig.echo_all(failing={"last"})
    fork = rig.operations.fork(run, "last", "ops")
    assert rig.echo_all() == ["g/book", "last"]
    assert [step.path for step in rig.operations.steps(fork) if step.reused] == ["h", "h/echo-2"]
    with pytest.raises(InvalidError, match=f'forked as "{fork}"'):
        rig.operations.retry(run, "ops")
