"""Mistakes that would otherwise run, and give a wrong result."""

import pytest

CODE = 'execute: "def run(input): return input"'
ORDER = "schema: {input: {properties: {order: {}}}}"


def with_tool(keys):
    return f"tools: [{{id: t, {CODE}, {keys}}}]\ntasks: [{{tool: t}}]"


def with_tasks(*tasks):
    return f"tools: [{{id: t, {CODE}}}]\ntasks: [{{id: a, tool: t}}, {', '.join(tasks)}]"


@pytest.mark.parametrize(
    "text",
    [
        with_tool("idempotency_key: input.order"),
        with_tool("idempotency_key: 'refund:${input.order}'"),
        with_tool("idempotency_key: 'refund:{order}'"),
        with_tool(f"idempotency_key: order, {ORDER}"),
        with_tool("concurrency: {limit: 1, key: input.user}"),
        with_tool("rate_limit: {calls: 1, per: 1s, key: input.user}"),
        "agents: [{id: a, memory: {key: input.user}}]\ntasks: [{agent: a, prompt: Hi}]",
        "concurrency: {limit: 1, key: input.user}\n" + with_tasks(),
        "triggers: [{type: webhook, slug: s, secret: '{{ env.S }}', dedupe_key: payload.id}]\n" + with_tasks(),
    ],
)
def test_a_key_without_its_braces_is_refused(folder, text):
    assert "would be the same every time" in folder.problem(text)


@pytest.mark.parametrize(
    "key",
    [
        "nightly-export",
        "a.run.app",
        "tasks.googleapis.com",
        "nightly-run.lock",
        "'refund:{{ input.order }}'",
        "\"{{ 'input.csv' }}\"",
    ],
)
def test_a_key_may_be_a_constant(folder, key):
    assert folder.workflow(with_tool(f"idempotency_key: {key}, {ORDER}")).tools["t"].idempotency_key


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("{tool: t, with: {n: tasks.a.output.n}}", 'write "{{ tasks.a.output.n }}"'),
        ("{tool: t, if: tasks.a.status == 'success'}", 'a status is never "success"'),
        ("{type: router, condition: input.n > 2, routes: {yes: {tool: t}, default: {tool: t}}}", "never taken"),
        ("{tool: t, if: \"tasks.a.status in ['failed', 'success']\"}", 'a status is never "success"'),
        ("{type: router, condition: tasks.a.status, routes: {success: {tool: t}}}", 'a status is never "success"'),
        ("{type: signal, signal: {id: go, payload: 'tasks.a.output[0]'}}", "this is plain text"),
        ("{prompt: Summarise this, with: {text: Hi}}", "neither reads `input`"),
        ("{tool: t, with: '{{ input.order-id }}'}", "Write input['order-id']"),
        ("{type: wait, duration: 1M}", "minutes or months"),
    ],
)
def test_a_slip_in_a_task_is_refused_with_its_fix(folder, task, message):
    assert message in folder.problem(with_tasks(task))


@pytest.mark.parametrize(
    "task",
    [
        "{tool: t, with: {file: input.csv}, if: tasks.a.status != 'failed'}",
        "{type: router, condition: input.a or input.b, routes: {yes: {tool: t}}}",
        "{type: router, condition: input.n > 2 and not input.b, routes: {true: {tool: t}, false: {tool: t}}}",
        "{prompt: Summarise it, instructions: 'It is {{ input.text }}', with: {text: Hi}}",
        "{type: wait, duration: 1H30M}",
        "{tool: t, if: input.tasks.build.status == 'done', with: \"WHERE tasks.items.status != 'done'\"}",
    ],
)
def test_what_only_looks_like_a_slip_is_accepted(folder, task):
    assert len(folder.workflow(with_tasks(task)).tasks) == 2


def test_a_shell_variable_in_a_path_is_refused(folder):
    profiles = "profiles: {default: {bindings: {d: {kind: directory, config: {path: $HOME/x}}}}}\n"
    assert "no shell reads this path" in folder.problem(profiles + with_tasks())


def test_code_that_was_only_put_in_the_tools_folder_is_told_its_entry(folder):
    folder.write({"tools/hello.py": "def run(input): pass"})
    assert "execute: tools/hello.py" in folder.problem("tasks: [{tool: hello}]")


@pytest.mark.parametrize(
    "text",
    [
        with_tool(f'approval: "input.ordr | default(0) > 100", {ORDER}'),
        with_tool(ORDER).replace("{tool: t}", "{agent: a}") + "\nagents: [{id: a, tools: [{id: t, with: {ordr: A}}]}]",
    ],
)
def test_a_near_miss_of_a_field_is_refused_where_it_would_lift_a_guard(folder, text):
    assert 'Did you mean "order"?' in folder.problem(text)
    assert folder.workflow(text.replace("ordr", "unlisted"))


@pytest.mark.parametrize(("cron", "words"), [("0 9 * * * *", "needs five"), ("*/90 * * * *", "larger than its field")])
def test_a_schedule_that_would_fire_more_often_than_it_reads_is_refused(folder, cron, words):
    assert words in folder.problem(f"schedule: {{cron: '{cron}'}}\n" + with_tasks())


def test_a_mock_of_an_mcp_tool_must_be_on_its_servers_allow_list(folder):
    text = """
        agents: [{id: a, mcps: [{id: s, command: server, tools: [put]}]}]
        tasks: [{agent: a, prompt: Hi}]
        scenarios: {one: {tools: {s.putt: {kind: echo}}}}
    """
    assert 'Did you mean "s.put"?' in folder.problem(text)
