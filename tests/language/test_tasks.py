import pytest

from toolfleet_language.reachability import walk
from toolfleet_language.templates import render

TOOLS = """\
env: {REGION: eu, ALIAS: "{{ env.TOKEN }}"}
tools:
  - {id: t, execute: "def run(input): return input"}
  - id: typed
    execute: "def run(input): return input"
    schema:
      input:
        properties:
          n: {type: integer}
          tags: {type: array, items: {enum: [a]}}
          unit: {type: [string, null], default: m}
        required: [n, unit]
        additionalProperties: false
tasks:
"""
FIRST_LINE = TOOLS.count("\n") + 1


def flow(*tasks):
    return TOOLS + "".join(f"  - {task}\n" for task in tasks)


def reads(name, rest="id: reader"):
    return f"{{{rest}, tool: t, with: '{{{{ {name} }}}}'}}"


def test_made_up_ids_are_readable_and_avoid_those_that_are_given(folder):
    workflow = folder.workflow(
        flow("{tool: t, compensate: {use: tool(t)}}", "{type: composite, tasks: [{id: t-2, tool: t}]}")
    )

    assert [task.id for task in walk(workflow.tasks)] == ["t-1", "t-3", "composite-1", "t-2"]
    assert workflow.tasks[0].with_ == {}


def test_queue_config_and_env_are_handed_down_but_retry_is_not(folder):
    inner = "{type: basic, tool: t, config: {b: 2}, env: {PATH: '{{ env.PATH }}:/b'}, compensate: {tool: t}}"
    outer = f"{{type: composite, queue: gpu, retry: 2, config: {{a: 1, b: 1}}, env: {{PATH: /a}}, tasks: [{inner}]}}"

    [task] = folder.workflow(flow(outer)).tasks[0].tasks

    assert (task.queue, task.config, task.retry) == ("gpu", {"a": 1, "b": 2}, None)
    assert render(task.env, {}) == {"PATH": "/a:/b"}
    assert task.compensate.config == {"a": 1, "b": 1}


def test_spellings_end_at_load(folder):
    skip, each, route = folder.workflow(
        flow(
            "{tool: t, if: '{{ input.a }}', on_error: continue}",
            "{type: collection, items: [1], mode: sequential, task: {tool: t}}",
            "{type: router, condition: input.a, routes: {True: {tool: t}, 3: {tool: t}, 'False': {tool: t}}}",
        )
    ).tasks

    assert (skip.when, skip.continue_on_error, skip.on_error) == ("input.a", True, None)
    assert each.max_workers == 1
    assert list(route.routes) == ["true", "3", "False"]


VALID = {
    "a later task, after a jump back": [reads("tasks.b.output"), "{id: b, tool: t, on_error: {next: reader}}"],
    "a later task with a default": [reads("tasks.b.output | default(1)"), "{id: b, tool: t}"],
    "its own last visit in a loop": [
        f"{{type: loop, until: output or index > 2, task: {reads('tasks.reader.output')}}}"
    ],
    "inside an earlier group": ["{type: parallel, tasks: [{id: a, tool: t}]}", reads("tasks.a.status")],
    "a dependency of a dependency": [
        f"{{type: parallel, tasks: [{reads('tasks.a.output', 'depends_on: b')},"
        f" {{id: b, tool: t, depends_on: [a]}}, {{id: a, tool: t}}]}}"
    ],
    "the same item's task": [
        f"{{type: collection, items: [1], item_var: row, filter: row > index,"
        f" task: {{type: composite, tasks: [{{id: a, tool: t}}, {reads('tasks.a.output + row')}]}}}}"
    ],
    "its children in outputs": [
        "{type: composite, outputs: '{{ tasks.a.output }}{{ output }}', tasks: [{id: a, tool: t}]}"
    ],
    "itself in compensate": [f"{{id: a, tool: t, compensate: {reads('[tasks.a.output, output]')}}}"],
    "an error handler": ["{tool: t, on_error: {next: reader}, final: true}", reads("error.message")],
    "a signal": ["{type: wait, wait_for: go, condition: signal.payload.ok}", "{type: wait, duration: '{{ input.d }}'}"],
    "declared env": [reads("env.REGION ~ env.OWN", "env: {OWN: 1}")],
    "secrets in config": ["{tool: t, config: {a: '{{ env.ALIAS }}'}, env: {B: '{{ env.OTHER }}'}}"],
    "an item in handed-down config": ["{type: collection, items: [1], config: {a: '{{ item }}'}, task: {tool: t}}"],
    "templates where a schema wants numbers": ["{tool: typed, with: {n: '{{ input.n }}', tags: [a, '{{ input.t }}']}}"],
    "a whole template as input": ["{tool: typed, with: '{{ input }}'}", "{tool: typed, with: {'{{ input.key }}': 1}}"],
    "env and with that only its own templates read": [
        "{type: aggregate, env: {A: 1}, with: {b: 2}, outputs: ['{{ env.A }}', '{{ input.b }}']}",
        "{type: wait, env: {A: 1}, wait_for: go, condition: signal.payload == env.A}",
        "{workflow: flow, env: {A: 1}, with: '{{ env.A }}'}",
    ],
    "keys that reach only a compensation": [
        "{type: signal, signal: {id: go}, queue: q, config: {a: 1}, env: {A: 1}, compensate: {tool: t}}"
    ],
    "keys that reach a call far inside": [
        "{type: composite, queue: q, config: {a: 1}, tasks: [{type: loop, until: true, task: {tool: t}}]}"
    ],
    "a queue, env and policy for a prompt": ["{prompt: p, queue: q, env: {OPENAI_API_KEY: k}, retry: 2, timeout: 1s}"],
    "a policy for what waits": [
        "{type: wait, wait_for: go, retry: 2, timeout: 1s}",
        "{type: wait, duration: '{{ input.d }}', timeout: 1h}",
        "{type: signal, signal: {id: go, run: other}, retry: 2}",
    ],
    "branches that end": [
        "{type: router, condition: input.a, routes: {1: a, default: b}}",
        "{id: a, tool: t, on_success: {next: join}}",
        "{id: b, tool: t, on_success: {next: join}}",
        "{id: join, tool: t}",
    ],
}


