import json

import pytest

from tests.support.fleet import toolfleet
from tests.support.model_server import API_KEY, Answer, ModelServer
from toolfleet.planning import PlanError, generate
from toolfleet.session import Session
from toolfleet.settings import Settings
from toolfleet_language.errors import InvalidError

GOOD = "id: greeting\ntasks:\n  - {id: hi, tool: greet, with: {name: \"{{ input.name | default('Ada') }}\"}}\n"


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def says(model):
    """Script the model. The last reply repeats."""

    def says(*replies):
        model.requests.clear()
        waiting = list(replies)
        model.respond = lambda request: Answer(waiting.pop(0) if len(waiting) > 1 else waiting[0])

    return says


@pytest.fixture
def project(tmp_path, model):
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / ".env").write_text(f"SHOP_MODEL_KEY={API_KEY}\n")
    (folder / "toolfleet.yaml").write_text(f"""
env: {{KEY: "{{{{ env.SHOP_MODEL_KEY }}}}"}}
models: [{json.dumps(model.model(default=True, api_key="{{ env.KEY }}"))}]
tools:
  - id: greet
    description: Greet a customer.
    config: {{password: open-sesame}}
    schema: {{input: {{type: object, properties: {{name: {{type: string}}}}, required: [name]}}}}
    execute: |
      def run(input):
          open({str(tmp_path / "greeted")!r}, "w").close()
          return "Hello, " + input["name"]
agents: [{{id: clerk, description: Answers questions., instructions: Keep this private.}}]
""")
    return folder


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    settings = Settings(redis_url=None, state_dir=tmp_path_factory.mktemp("state"), sandbox="none")
    with Session(settings, durable=False) as session:
        yield session


@pytest.fixture
def plan(session, project):
    def run_bundle(bundle, workflow, input):
        session.remember_project(bundle, project)
        [run] = session.operations.start(workflow, [input], bundle=bundle)
        session.serve(run)
        view = session.operations.wait(run, 120)
        assert view.status == "succeeded", view.error
        return session.operations.output(run)

    return lambda text="Greet Ada. {{ 1 + }}": generate(run_bundle, text, project, session.settings)


def test_a_plan_is_written_on_a_worker_and_is_not_run(plan, says, model, session, tmp_path):
    says(f"Here it is:\n\n```yaml\n{GOOD}```\n\nRun it with:\n```\ntoolfleet run\n```")
    made = plan()
    assert (made.text, made.workflow, list(made.bundle.workflows)) == (GOOD, "greeting", ["greeting"])
    assert not (tmp_path / "greeted").exists()
    [request] = model.requests
    assert request.prompts == ["Greet Ada. {{ 1 + }}"]
    assert API_KEY in str(request.headers)
    assert API_KEY not in str(session.operations.store.connection.call("HVALS", "tf:bundles"))
    for shown in ("Greet a customer.", '"required":["name"]', "Answers questions."):
        assert shown in request.system
    for hidden in ("open-sesame", "Hello, ", "Keep this private."):
        assert hidden not in request.system


def test_a_plan_is_repaired_from_the_validators_errors(plan, says, model):
    says(GOOD.replace("tool: greet", "tool: great"), GOOD)
    assert plan().text == GOOD
    [repair] = model.requests[1].prompts
    assert "Greet Ada." in repair
    assert 'plan.yaml:3: tool "great" is not defined. Did you mean "greet"?' in repair


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD + 'tools: [{id: greet, execute: "def run(i): pass", network: full}]', "a plan cannot have `tools`"),
        (GOOD.replace("with:", "config: {password: x}, with:"), "cannot have `config`"),
        ("tasks: [{prompt: Hi, model: 'openai:gpt-4o'}]", "cannot define a model"),
        ("tasks: [{tool: run-python, with: {code: '1'}}]", 'tool "run-python" is not defined'),
        ("I cannot help with that.", "plan.yaml:1"),
    ],
)
def test_a_model_that_keeps_to_what_a_plan_may_not_have_is_given_up_on(plan, says, model, text, words):
    says(text)
    with pytest.raises(PlanError, match=words):
        plan()
    assert len(model.requests) == 4


def test_the_example_that_the_model_is_shown_is_a_valid_plan(plan, model, project):
    tools = [{"id": name, "execute": "def run(input): pass"} for name in ("find_invoices", "send_mail")]
    (project / "tools").mkdir()
    (project / "tools/billing.yaml").write_text(json.dumps({"tools": tools}))
    model.respond = lambda request: Answer(request.system)
    assert plan().workflow == "remind-late-payers"


def test_a_request_needs_words_and_a_default_model(plan, project):
    with pytest.raises(InvalidError, match="Say what"):
        plan(" ")
    (project / "toolfleet.yaml").write_text("name: shop\n")
    with pytest.raises(InvalidError, match="no default model"):
        plan()


def test_the_command_shows_and_saves_a_plan_and_runs_it_only_when_asked(says, project, tmp_path):
    def command(*options):
        return toolfleet(
            "plan", "Greet.", "--project", project, *options, cwd=tmp_path, env={"TOOLFLEET_SANDBOX": "none"}
        )

    says(GOOD)
    saved = project / "workflows/greeting.yaml"
    done = command("--output", saved)
    assert (done.returncode, done.stdout, saved.read_text()) == (0, GOOD, GOOD), done.stderr
    assert not (tmp_path / "greeted").exists()
    assert command("--output", saved).returncode == 2

    says(GOOD.replace("greeting", "another"))
    done = command("--run", "--input", '{"name": "Bo"}')
    assert (done.returncode, done.stdout) == (0, '"Hello, Bo"\n'), done.stderr
    assert "id: another" in done.stderr


def test_the_command_fails_if_the_model_does(model, project, tmp_path):
    model.respond = lambda request: Answer(status=401)
    done = toolfleet("plan", "Greet.", cwd=project)
    assert (done.returncode, done.stdout) == (1, "")
    assert "401" in done.stderr


def test_the_command_takes_a_profile(says, project):
    with (project / "toolfleet.yaml").open("a") as file:
        file.write("\nprofiles: {away: {bindings: {}}}\n")
    says(GOOD)
    options = ("--run", "--input", '{"name": "Bo"}', "--profile", "away")
    assert toolfleet("plan", "Greet.", *options, cwd=project, env={"TOOLFLEET_SANDBOX": "none"}).returncode == 0
    assert {run["profile"] for run in json.loads(toolfleet("runs", "--json", cwd=project).stdout)} == {"away"}
