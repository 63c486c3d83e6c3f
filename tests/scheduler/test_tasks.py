import pytest

from toolfleet_language.errors import InvalidError

ECHO = "tools: [{id: echo, execute: CODE}]\n"


def flow(text):
    return ECHO + "\n".join(line.removeprefix("        ") for line in text.splitlines())


def test_a_jump_back_sees_the_latest_visit_and_each_visit_has_its_own_key(rig):
    run = rig.launch(
        flow("""
        tasks:
          - {id: count, tool: echo, with: {n: "{{ (tasks.count.output.n | default(0)) + 1 }}"}}
          - {id: again, type: router, condition: "tasks.count.output.n < 3", routes: {true: count, false: done}}
          - {id: done, type: aggregate, outputs: "{{ tasks.count.output.n }}"}
        """)
    )
    keys = set()
    for path in ("count", "count~2", "count~3"):
        keys.add((attempt := rig.only(path)).key)
        attempt.succeed(attempt.input)
    assert (rig.result(run), len(keys)) == (3, 3)


def test_jumps_that_never_end_fail_at_the_limit(rig):
    run = rig.launch("tasks: [{id: spin, type: aggregate, outputs: 1, on_success: {next: spin}}]")
    assert "100 times" in rig.error(run).message


def test_the_task_after_on_error_sees_the_error(rig):
    run = rig.launch(
        flow("""
        tasks:
          - {id: risky, tool: echo, on_error: {next: mend}, final: true}
          - {id: mend, type: aggregate, outputs: "{{ error }}"}
        """)
    )
    rig.only().fail()
    assert rig.result(run) == {"kind": "tool", "message": "It broke.", "task": "risky"}


def test_best_effort_lists_its_failures(rig):
    run = rig.launch(
        flow("""
        tasks:
          - id: each
            type: collection
            items: [a, b, c]
            item_var: letter
            strategy: best_effort
            task: {id: one, tool: echo, with: {letter: "{{ letter }}"}}
        outputs: {all: "{{ tasks.each.output }}", failed: "{{ tasks.each.errors | map(attribute='index') | list }}"}
        """)
    )
    rig.echo_all(failing={"each/1"})
    assert rig.result(run) == {"all": [{"letter": "a"}, None, {"letter": "c"}], "failed": [1]}


def test_a_slow_item_holds_back_no_other(rig):
    rig.launch(flow("tasks: [{type: collection, items: [0, 1, 2, 3, 4], max_workers: 2, task: {tool: echo}}]"))
    _slow, quick = rig.claim_all()
    for _ in range(3):
        quick.succeed()
        quick = rig.only()
    assert quick.path.endswith("/4")


def test_a_large_collection_keeps_its_order(rig):
    text = 'tasks: [{type: collection, items: "{{ input.all }}", task: {type: aggregate, outputs: "{{ item * 2 }}"}}]'
    run = rig.launch(text, {"all": list(range(3000))})
    rig.skip(0)
    assert rig.result(run) == [2 * n for n in range(3000)]


def test_items_that_are_no_list_fail_with_the_file_and_line(rig):
    run = rig.launch(flow('tasks: [{type: collection, items: "{{ input.x }}", task: {tool: echo}}]'), {"x": "abc"})
    assert 'must be a list, not "abc"' in rig.error(run).message and "flow.yaml:2" in rig.error(run).message


@pytest.mark.parametrize("strategy", ["race", "fail_fast"])
def test_losers_are_told_to_stop_and_their_parent_waits_for_them(rig, strategy):
    tasks = "[{id: a, tool: echo}, {id: b, tool: echo}, {id: c, type: wait, duration: 1d}]"
    run = rig.launch(flow(f"tasks: [{{id: p, type: parallel, strategy: {strategy}, tasks: {tasks}}}]"))
    first, loser = rig.claim_all()
    first.succeed("first") if strategy == "race" else first.fail()
    assert rig.redis.llen("tf:kills:worker") == 1 and rig.status(run) == "running"
    loser.fail("interrupted")
    assert [rig.status(run, path) for path in ("p/b", "p/c")] == ["cancelled"] * 2
    assert rig.result(run) == "first" if strategy == "race" else rig.error(run).task == "a"


def test_a_signal_sent_early_is_kept_and_one_wait_consumes_one(rig):
    run = rig.launch(
        flow("""
        tasks:
          - {id: first, tool: echo}
          - {id: big, type: wait, wait_for: bid, condition: "signal.payload.n > 5"}
          - {id: any, type: wait, wait_for: bid, outputs: "{{ signal.payload }}"}
          - {id: third, type: wait, wait_for: bid}
        outputs: ["{{ tasks.big.output.n }}", "{{ tasks.any.output.n }}", "{{ tasks.third.output.n }}"]
        """)
    )
    for n in (1, 9):
        rig.operations.signal(run, "bid", "ops", {"n": n})
    rig.only().succeed()
    assert rig.status(run) == "waiting" and rig.reason(run).command == f"toolfleet signal {run} bid"
    rig.operations.signal(run, "bid", "ops", {"n": 2})
    assert rig.result(run) == [9, 1, 2]
    with pytest.raises(InvalidError, match="has succeeded"):
        rig.operations.signal(run, "bid", "ops")