@pytest.mark.parametrize("tasks", VALID.values(), ids=VALID)
def test_a_valid_workflow_is_accepted(folder, tasks):
    assert len(folder.workflow(flow(*tasks)).tasks) == len(tasks)


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (["{tool: typd}"], 'tool "typd" is not defined. Did you mean "typed"?'),
        (["{tool: http-fech}"], 'Did you mean "http-fetch"?'),
        (["{agent: a}"], 'agent "a" is not defined'),
        (["{use: workflow(w)}"], 'workflow "w" is not defined'),
        (["{tol: t}"], 'a task has no key "tol". Did you mean "tool"?'),
        (["{tool: typed, input: {n: 1}}"], 'Did you mean "with"?'),
        (["{tool: t, items: [1]}"], "It belongs to a task with `type: collection`"),
        (["{tool: t, prompt: p}"], "`prompt` has no effect on a task that calls a tool"),
        (["{type: wait, duration: 1s, queue: q}"], '`queue` has no effect on task "wait-1": it calls no tool or model'),
        (["{workflow: flow, config: {a: 1}}"], "It does not reach a child run"),
        (["{workflow: flow, env: {A: 1}, compensate: {tool: t}}"], "`env` has no effect"),
        (["{type: composite, queue: q, tasks: [{workflow: flow}]}"], "It does not reach a child run"),
        (["{prompt: p, config: {temperature: 0}}"], "A model's settings go under `model`"),
        (["{type: aggregate, outputs: 1, env: {A: 1}}"], "`env` has no effect"),
        (["{type: aggregate, outputs: 1, retry: 2}"], "`retry` has no effect"),
        (["{type: wait, duration: 1s, retry: 2}"], "`retry` has no effect"),
        (["{type: signal, signal: {id: go}, timeout: 1s}"], "`timeout` has no effect"),
        (["{type: router, condition: 1, routes: {1: b}, timeout: 1s}", "{id: b, tool: t}"], "`timeout` has no effect"),
        (["{type: collection, items: [1], with: {a: 1}, task: {tool: t}}"], "`with` has no effect"),
        (["{type: fail, message: m, outputs: 1}"], "it never succeeds"),
        (["{type: fail, message: m, compensate: {tool: t}}"], "it never succeeds"),
        (["{type: composite, config: {a: 1}, tasks: [{tool: gone}]}"], 'tool "gone" is not defined'),
        (["{tool: t, queue: 'tf:timers'}"], "Toolfleet's own"),
        (["{tool: t, queue: gpu.sandbox}"], "Toolfleet's own"),
        (["{tool: t, queue: engine.big}"], "Toolfleet's own"),
        (["{tool: t, agent: a}"], "a task calls one thing"),
        (["{outputs: 1}"], "add `type: aggregate`"),
        (["{type: paralel, tasks: []}"], 'Did you mean "parallel"?'),
        (["{type: loop, task: {tool: t}}"], "needs `until`"),
        (["{type: collection, items: input.rows, task: {tool: t}}"], "`items` must be a list, or a template"),
        (["{type: wait}"], "either `duration` or `wait_for`"),
        (["{type: wait, wait_for: a, on_timeout: b, final: true}", "{id: b, tool: t}"], "`on_timeout` needs `timeout`"),
        (["{id: a/b, tool: t}"], "letters, digits, _ and -"),
        (["{id: a, type: composite, tasks: [{id: a, tool: t}]}"], 'the task id "a" is also used'),
        (["{tool: t, on_success: {next: nowhere}}"], 'jumps to "nowhere", which is not in its list'),
        (["{tool: t, on_error: {next: b}}", "{id: b, tool: t}"], 'task "t-1" can fall through into "b"'),
        (["{tool: t, if: input.a, on_error: {next: b}, final: true}", "{id: b, tool: t}"], "When its `if` is false"),
        (["{type: parallel, tasks: [{tool: t, final: true}]}"], "cannot jump or be `final`"),
        (["{tool: t, depends_on: [a]}"], "belongs to the tasks of a `type: parallel`"),
        (["{type: parallel, tasks: [{tool: t, depends_on: [a]}]}"], 'depends on "a", which is not a task'),
        (
            ["{type: parallel, tasks: [{id: a, tool: t, depends_on: b}, {id: b, tool: t, depends_on: a}]}"],
            "a -> b -> a",
        ),
        ([reads("tasks.b.output"), "{id: b, tool: t}"], 'task "b" cannot have run yet'),
        ([reads("tasks.reader.output")], "has not finished here"),
        ([reads("tasks.raeder.output | default(1)")], 'Did you mean "reader"?'),
        ([f"{{type: parallel, tasks: [{{id: a, tool: t}}, {reads('tasks.a.output')}]}}"], "Add `depends_on: [a]`"),
        (
            [f"{{type: router, condition: input, routes: {{1: {{id: a, tool: t}}, 2: {reads('tasks.a')}}}}}"],
            "cannot have run",
        ),
        (["{id: c, type: collection, items: [1], task: {id: a, tool: t}, outputs: '{{ tasks.a }}'}"], "tasks.c.output"),
        ([f"{{type: composite, tasks: [{{id: a, tool: t}}, {reads('tasks.a.result')}]}}"], "It has: output, status"),
        ([reads("item")], "It exists inside a collection"),
        ([reads("error.message")], "`on_error` leads to"),
        ([reads("run.started")], 'Did you mean "started_at"?'),
        ([reads("env.TOKEN")], "Move it to the tool's `config` or `env`"),
        ([reads("env.ALIAS | default(1)")], "env.ALIAS reads TOKEN from the worker's environment"),
        ([reads("input.a +")], "unexpected"),
        (["{tool: t, if: '{{ input.a }} > 3'}"], "must be one expression"),
        (["{tool: t, with: '{% if a %}b{% endif %}'}"], "no {% ... %} statements"),
        (["{tool: typed}"], '"n" is required'),
        (["{tool: typed, with: {n: one, tags: '{{ input }}'}}"], '"n" must be of type "integer", but is "one"'),
        (["{tool: typed, with: {n: '{{ input }}', tag: []}}"], 'Did you mean "tags"?'),
    ],
)
def test_a_faulty_task_is_one_problem_at_its_line(folder, tasks, message):
    problem = folder.problem(flow(*tasks))

    assert problem.startswith(f"flow.yaml:{FIRST_LINE}: ")
    assert message in problem


def test_every_problem_is_reported_at_once_in_the_order_of_the_file(folder):
    problems = folder.problems("""
        descripton: d
        tasks:
          - id: first
            tool: gone
          - id: second
            type: approval
            prompt: |
              Is this right?
              {{ tasks.first.output }} {{ tasks.third.output }}
            timeout: soon
        schedule: {cron: "61 * * * *", timezone: Mars/Olympus}
    """)

    assert [problem.split(":")[1] for problem in problems] == ["1", "4", "9", "10", "11", "11"]


def test_an_agent_tasks_config_needs_a_tool_somewhere_beneath_it(folder):
    agents = "agents: [{id: boss, tools: [agent(aide)]}, {id: aide, tools: [TOOLS]}]\n"
    text = flow("{agent: boss, config: {a: 1}}")

    assert folder.workflow(agents.replace("TOOLS", "t") + text).tasks[0].config == {"a": 1}
    assert "`config` has no effect" in folder.problem(agents.replace("TOOLS", "") + text)
