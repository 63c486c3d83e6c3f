import subprocess
import sys

import pytest

from toolfleet_language.definitions.testing import Mode
from toolfleet_language.errors import DefinitionError
from toolfleet_language.runnable import check_runnable, mock_for, needs_sandbox
from toolfleet_language.secret_use import secret_names

REAL, MOCK, HAPPY = Mode(), Mode(mock=True), Mode(mock=True, scenario="happy")
PROFILE = """
profiles:
  default:
    bindings:
      files: {kind: directory, config: {path: data}}
      nfs: {kind: directory, config: {path: data}, shared: true}
      fake: {kind: custom, mock_only: true}
env: {PLAIN: 1, ALIAS: "{{ env.TOKEN }}"}
"""


def flow(keys="", task="", scenario=""):
    return (
        f"{PROFILE}tools: [{{id: t, execute: 'def run(i): ...', {keys}}}]\n"
        f"tasks: [{{tool: t, {task}}}]\nscenarios: {{happy: {{tools: {{{scenario}}}}}}}"
    )


def refusal(bundle, mode, *, fleet=False, workflow="flow"):
    try:
        check_runnable(bundle, workflow, mode, fleet=fleet)
    except DefinitionError as error:
        return str(error)
    return None


def test_the_scenarios_mock_comes_before_the_tools_own_and_real_before_both(folder):
    own = "mock: {kind: echo}"
    workflow = folder.workflow(flow(own, scenario="t: {kind: error, message: m}"))

    assert mock_for(workflow, "t", REAL) is None
    assert (mock_for(workflow, "t", MOCK).kind, mock_for(workflow, "t", HAPPY).kind) == ("echo", "error")
    assert mock_for(folder.workflow(flow(own, scenario="t: real")), "t", HAPPY) is None
    assert mock_for(workflow, "server.tool", HAPPY) is None


@pytest.mark.parametrize(
    ("text", "mode", "fleet", "message"),
    [
        (flow("config: {a: '{{ env.PLAIN }}'}"), MOCK, False, None),
        (flow("network: full"), MOCK, False, "has network access"),
        (flow("network: full", scenario="t: real"), HAPPY, False, None),
        (flow("resources: [files]"), MOCK, False, "has resources"),
        (flow("config: {a: '{{ env.ALIAS }}'}"), MOCK, False, "has secrets"),
        (flow("env: {A: \"{{ env['TO' ~ 'KEN'] }}\"}"), MOCK, False, "has secrets"),
        (flow(task="env: {A: '{{ env.TOKEN }}'}"), MOCK, False, "has secrets"),
        (flow("config: {a: '{{ env.TOKEN }}'}", task="config: {a: test}"), MOCK, False, None),
        (flow("resources: [gone], mock: {kind: echo}"), MOCK, True, None),
        (flow("resources: [gone]"), REAL, False, 'profile "default" does not bind'),
        (flow("resources: [fake]", scenario="t: real"), HAPPY, False, "is `mock_only`"),
        (flow("resources: [files, workspace]"), REAL, False, None),
        (flow("resources: [files]"), REAL, True, "Add `shared: true`"),
        (flow("resources: [workspace]"), REAL, True, "does not bind"),
        (flow("resources: [nfs]"), REAL, True, None),
        (flow(), Mode(mock=True, scenario="hapy"), False, 'Did you mean "happy"?'),
        ("tasks: [{id: p, prompt: p}]", REAL, False, 'agent "p" has no model'),
        ("tasks: [{id: p, prompt: p}]\nscenarios: {happy: {agents: {p: [text: a]}}}", MOCK, False, "--scenario happy"),
        ("tasks: [{id: p, prompt: p}]\nscenarios: {happy: {agents: {p: [text: a]}}}", HAPPY, False, None),
    ],
    ids=lambda value: value[-60:] if isinstance(value, str) else "",
)
def test_a_run_is_refused_only_for_what_its_mode_cannot_do(folder, text, mode, fleet, message):
    found = refusal(folder.load(text), mode, fleet=fleet)

    assert found is None if message is None else message in found


def test_a_mocked_run_knows_of_a_tasks_secret_that_reaches_the_tool_of_an_inner_agent(folder):
    bundle = folder.load("""
        tools: [{id: t, execute: "def run(i): ..."}]
        agents: [{id: boss, tools: [agent(aide)]}, {id: aide, tools: [t]}]
        tasks: [{agent: boss, config: {token: "{{ env.TOKEN }}"}}]
        scenarios: {happy: {agents: {boss: [text: a], aide: [text: a]}}}
    """)

    assert 'tool "t" has secrets' in refusal(bundle, HAPPY)


@pytest.mark.parametrize(("keys", "is_refused"), [("", False), ("config: {token: none}", True)])
def test_a_mocked_run_knows_whether_a_tasks_secret_reaches_the_tool_that_reconciles(folder, keys, is_refused):
    bundle = folder.load(f"""
        tools:
          - {{id: t, execute: "def run(i): ...", mock: {{kind: echo}}, on_doubt: {{reconcile: look}}}}
          - {{id: look, execute: "def run(i): ...", {keys}}}
        tasks: [{{tool: t, config: {{token: "{{{{ env.TOKEN }}}}"}}}}]
    """)

    assert ('tool "look" has secrets' in (refusal(bundle, MOCK) or "")) == is_refused


def test_child_workflows_are_checked_too(folder):
    folder.write(
        {
            "toolfleet.yaml": "",
            "workflows/a.yaml": "tasks: [{workflow: b}, {workflow: a}]",
            "workflows/b.yaml": flow("network: full"),
        }
    )

    assert refusal(folder.load(), MOCK, workflow="a").startswith("workflows/b.yaml:")
    assert needs_sandbox(folder.load(), "a", REAL)


def test_only_code_that_will_run_needs_a_sandbox(folder):
    folder.write({"fake.py": "def t(input): ..."})
    bundle = folder.load(flow("mock: {kind: echo}", scenario="t: {kind: callable, callable: 'fake:t'}"))

    assert [needs_sandbox(bundle, "flow", mode) for mode in (REAL, MOCK, HAPPY)] == [True, False, True]


def test_the_names_of_secrets_are_found_behind_aliases(folder):
    bundle = folder.load("""
        env: {ALIAS: "{{ env.TOKEN }}", UNUSED: "{{ env.NEVER }}", PLAIN: 1}
        tools: [{id: t, execute: "def run(i): ...", config: {a: "{{ [env.ALIAS, env.PLAIN, env.X | default(1)] }}"}}]
        agents:
          - id: a
            model: [{provider: openai, model: m, api_key: "{{ env.KEY }}"}, "groq:m"]
            mcps: [{id: s, command: x, env: {GH: "{{ env.GH }}"}}]
        tasks: [{agent: a}]
        triggers: [{type: webhook, slug: s, secret: "{{ env.HOOK }}"}]
    """)

    assert secret_names(bundle) == {"TOKEN", "KEY", "GH", "HOOK", "GROQ_API_KEY"}


def test_the_run_time_modules_import_no_heavy_library():
    code = (
        "import sys, toolfleet_language.runnable, toolfleet_language.schemas, toolfleet_language.environment as e;"
        "e.render('{{ a.b }}', {'a': {'b': 1}}); print(sorted({'yaml', 'jinja2', 'jsonschema'} & set(sys.modules)))"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
