import pytest

from toolfleet_language.errors import InvalidError
from toolfleet_scheduler.conversation import Results, Spend
from toolfleet_scheduler.records import TurnState

MODEL = "{provider: openai-compatible, model: NAME, api_url: 'http://127.0.0.1:1/v1', params: {max_tokens: 100}}"
MAIN, SPARE = (MODEL.replace("NAME", name) for name in ("main", "spare"))
NUMBER = "{type: object, properties: {n: {type: integer}}}"
DONE = "{type: object, properties: {done: {type: boolean}}, required: [done]}"


def agent(keys="", task="", top="", model=MAIN, tool=""):
    return f"""
        {top}
        tools:
          - {{id: look, execute: CODE, schema: {{input: {NUMBER}}}, {tool}}}
        agents: [{{id: a, model: {model}, {keys}}}, {{id: helper, model: {model}, tools: []}}]
        tasks: [{{id: ask, agent: a, prompt: "Say {{{{ input.word | default('hi') }}}}", {task}}}]
    """


def results(rig, run):
    entries = rig.operations.step(run, "ask").transcript
    return [
        (result.failed, result.content) for entry in entries if isinstance(entry, Results) for result in entry.results
    ]


def test_calls_run_side_by_side_and_each_gets_a_result_in_order(rig):
    run = rig.launch(agent())
    rig.only().reply("", ("look", {"n": 1}), ("nope", {}), ("look", {"n": "x"}), ("look", {"n": 2}))
    first, second = rig.claim_all()
    second.fail()
    assert rig.claim_all() == []
    first.succeed("one")
    rig.only("ask/turn-2").reply("Done.")
    assert rig.result(run) == {"response": "Done."}
    assert [failed for failed, _ in results(rig, run)] == [False, True, True, True]
    assert rig.operations.run(run).usage.input_tokens == rig.operations.step(run, "ask").step.usage.input_tokens == 20


def test_a_call_whose_arguments_were_cut_off_never_runs(rig):
    run = rig.launch(agent())
    rig.only().reply("", ("look", {"n": 1}), finish="length")
    assert rig.only().path == "ask/turn-2" and "cut off" in results(rig, run)[0][1]


def test_a_long_result_is_shortened_for_the_model_and_kept_whole(rig):
    run = rig.launch(agent())
    rig.only().reply("", ("look", {}))
    rig.only().succeed("x" * 1_000_000)
    assert len(results(rig, run)[0][1]) < 100_000 and len(rig.operations.step(run, "ask/call-1-1").output) == 1_000_000


def test_a_tool_whose_input_is_no_object_can_be_called(rig):
    rig.launch(agent().replace(NUMBER, "{type: array}"))
    rig.only().reply("", ("look", {"input": [1]}))
    assert rig.only().input == [1]


def test_fixed_input_cannot_be_set_by_the_model(rig):
    rig.launch(agent("tools: [{id: look, with: {n: '{{ input.n }}'}}]"), {"n": 7})
    rig.only().reply("", ("look", {"n": 1}))
    assert rig.only().input == {"n": 7}


def test_an_answer_that_breaks_its_schema_goes_back_a_bounded_number_of_times(rig):
    rig.deploy(agent(task=f"output: {DONE}"))
    mended, hopeless = rig.start(), rig.start()
    for answer in ("no idea", '{"done": 1}', '```json\n{"done": true}\n```'):
        for attempt in rig.claim_all():
            attempt.reply(answer if attempt.ref.run == mended else "no idea")
    assert rig.result(mended) == {"done": True} and rig.error(hopeless).kind == "schema"


def test_a_tool_is_forced_only_until_it_has_been_called(rig):
    run = rig.launch(agent("config: {tool_choice: look}"))
    choices = []
    for reply in (("Too early.",), ("", ("look", {})), ("Done.",)):
        turn = rig.only()
        choices.append(turn.node.state_as(TurnState).choice)
        turn.reply(*reply)
        if len(reply) > 1:
            rig.only().succeed()
    assert choices == ["tool:look", "tool:look", "auto"] and rig.result(run) == {"response": "Done."}


def test_reaching_max_iterations_is_an_error_and_retry_goes_on(rig):
    run = rig.launch(agent("max_iterations: 1"))
    rig.only().reply("", ("look", {}))
    assert rig.error(run).kind == "max_iterations"
    rig.operations.retry(run, "ops")
    rig.only("ask/call-1-1").succeed()
    rig.only("ask/turn-2").reply("Done.")
    assert rig.result(run) == {"response": "Done."}


def test_a_fallback_takes_over_for_the_rest_of_the_conversation(rig):
    rig.launch(agent(model=f"[{MAIN}, {SPARE}]"))
    rig.only().fail()
    rig.only().reply("", ("look", {}))
    rig.only().succeed()
    assert rig.only().target == "spare"


