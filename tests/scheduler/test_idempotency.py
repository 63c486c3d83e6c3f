import pytest

from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.operations import Operations


def paying(tool="", task="", rest="", more=""):
    return f"""
        tools:
          - id: charge
            execute: CODE
            idempotency_key: "charge:{{{{ input.order }}}}"
            mock: {{kind: echo}}
            schema: {{output: {{type: [string, object]}}}}
            {tool}
          - {{id: other, execute: CODE}}
        {more}
        tasks:
          - {{id: pay, tool: charge, with: "{{{{ input }}}}", {task}}}
          {rest}
    """


ORDER = {"order": "A1"}
UNDOABLE = paying(task="compensate: {id: refund, tool: other}", rest="- {id: ship, tool: other}")


def test_duplicates_wait_without_a_message_and_get_the_first_result(rig):
    rig.deploy(paying())
    first, second, third = rig.start(ORDER), rig.start(ORDER), rig.start({**ORDER, "note": 1})
    attempt = rig.only()
    assert attempt.key == "charge:A1" and first in rig.reason(second).message
    attempt.succeed("receipt")
    assert [rig.result(run) for run in (first, second, third)] == ["receipt"] * 3 and rig.claim_all() == []
    reuses = [rig.operations.step(run, "pay").step.reused for run in (second, third)]
    assert [(reuse.run, reuse.input_differed) for reuse in reuses] == [(first, False), (first, True)]


def test_a_failed_call_passes_the_key_to_the_next(rig):
    rig.deploy(paying())
    _, second = rig.start(ORDER), rig.start(ORDER)
    rig.only().fail()
    rig.only().succeed("receipt")
    assert rig.result(second) == "receipt"


def test_a_result_is_forgotten_after_its_ttl(rig):
    rig.launch(paying("idempotency_ttl: 1h"), ORDER)
    rig.echo_all()
    rig.skip(3601)
    rig.start(ORDER)
    assert rig.echo_all() == ["pay"]


def test_on_conflict_error_refuses_another_input(rig):
    rig.launch(paying("on_conflict: error"), ORDER)
    rig.echo_all()
    assert rig.error(rig.start({**ORDER, "note": 1})).kind == "conflict"


@pytest.mark.parametrize("input", [{"order": None}, {"order": " "}, {}])
def test_a_key_with_a_part_missing_is_an_error(rig, input):
    assert rig.error(rig.launch(paying(), input)).kind == "template"


def test_a_null_is_found_in_a_part_of_a_key_that_has_braces_of_its_own(rig):
    key = "charge:{{ {'A1': 1}.get(input.order) }}"
    rig.deploy(
        f'tools: [{{id: t, execute: CODE, idempotency_key: "{key}"}}]\ntasks: [{{tool: t, with: {{order: B2}}}}]'
    )
    assert "empty or null" in rig.error(rig.start()).message


def test_mocked_and_real_calls_share_no_result(rig):
    rig.deploy(paying())
    for mode in (Mode(mock=True), Mode(), Mode(mock=True)):
        rig.start(ORDER, mode=mode)
        assert rig.echo_all() == ["pay"]


@pytest.mark.parametrize("verdict", ["raised", "interrupted", "invalid", "lost"])
def test_a_keyed_call_with_no_usable_result_is_held_with_its_key(rig, verdict):
    run = rig.launch(paying(), ORDER)
    rig.only().fail(verdict)
    duplicate = rig.start(ORDER)
    rig.skip(86400)
    assert rig.claim_all() == [] and rig.status(run, "pay") == "in_doubt"
    assert rig.reason(duplicate).needs_person and f"resolve {run} --step pay" in rig.reason(duplicate).command
    with pytest.raises(InvalidError, match="not an output"):
        rig.operations.resolve(run, "output", "ops", output=5)
    rig.operations.resolve(run, "output", "ops", output="by hand")
    assert rig.result(run) == rig.result(duplicate) == "by hand"


