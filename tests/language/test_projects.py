import pytest

from toolfleet_language.definitions.common import Policy, Retry
from toolfleet_language.environment import Environment
from toolfleet_language.errors import DefinitionError
from toolfleet_language.project import load_agents, load_plan, load_tool_call, load_tools

PROJECT = {
    "toolfleet.yaml": """
        env: {REGION: eu, TIER: "free \\"{{ env.REGION }}\\""}
        defaults: {retry: 5, timeout: 1m, queue: slow}
        models: [{id: smart, provider: openai, model: gpt-4o, default: true}]
        tools: [{id: pay, description: Pays.}]
        profiles:
          default:
            bindings:
              files: {kind: directory, config: {path: data}}
              db: {kind: postgres, config: {dsn: "{{ env.DSN }}"}}
          ci: {extends: default, bindings: {db: {kind: sqlite, config: {path: ":memory:"}}}}
        scenarios: {happy: {tools: {pay: {kind: echo}}}}
    """,
    "tools/pay.yaml": "resource: tool\nexecute: pay.py\ntimeout: 5s\nschema: {input: {type: object}}",
    "tools/pay.py": "def run(input): ...",
    "tools/more/list.yml": "tools: [{id: mail, execute: ../pay.py}]",
    "tools/.#pay.yaml": "an editor's lock",
    "agents/clerk.yaml": "resource: agent\ninstructions: Help.",
    "workflows/order.yaml": """
        env: {TIER: "{{ env.TIER | upper }}-plus", CUSTOMER: "{{ input.customer }}"}
        defaults: {timeout: 2m}
        tools: [{id: audit, execute: ../tools/pay.py}]
        scenarios: {happy: {tools: {mail: {kind: error, message: down}}}}
        tasks: [{tool: pay}, {agent: clerk}, {workflow: notify}]
    """,
    "workflows/notify.yaml": "tasks: [{tool: mail}]",
}


@pytest.fixture
def project(folder):
    folder.write(PROJECT)
    return folder


def test_a_project_is_named_after_its_folder_and_autoloads_its_files(project):
    bundle = project.load()

    assert (bundle.project, list(bundle.workflows)) == ("shop", ["notify", "order"])
    assert bundle.workflows["order"].tools["pay"].description == "Pays."
    assert list(bundle.workflows["notify"].tools) == ["mail"]
    assert bundle.default_model[0].model == "gpt-4o"


def test_the_nearer_setting_wins(project):
    order, notify = project.load().workflows["order"], project.load().workflows["notify"]

    assert order.tools["pay"].policy == Policy(Retry(5), 5, "slow")
    assert order.tools["audit"].policy == order.agents["clerk"].policy == Policy(Retry(5), 120, "slow")
    assert notify.tools["mail"].policy.timeout == 60
    assert not order.tools["pay"].sets_retry
    assert Environment([(order.env, {})])["TIER"] == 'FREE "EU"-plus'


def test_an_agent_inherits_the_listed_tools_and_not_those_only_autoloaded(project):
    assert [tool.id for tool in project.load().workflows["order"].agents["clerk"].tools] == ["audit", "pay"]


def test_a_profile_extends_another_and_its_paths_are_absolute(project):
    bindings = project.load(profile="ci").workflows["order"].bindings

    assert bindings["files"].config == {"path": str(project.path / "data")}
    assert (bindings["db"].kind, bindings["db"].config) == ("sqlite", {"path": ":memory:"})
    assert project.problem(profile="cii") == 'toolfleet.yaml: profile "cii" is not defined. Did you mean "ci"?'


def test_a_child_workflow_gets_the_mocks_of_its_parents_scenario(project):
    assert project.load().workflows["notify"].scenarios["happy"].tools["mail"].message == "down"


def test_two_parents_cannot_mock_one_child_differently_under_one_name(project):
    project.write({"workflows/refund.yaml": "scenarios: {happy: {tools: {mail: real}}}\ntasks: [{workflow: notify}]"})

    assert "Rename one of the two scenarios" in project.problem()