def test_an_agent_can_call_another(rig):
    run = rig.launch(agent("tools: ['agent(helper)']"))
    rig.only().reply("", ("helper", {"prompt": "Help."}))
    rig.only("ask/call-1-1/turn-1").reply("Helped.")
    rig.only().reply("Done.")
    assert results(rig, run) == [(False, '{"response":"Helped."}')]
    assert rig.operations.step(run, "ask").step.usage.output_tokens == 30


def test_ask_human_waits_for_an_answer(rig):
    run = rig.launch(agent("tools: [ask-human]"))
    rig.only().reply("", ("ask-human", {"question": "Which?"}))
    assert rig.status(run) == "waiting" and "Which?" in rig.reason(run).message
    rig.operations.answer(run, "That.", "ops")
    assert results(rig, run) == [(False, '{"answer":"That."}')]


def test_only_calls_that_match_approval_wait_and_each_is_answered_by_itself(rig):
    run = rig.launch(agent(tool="approval: 'input.n > 10'"))
    rig.only().reply("", *(("look", {"n": n}) for n in (1, 20, 30)))
    assert rig.echo_all() == ["ask/call-1-1"]
    with pytest.raises(InvalidError, match="--step: ask/call-1-2, ask/call-1-3"):
        rig.operations.approve(run, "ops")
    rig.operations.reject(run, "ops", "ask/call-1-2", "too much")
    rig.operations.approve(run, "ops")
    rig.only("ask/call-1-3").succeed()
    assert results(rig, run)[1] == (True, "Rejected by ops: too much")


def test_steps_that_share_a_memory_take_turns_and_old_exchanges_are_dropped(rig):
    rig.deploy(agent("memory: {key: k, max_messages: 3}"))
    runs = [rig.start({"word": word}) for word in "abcd"]
    rig.only().reply("A")
    rig.only().reply("B")
    rig.only().fail()
    rig.only().reply("D")
    assert [entry.text for entry in rig.operations.step(runs[3], "ask").transcript] == ["Say b", "B", "Say d", "D"]
    rig.operations.forget("a", "k")
    fresh = rig.start()
    rig.only().reply()
    assert len(rig.operations.step(fresh, "ask").transcript) == 2


def test_a_spent_budget_waits_for_a_top_up(rig):
    run = rig.launch(agent("tools: []", top="budget: {tokens: 50}"))
    assert rig.claim_all() == [] and rig.reason(run).command == f"toolfleet top-up {run} --tokens N"
    with pytest.raises(InvalidError, match="Use --tokens"):
        rig.operations.top_up(run, "ops", usd=1)
    rig.operations.top_up(run, "ops", tokens=1000)
    rig.only().reply("Done.")
    assert rig.result(run)


def test_on_spent_fail_fails_and_goes_on_after_a_top_up_and_a_retry(rig):
    run = rig.launch(agent("tools: [], budget: {tokens: 50, on_spent: fail}"))
    assert rig.error(run).kind == "budget"
    rig.operations.top_up(run, "ops", tokens=1000)
    rig.operations.retry(run, "ops")
    rig.only().reply("Done.")
    assert rig.result(run)


def test_the_last_of_a_budget_buys_a_shorter_reply_and_one_that_is_cut_off_is_not_used(rig):
    run = rig.launch(agent("tools: []", top="budget: {tokens: 200}"))
    turn = rig.only()
    state = turn.node.state_as(TurnState)
    assert state.max_tokens < 100 and state.bound + state.max_tokens == 200
    turn.reply("Half a", finish="length", spend=Spend(5, state.max_tokens))
    assert rig.reason(run).kind == "budget"
    rig.operations.top_up(run, "ops", tokens=1000)
    assert rig.only().node.state_as(TurnState).max_tokens == 100


def test_a_reservation_that_is_never_settled_counts_as_spent(rig):
    run = rig.launch(agent("tools: []", top="budget: {tokens: 300}"))
    rig.only()
    rig.skip(60)
    assert rig.claim_all() == [] and rig.reason(run).kind == "budget"


def test_a_budgets_record_stays_small_however_many_turns_wait_for_it(rig):
    many = "{type: collection, items: '{{ range(300) | list }}', max_workers: 300, task: {agent: a, prompt: Hi}}"
    run = rig.launch(f"budget: {{tokens: 1000}}\nagents: [{{id: a, model: {MAIN}}}]\ntasks: [{many}]")
    rig.skip(0)
    assert rig.redis.hstrlen(f"tf:run:{run}", "ledger:") < 500
    while turns := rig.claim_all():
        for turn in turns:
            turn.reply("Hi.", spend=Spend(1, 1))
    assert len(rig.result(run)) == 300