@pytest.mark.parametrize(
    ("options", "verdict"),
    [({}, "retryable"), ({"tool": "retry: {attempts: 2}"}, "raised"), ({"tool": "on_doubt: retry"}, "interrupted")],
)
def test_these_failures_leave_no_doubt(rig, options, verdict):
    rig.launch(paying(**options), ORDER)
    rig.only().fail(verdict)
    rig.skip(5)
    assert rig.echo_all() == ["pay"]


def test_resolve_retries_or_fails(rig):
    run = rig.launch(paying(), ORDER)
    rig.only().fail("lost")
    rig.operations.resolve(run, "retry", "ops")
    rig.only().fail("raised")
    rig.operations.resolve(run, "fail", "ops")
    assert rig.error(run).message == "It broke."


@pytest.mark.parametrize(
    ("answer", "status"), [({"done": True, "output": "r"}, "succeeded"), ({"done": False}, "queued"), ({}, "in_doubt")]
)
def test_reconcile_is_asked_with_the_same_input_and_key(rig, answer, status):
    run = rig.launch(paying("on_doubt: {reconcile: other}"), ORDER)
    rig.only().fail("lost")
    asking = rig.only("pay/reconcile-1")
    assert (asking.target, asking.input, asking.key) == ("other", ORDER, "charge:A1")
    asking.succeed(answer)
    assert rig.status(run, "pay") == status


def test_a_cancelled_keyed_call_is_held_and_compensated_if_it_did_happen(rig):
    run = rig.launch(UNDOABLE, ORDER)
    attempt = rig.only()
    rig.operations.cancel(run, "ops")
    attempt.fail("interrupted")
    assert rig.reason(run).kind == "doubt"
    rig.operations.resolve(run, "output", "ops", output="paid")
    assert rig.echo_all() == ["pay/~undo"] and rig.status(run) == "cancelled"


def test_a_cancelled_waiter_leaves_the_queue(rig):
    rig.deploy(paying())
    _, second, third = (rig.start(ORDER) for _ in range(3))
    rig.operations.cancel(second, "ops")
    rig.only().succeed("receipt")
    assert (rig.status(second), rig.result(third)) == ("cancelled", "receipt")


def test_compensating_retires_the_key(rig):
    rig.launch(UNDOABLE, ORDER)
    assert rig.echo_all(failing={"ship"}) == ["pay", "ship", "pay/~undo"]
    rig.start(ORDER)
    attempt = rig.only("pay")
    assert attempt.key.startswith("charge:A1#")
    attempt.succeed("again")
    rig.echo_all()


def test_a_step_that_reused_a_result_is_not_compensated(rig):
    rig.launch(UNDOABLE, ORDER)
    rig.echo_all()
    rig.start(ORDER)
    assert rig.echo_all(failing={"ship"}) == ["ship"]


def test_compensating_an_enclosing_task_retires_the_keys_beneath_it(rig):
    run = rig.launch("""
        tools: [{id: charge, execute: CODE, idempotency_key: k}, {id: other, execute: CODE}]
        tasks:
          - {id: all, type: composite, tasks: [{id: pay, tool: charge}], compensate: {tool: other}}
          - {id: ship, tool: other}
        """)
    assert rig.echo_all(failing={"ship"}) == ["all/pay", "ship", "all/~undo"]
    rig.operations.retry(run, "ops")
    assert rig.echo_all() == ["all/pay", "ship"]


def test_a_whole_float_gives_the_same_key_as_its_integer(rig):
    rig.launch(paying(), {"order": 3})
    rig.start({"order": 3.0})
    assert len(rig.echo_all()) == 1


def test_a_keyed_command_whose_twin_acts_first_is_no_conflict(rig, monkeypatch):
    run = rig.launch("tasks: [{type: approval, prompt: Go}]")
    keyed, transact = Operations(rig.store, "key"), rig.store.transact

    def after_twin(*arguments, **options):
        monkeypatch.undo()
        keyed.approve(run, "Ada")
        return transact(*arguments, **options)

    monkeypatch.setattr(rig.store, "transact", after_twin)
    keyed.approve(run, "Ada")
    assert len(rig.operations.show(run).actions) == 1