def test_workflows_and_autoload_name_other_files(folder):
    folder.write(
        {
            "compozy.yaml": "name: old\nworkflows: [./main.yaml]\nautoload: ['lib/*.yaml']",
            "main.yaml": "tasks: [{tool: t}]",
            "lib/t.yaml": "execute: 'def run(input): ...'",
            "workflows/ignored.yaml": "nonsense",
        }
    )

    assert (folder.load().project, list(folder.load().workflows)) == ("old", ["main"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("workflows/z.yaml", "id: order\ntasks: [{tool: pay}]", 'workflow "order" is defined twice'),
        ("tools/z.yaml", "id: pay\nexecute: pay.py", 'tool "pay" is listed twice'),
        ("tools/data.yaml", "a: 1", "must say what it is"),
        ("agents/unused.yaml", "resource: agent\ntools: [gone]", 'tool "gone" is not defined'),
        ("workflows/z.yaml", "tasks: [{tool: pay}]\nscenarios: {s: {tools: {pya: real}}}", 'Did you mean "pay"?'),
        (
            "workflows/z.yaml",
            "tasks: [{tool: pay}]\nscenarios: {s: {agents: {clrk: [text: a]}}}",
            'Did you mean "clerk"?',
        ),
        ("workflows/z.yaml", "tasks: [{tool: pay}]\ntests: [{scenario: hapy}]", 'Did you mean "happy"?'),
        ("workflows/z.yaml", "tasks: [{tool: pay}]\ntests: [{expect: {calls: {pya: 0}}}]", 'Did you mean "pay"?'),
        ("workflows/z.yaml", "tasks: [{tool: pay}]\nprofiles: {a: {extends: a}}", "extends itself"),
        ("workflows/z.yaml", "tasks: [{tool: pay}]\ntriggers: [{type: webhook, slug: a}]", "needs `secret`"),
        ("workflows/z.yaml", "tasks: [{tool: pay}]\nschedule: 0 0 31 2 *", "is not a cron expression"),
        (
            "workflows/z.yaml",
            "tasks: [{tool: pay}]\nschedule: '@daily'\nschema: {input: {required: [a]}}",
            '"a" is required',
        ),
    ],
)
def test_a_fault_is_reported_in_the_file_that_has_it(project, name, text, message):
    project.write({name: text})

    assert project.problem().startswith(f"{name}:")
    assert message in project.problem()


def test_a_folder_without_a_project_file_points_to_a_workflow_in_it(folder):
    folder.write({"a.yaml": "tasks: []"})

    assert folder.problem().endswith(f"such as {folder.path / 'a.yaml'}.")


def test_a_lone_file_that_needs_its_project_says_so(project):
    assert "with --workflow flow" in project.problems("tasks: [{tool: pay}]")[0]


def test_all_tools_and_agents_are_listed_wherever_they_are_defined(project):
    assert list(load_tools(project.path, project.preparer)) == ["audit", "mail", "pay"]
    assert list(load_agents(project.path, project.preparer)) == ["clerk"]


def test_a_tool_call_is_a_workflow_with_the_settings_of_the_tools_home(project):
    [workflow] = load_tool_call(project.path, "audit", project.preparer).workflows.values()

    assert [(task.tool, task.with_) for task in workflow.tasks] == [("audit", "{{ input }}")]
    assert Environment([(workflow.env, {})]).variables() == {"REGION": "eu", "TIER": 'FREE "EU"-plus'}
    with pytest.raises(DefinitionError, match='Did you mean "audit"'):
        load_tool_call(project.path, "adit", project.preparer)


def test_a_plan_uses_what_the_project_has(project):
    text = "tasks: [{tool: audit}, {agent: clerk}, {prompt: Sum up, model: smart}, {workflow: notify}]"

    bundle = load_plan(project.path, text, project.preparer)

    assert list(bundle.workflows) == ["plan", "notify"]
    assert set(bundle.workflows["plan"].tools) == {"audit", "pay"}


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"tasks: [{{tool: pay}}]\n{extra}"
            for extra in (
                "tools: [{id: pay, approval: false}]",
                "tools: [{id: x, use: acme/kit:pdf}]",
                "agents: [{id: x}]",
                "env: {A: 1}",
                "models: [{provider: openai, model: m}]",
                "mcps: [{id: s, command: x}]",
                "profiles: {default: {}}",
                "scenarios: {s: {tools: {pay: {kind: callable, callable: 'tools.pay:run'}}}}",
                "schedule: '@daily'",
                "triggers: [{type: signal, name: a}]",
                "defaults: {retry: 9}",
                "id: order",
            )
        ),
        "tasks: [{tool: pay, config: {a: 1}}]",
        "tasks: [{tool: pay, approval: false}]",
        "tasks: [{tool: pay, with: {a: '{{ env.DSN }}'}}]",
        "tasks: [{type: loop, until: true, task: {tool: pay, compensate: {tool: pay, env: {A: 1}}}}]",
        "tasks: [{prompt: p, model: {provider: openai, model: m, api_url: 'http://127.0.0.1:1'}}]",
        "tasks: [{prompt: p, model: 'openai:dear'}]",
        "tasks: [{use: ./tools/pay.yaml}]",
        "tasks: [{tool: run-python, with: {code: '1'}}]",
        "Sure! Here is: a plan: for you",
    ],
)
def test_a_plan_can_give_itself_nothing_new(project, text):
    with pytest.raises(DefinitionError) as raised:
        load_plan(project.path, text, project.preparer)

    assert [problem.where.partition(":")[0] for problem in raised.value.problems] == ["plan.yaml"]


@pytest.mark.parametrize("binding", ["kind: custom", "kind: postgres, config: {dsn: d}"])
def test_only_a_path_can_be_shared(folder, binding):
    profiles = f"profiles: {{default: {{bindings: {{db: {{{binding}, shared: true}}}}}}}}"

    assert "Only a directory or sqlite binding" in folder.problem(f"{profiles}\ntasks: [{{type: fail, message: m}}]")


def test_autoload_replaces_the_default_folders(folder):
    flow = "tasks: [{type: fail, message: m}]"
    folder.write({"toolfleet.yaml": "autoload: ['jobs/**/*.yaml']", "jobs/deep/a.yaml": flow, "workflows/b.yaml": flow})

    assert list(folder.load().workflows) == ["a"]
