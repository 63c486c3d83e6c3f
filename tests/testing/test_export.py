import sys

import pytest

from tests.support.fleet import Fleet
from tests.support.mcp_server import STDIO
from tests.support.model_server import Answer, ModelServer, ToolCall
from toolfleet.building import build
from toolfleet.testing.export.recording import record
from toolfleet.testing.export.replaying import tried_out
from toolfleet.testing.export.writing import add_to_file, as_yaml
from toolfleet_language.errors import InvalidError

TOOLS = """
tools:
  - {id: same, network: full, execute: "def run(input): return input"}
  - {id: unused, network: full, execute: "def run(input): return 0"}
  - id: broken
    network: full
    execute: "from toolfleet import PermanentError\\ndef run(input): raise PermanentError('No such card.')"
"""
AWKWARD = {
    "texts": ["{{ env.HOME }}", "{{ 1 +", "0o17", "1e3", "007", "no", "null", "", " a: b #c\n\td\r\n", "é\u2028\x1b😀"],
    "values": [1e-7, 1e22, 10**15, -0.5, True, None, [], {}],
    "<<": {"True": 1, "{{ key }}": 2, "": 3},
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet"), TOOLFLEET_HOST_MCP_COMMANDS=sys.executable) as fleet:
        fleet.up()
        yield fleet


@pytest.fixture
def start(fleet):
    return lambda path, input=None: fleet.operations.start("flow", [input], bundle=build(path, fleet.settings))[0]


@pytest.fixture
def export(fleet, bench, faults_of):
    """Add the run to its workflow's file, and see that its test passes there."""

    def export(run, path, name="replay"):
        fleet.ended(run)
        recording, faults = tried_out(bench, record(fleet.operations, run, name))
        assert not faults
        add_to_file(recording, path / "workflows/flow.yaml" if path.is_dir() else path, fleet.settings)
        assert not faults_of(path)
        return recording

    return export


def test_any_data_replays_unchanged(write, start, export):
    path = write(TOOLS + "tasks:\n  - tool: same\n    with: {data: {{ input }} }\n")
    recording = export(start(path, AWKWARD), path)
    assert (recording.test.expect.output, recording.notes) == ({"data": AWKWARD}, ())


def test_any_prompt_and_answer_replay_unchanged(write, start, export):
    text = "  " + "\n".join(AWKWARD["texts"]) + " \n"
    with ModelServer(lambda request: Answer(f"<{request.prompts[0]}>")) as server:
        path = write(f"tasks: [{{prompt: '{{{{ input.text }}}}', model: {server.model()}}}]\n")
        recording = export(start(path, {"text": text}), path)
    assert (recording.test.expect.output, recording.notes) == ({"response": f"<{text}>"}, ())


def test_after_a_change_the_test_shows_the_first_call_that_differs(write, start, export, faults_of):
    path = write(
        TOOLS
        + """tasks:
  - {id: one, tool: same, with: {n: 1}}
  - {id: two, tool: same, with: {n: 2, to: Ada}, on_error: continue}
  - {id: three, tool: same, with: {n: 3}}
"""
    )
    export(start(path), path)
    original = path.read_text()
    path.write_text(original.replace("{n: 2, to: Ada}", "{n: 2, to: Bob}").replace("{n: 3}", "{n: 4}"))
    assert faults_of(path)["replay"] == (
        'The first call that differs from the recording is step "two", to "same":\n'
        '  input.to: expected "Ada", got "Bob"'
    )
    path.write_text(original.replace("{id: two,", "{id: two, if: 'false',"))
    assert "calls.same: expected 3 calls, got 2" in faults_of(path)["replay"]


def test_a_failed_run_replays_with_its_compensation(write, start, export):
    path = write(
        "tasks: [{workflow: child}]",
        child=TOOLS + "tasks: [{tool: same, compensate: {tool: same, with: {undo: true}}}, {tool: broken}]",
    )
    expect = export(start(path), path).test.expect
    assert (expect.status, expect.order) == ("failed", ("same", "broken", "same"))
    assert "No such card." in expect.error


def test_signals_approvals_and_answers_replay(fleet, write, start, export):
    path = write(
        TOOLS
        + """  - {id: pay, approval: true, network: full, execute: "def run(input): return input"}
tasks:
  - {id: w, type: wait, wait_for: paid}
  - {id: ok, type: approval, prompt: Fine?, output: {type: object}}
  - {id: q, tool: ask-human, with: {question: Which?}}
  - {id: all, type: collection, strategy: best_effort, items: [0, 1], task: {tool: pay, with: "{{ item }}"}}
outputs: ["{{ tasks.w.output }}", "{{ tasks.ok.output }}", "{{ tasks.q.output }}", "{{ tasks.all.output }}"]
"""
    )
    run, operations = start(path), fleet.operations
    operations.signal(run, "paid", "Ada", "{{ 5 }}")
    operations.signal(run, "paid", "Ada", "unheard")
    fleet.reason(run, "approval")
    operations.approve(run, "Ada", output={"note": "yes"})
    fleet.reason(run, "question")
    operations.answer(run, "Blue", "Ada")
    fleet.reason(run, "approval")
    operations.approve(run, "Ada", "all/1")
    operations.reject(run, "Ada", "all/0")
    recording = export(run, path)
    assert recording.test.expect.output == ["{{ 5 }}", {"note": "yes"}, {"answer": "Blue"}, [None, 1]]


def test_an_agent_with_mcp_calls_replays_without_its_model(write, start, export, faults_of):
    def respond(request):
        if not request.results:
            calls = [ToolCall("bash", {"command": "same --n 1"}), ToolCall("echo", {"x": 2}), ToolCall("nothing")]
            return Answer("Looking.", calls=[*calls, ToolCall("fail", {"message": "down"})])
        return Answer('{"done": true}' if len(request.prompts) > 1 else "Not JSON.")

    with ModelServer(respond) as server:
        path = write(f"""
            tools:
              - id: same
                network: full
                execute: "def run(input): return input"
                schema: {{input: {{type: object, properties: {{n: {{type: integer}}, who: {{type: string}}}}}}}}
            agents:
              - id: helper
                model: {server.model()}
                tools: [{{id: same, with: {{who: me}}}}]
                tool_format_overrides: {{same: bash}}
                mcps: [{ {**STDIO, "id": "box", "args": list(STDIO["args"])} }]
            tasks:
              - {{id: idle, prompt: Never., model: {server.model()}, if: "false"}}
              - {{id: talk, agent: helper, prompt: Settle order A1., output: {{type: object}}}}
        """)
        recording = export(start(path), path)
        assert len(server.requests) == 3
    assert (recording.test.expect.calls, recording.notes) == ({"same": 1, "box.echo": 1, "box.fail": 1}, ())
    path.write_text(path.read_text().replace("prompt: Settle order A1.,", "prompt: Refund order A1.,"))
    assert 'prompt: expected "Settle order A1.", got "Refund order A1."' in faults_of(path)["replay"]


def test_what_differs_in_every_run_is_not_compared(write, start, export):
    path = write(TOOLS + """tasks: [{tool: same, with: {day: "{{ run.started_at[:10] }}"}}]\n""")
    recording = export(start(path), path)
    assert recording.scenario.tools["same"].kind == "sequence"
    assert '# The test does not compare the input of "same"' in path.read_text()


def test_a_reused_result_and_a_triggered_run_replay(fleet, write, start, export):
    path = write(
        """
        tools: [{id: pay, idempotency_key: once, network: full, execute: "def run(i, c, ctx): return ctx.run_id"}]
        tasks: [{tool: pay}, {id: again, tool: pay}, {type: signal, signal: {id: paid}}]
        outputs: "{{ tasks.again.output }}"
        """,
        follower=TOOLS + "triggers: [{type: signal, name: paid}]\ntasks: [{tool: same}]",
    )
    fleet.ended(first := start(path))
    fleet.ended(second := start(path))
    for follower in fleet.operations.runs("follower").runs:
        fleet.ended(follower.id)
    expect = export(second, path).test.expect
    assert (expect.output, expect.calls) == (first, {"pay": 1, "same": 1})


def test_a_triggered_run_whose_task_has_the_same_id_is_kept_apart(fleet, write, start, export, verdicts_of):
    def respond(request):
        calls = [] if request.results or "Rest" in request.prompts[0] else [ToolCall("same", {"n": 1})]
        return Answer("Done.", calls=calls)

    with ModelServer(respond) as server:
        path = write(
            f"{TOOLS}agents: [{{id: busy, model: {server.model()}}}]\n"
            "tasks: [{id: talk, agent: busy, prompt: Work.}, {id: tell, type: signal, signal: {id: worked}}]",
            idler=f"triggers: [{{type: signal, name: worked}}]\nagents: [{{id: idle, model: {server.model()}}}]\n"
            "tasks: [{id: talk, agent: idle, prompt: Rest.}]",
        )
        fleet.ended(run := start(path))
        fleet.ended(fleet.operations.runs("idler").runs[0].id)
    recording = export(run, path)
    assert (recording.test.expect.calls, recording.notes) == ({"same": 1}, ())
    [verdict] = verdicts_of(path)
    assert [each.path for each in verdict.played.result.transcripts] == ["talk", "tell/idler/talk"]


def test_a_race_replays_with_its_winner(write, start, export):
    path = write(
        TOOLS
        + """  - {id: slow, network: full, execute: "import time\\ndef run(input): time.sleep(600)"}
tasks: [{type: parallel, strategy: race, tasks: [{tool: slow}, {tool: same, with: {won: true}}]}]
"""
    )
    expect = export(start(path), path).test.expect
    assert (expect.output, expect.calls) == ({"won": True}, {"same": 1})


@pytest.mark.parametrize(
    "ending",
    [
        "\n",
        "\nscenarios:  # Mine.\n    s: {}\n\n# Below.\ntests:\n- id: own\n  scenario: s\nversion: '1'\n",
        "\ntests:\n  # First.\n  - id: own\n\nscenarios:\n  s: {}",
    ],
)
def test_adding_to_a_file_keeps_all_its_lines(write, start, export, verdicts_of, ending):
    path = write("")
    text = "\ufefftasks: [{type: aggregate, outputs: 1}]" + ending
    path.write_bytes(text.replace("\n", "\r\n").encode())
    run = start(path)
    export(run, path)
    export(run, path, "second")
    lines = iter(path.read_bytes().decode().split("\r\n"))
    assert all(line in lines for line in text.split("\n"))
    assert [each.played.case.test.id for each in verdicts_of(path)][-2:] == ["replay", "second"]


def test_a_file_that_cannot_take_it_is_left_alone(fleet, write, start, tmp_path):
    fleet.ended(run := start(write(TOOLS + "tasks: [{tool: same}]")))
    recording, tasks = record(fleet.operations, run, "replay"), "tasks: [{type: aggregate, outputs: 1}]\n"
    for text, complaint in {
        f"id: other\n{tasks}": 'is workflow "other"',
        f"{tasks}tests: [{{}}]\n": "on lines of their own",
        tasks: 'tool "same" is not defined',
        "tasks: [": "not valid YAML",
        tasks + as_yaml(recording): "--name",
    }.items():
        path = write(text)
        with pytest.raises(InvalidError, match=complaint):
            add_to_file(recording, path, fleet.settings)
        assert path.read_text() == text


def test_only_a_run_that_succeeded_or_failed_is_exported(fleet, write, start):
    run = start(write("tasks: [{type: wait, wait_for: never}]"))
    with pytest.raises(InvalidError, match="has not ended"):
        record(fleet.operations, run, "replay")
    fleet.operations.cancel(run, "Ada")
    fleet.ended(run)
    with pytest.raises(InvalidError, match="was cancelled"):
        record(fleet.operations, run, "replay")


def test_the_command_prints_what_a_workflow_file_takes(fleet, write, start, faults_of):
    path = write(TOOLS + "tasks: [{tool: same, with: {a: 1}}]\n")
    fleet.ended(run := start(path))
    done = fleet.command("export", run)
    assert (done.returncode, done.stderr) == (0, "")
    path.write_text(path.read_text() + done.stdout)
    assert not faults_of(path)
    assert fleet.command("export", "nothing").returncode == 2


def test_the_command_adds_to_a_file_under_a_name(fleet, write, start, faults_of):
    path = write(TOOLS + "tasks: [{tool: same, with: {a: 1}}]\n")
    fleet.ended(run := start(path))
    done = fleet.command("export", run, "--into", path, "--name", "kept")
    assert (done.returncode, done.stdout) == (0, "")
    assert "id: kept" in path.read_text() and not faults_of(path)


def test_the_command_says_so_if_the_run_cannot_be_replayed(fleet, write, start):
    with ModelServer(lambda request: Answer(status=401)) as server:
        fleet.ended(run := start(write(f"tasks: [{{prompt: Hello., model: {server.model()}}}]")))
    done = fleet.command("export", run)
    assert done.returncode == 1
    assert "needs editing" in done.stderr