def test_a_wait_that_times_out_jumps(rig):
    run = rig.launch("""
        tasks:
          - {id: reply, type: wait, wait_for: reply, timeout: 3d, on_timeout: chase, final: true}
          - {id: chase, type: aggregate, outputs: "{{ error.kind }}"}
        """)
    rig.skip(3 * 86400 - 60)
    assert rig.status(run) == "waiting"
    rig.skip(61)
    assert rig.result(run) == "timeout"


def test_an_approval_checks_its_answer_and_records_who_gave_it(rig):
    run = rig.launch("""
        tasks:
          - id: ok
            type: approval
            prompt: Refund?
            output: {type: object, properties: {amount: {type: number}}, required: [amount]}
        """)
    assert [(ask.run, ask.needs_person) for ask in rig.operations.asks()] == [(run, True)]
    with pytest.raises(InvalidError, match="amount"):
        rig.operations.approve(run, "ops")
    rig.operations.approve(run, "ops", output={"amount": 5})
    assert rig.result(run) == {"amount": 5}
    assert [(action.verb, action.by) for action in rig.operations.show(run).actions] == [("approve", "ops")]


def test_a_workflows_timeout_includes_waiting(rig):
    run = rig.launch("timeout: 1h\ntasks: [{type: wait, duration: 1d}]")
    rig.skip(3601)
    assert rig.error(run).message == "The run passed its timeout of 1h."


def test_retries_back_off_and_keep_their_key(rig):
    run = rig.launch(flow("tasks: [{tool: echo, retry: {attempts: 3, interval: 10s}}]"))
    keys = set()
    for least in (10, 20):
        keys.add((attempt := rig.only()).key)
        attempt.fail("raised")
        assert rig.reason(run).kind == "retry"
        rig.skip(least - 2)
        assert rig.claim_all() == []
        rig.skip(least * 0.25 + 2)
    rig.only().fail("raised")
    assert (rig.error(run).message, len(keys)) == ("It broke.", 1)


def test_retrying_an_enclosing_task_resumes_its_failed_steps(rig):
    inner = "[{id: a, tool: echo}, {id: b, tool: echo}]"
    run = rig.launch(flow(f"tasks: [{{id: both, type: composite, retry: {{attempts: 2}}, tasks: {inner}}}]"))
    assert rig.echo_all(failing={"both/b"}) == ["both/a", "both/b"]
    rig.skip(5)
    assert rig.echo_all() == ["both/b"] and rig.result(run) == {}


PROJECT = {
    "workflows/parent.yaml": 'tasks: [{id: sub, workflow: child, with: {n: "{{ input.n }}"}}]',
    "workflows/child.yaml": ECHO
    + 'tasks: [{id: a, tool: echo, with: {n: "{{ input.n }}"}}, {id: b, type: approval, prompt: x}]',
    "workflows/deep.yaml": "tasks: [{workflow: deep}]",
    "workflows/shout.yaml": 'tasks: [{type: signal, signal: {id: news, payload: {n: "{{ input.n }}"}}}]',
    "workflows/listen.yaml": """
        triggers: [{type: signal, name: news}]
        tasks: [{type: aggregate, outputs: "{{ input.n }}"}]
    """,
}


def test_a_parent_shows_and_answers_what_its_child_waits_for(rig):
    rig.deploy("name: p", "toolfleet", **PROJECT)
    run = rig.start({"n": 4}, "parent")
    assert rig.status(run) == "running"
    attempt = rig.only("a")
    assert attempt.input == {"n": 4} and attempt.ref.run != run
    attempt.succeed()
    assert rig.status(run) == "waiting" and rig.reason(run).run == attempt.ref.run
    rig.operations.approve(run, "ops")
    assert rig.result(run) is None


def test_child_runs_nest_only_so_deep(rig):
    rig.deploy("name: p", "toolfleet", **PROJECT)
    run = rig.start(None, "deep")
    assert "more than 20 deep" in rig.error(run).message
    for _ in range(21):
        rig.skip(30 * 86400)


def test_a_signal_starts_the_workflows_that_it_triggers(rig):
    rig.deploy("name: p", "toolfleet", **PROJECT)
    rig.start({"n": 7}, "shout")
    (started,) = rig.operations.runs("listen").runs
    assert rig.result(started.id) == 7


def test_a_router_whose_outputs_fail_does_not_jump(rig):
    run = rig.launch("""
        tasks:
          - {id: choose, type: router, condition: 1, routes: {1: chosen}, outputs: "{{ input.missing }}"}
          - {id: chosen, type: aggregate, outputs: 1}
    """)
    assert (rig.error(run).kind, rig.error(run).task) == ("template", "choose")
