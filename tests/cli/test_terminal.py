"""The command on a terminal: questions, the live tree and Ctrl-C."""

import json
import signal
from threading import Event

from tests.support.commands import printed, write
from tests.support.model_server import Answer, ModelServer

ASKING = """
    agents: [{id: clerk, tools: [{id: ask, use: "toolfleet/tools:ask-human"}]}]
    tasks:
      - {id: plain, type: approval, prompt: "Go [red]on?\\e[2J"}
      - {id: typed, type: approval, prompt: "How many?", output: {type: integer}}
      - {id: talk, agent: clerk, prompt: Hi}
      - {id: last, type: approval, prompt: "Sure?", on_error: continue}
    outputs: {count: "{{ tasks.typed.output }}", refusal: "{{ tasks.last.error.message }}"}
    scenarios:
      s: {tools: {ask: real}, agents: {clerk: [{tool_calls: [{tool: ask, input: {question: "Size?"}}]}, {text: ok}]}}
"""


def test_run_asks_for_approvals_and_answers_and_prints_only_the_result(cli, fleet):
    write(cli.folder / "asking.yaml", ASKING)
    screen = cli.terminal("run", "asking.yaml", "--scenario", "s", "--id", "asking")

    screen.shows("Go [red]on?\\x1b[2J")
    screen.answer("Approve? [y/n]", "")
    screen.answer("Approve? [y/n]", "y")
    screen.answer("Approve? [y/n]", "yes")
    screen.answer("as JSON:", '"three"')
    screen.answer("as JSON:", "3")
    screen.answer("Your answer:", "Large")
    screen.answer("Approve? [y/n]", "n")
    screen.answer("Why not?", "doubts")

    assert printed(screen.finish()) == {"count": 3, "refusal": "Rejected by tester: doubts"}
    assert fleet.operations.step("asking", "talk/call-1-1").output == {"answer": "Large"}
    assert b"\x1b[2J" not in screen.raw


def test_an_answer_that_comes_second_is_not_used_and_no_answer_exits_3(cli, fleet):
    write(cli.folder / "asking.yaml", ASKING)
    screen = cli.terminal("run", "asking.yaml", "--scenario", "s", "--id", "raced")
    screen.shows("Approve? [y/n]")

    fleet.operations.approve("raced", "someone else")
    screen.type("y\n")
    screen.shows("your answer was not used")
    screen.shows("Approve? [y/n]")
    screen.type("\x04")

    done = screen.finish()
    assert done.returncode == 3 and "toolfleet approve raced --step typed" in done.stderr


def test_ctrl_c_pauses_the_run_and_the_same_id_resumes_it(local):
    write(local.folder / "gated.yaml", "tasks: [{id: gate, type: wait, wait_for: go}]")
    screen = local.terminal("run", "gated.yaml", "--id", "a")
    screen.shows("toolfleet signal a go")

    screen.process.send_signal(signal.SIGINT)

    done = screen.finish()
    assert (done.returncode, done.stdout) == (130, "") and "toolfleet resume a --wait" in done.stderr
    assert screen.raw.rindex(b"\x1b[?25h") > screen.raw.rindex(b"\x1b[?25l"), "the cursor is left hidden"
    assert printed(local("show", "a", "--json"))["status"] == "paused"
    local("signal", "a", "go", "--payload", "7")
    assert printed(local("run", "gated.yaml", "--id", "a")) == 7


def test_ctrl_c_leaves_alone_a_run_that_is_only_watched(cli, fleet):
    fleet.deploy("tasks: [{id: gate, type: wait, wait_for: go}]", "gated")
    screen = cli.terminal("watch", run := fleet.start(workflow="gated"))
    screen.shows("waits for a signal")

    screen.process.send_signal(signal.SIGINT)

    assert screen.finish().returncode == 130
    assert fleet.operations.run(run).status == "waiting"


def test_the_tree_shows_bars_failed_items_and_child_runs(cli):
    write(cli.folder / "toolfleet.yaml", "name: tree")
    write(cli.folder / "workflows/inner.yaml", "tasks: [{id: deep, type: wait, duration: 1ms}]")
    write(
        cli.folder / "workflows/outer.yaml",
        """
        tasks:
          - id: each
            type: collection
            strategy: best_effort
            items: "{{ range(1000) | list }}"
            task: {id: one, type: fail, message: Unlucky, if: item == 613}
          - {id: child, workflow: inner}
        """,
    )

    text = cli.terminal("run", ".", "--workflow", "outer").finish().stderr

    tree = text[text.rindex("✓ outer") :].splitlines()
    assert "1,000/1,000  1 failed" in tree[1]
    assert [line.split("  ")[0] for line in tree[-2:]] == ["└─ ✓ child", ""] and "└─ ✓ deep" in tree[-1]


def test_a_models_text_shows_as_it_comes_and_is_marked_once_withdrawn(cli):
    seen = Event()
    replies = iter([Answer("First thoughts", broken=True), Answer("Second \x1b[2Jthoughts", last_gate=seen)])
    with ModelServer(lambda request: next(replies)) as server:
        agent = f"{{id: sage, model: {json.dumps(server.model())}}}"
        task = "{id: talk, agent: sage, prompt: Hi, retry: {interval: 1ms}}"
        write(cli.folder / "sage.yaml", f"agents: [{agent}]\ntasks: [{task}]")
        screen = cli.terminal("run", "sage.yaml")

        screen.shows("withdrawn: First")
        screen.shows("Second \\x1b[2J")
        seen.set()

        assert printed(screen.finish()) == {"response": "Second \x1b[2Jthoughts"}
    assert "out tokens" in screen.text and b"\x1b[2J" not in screen.raw
