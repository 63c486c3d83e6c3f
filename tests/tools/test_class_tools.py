import pytest
from msgspec.structs import replace

from toolfleet_language.definitions.tools import Binding, Code, Tool
from toolfleet_language.errors import InvalidError
from toolfleet_language.project import load_project
from toolfleet_tools.preparer import ProjectPreparer

SOURCE = '''
import datetime
from pydantic import BaseModel, Field, field_validator
from toolfleet import Client, ResourceHandle, ScriptTool

class In(BaseModel):
    day: datetime.date
    days: int = 1

    @field_validator("days")
    @classmethod
    def forward(cls, days):
        assert days > 0, "time goes forward"
        return days

class Out(BaseModel):
    due_day: datetime.date = Field(serialization_alias="dueDay")
    zone: str

class DueDate(ScriptTool[In, Out]):
    """Work out a due date."""

    resources = ["calendar"]

    async def execute(self, input: In, resources: dict[str, ResourceHandle]) -> Out:
        return Out(due_day=input.day + datetime.timedelta(input.days), zone=resources["calendar"].config["zone"])

DueDate.run()
'''
CODE = Code("python", "due.py", {"due.py": SOURCE}, class_name="DueDate")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture
def preparer(caller, project):
    preparer = ProjectPreparer(project, caller.options.cache_dir, lambda: caller.sandbox, "", print)
    yield preparer
    preparer.save_lock()


def test_a_class_says_what_it_is_and_is_asked_once(preparer, caller, project):
    described = preparer.describe(CODE)
    assert (described.name, described.description) == ("due_date", "Work out a due date.")
    assert described.resources == ("calendar",)
    assert described.input_schema["required"] == ["day"]
    assert described.output_schema["required"] == ["dueDay", "zone"]
    preparer.save_lock()
    without_sandbox = ProjectPreparer(project, caller.options.cache_dir, None, "", print)
    assert without_sandbox.describe(CODE) == described


def test_a_loaded_class_tool_runs_with_its_models_and_resources(preparer, caller, project):
    (project / "due.py").write_text(SOURCE)
    (project / "due.yaml").write_text(
        "tools: [{id: due, execute: ./due.py}]\n"
        "profiles: {default: {bindings: {calendar: {kind: custom, config: {zone: UTC}}}}}\n"
        "tasks: [{id: a, tool: due, with: {day: '2027-02-28'}}]\n"
    )
    workflow = load_project(project / "due.yaml", preparer).workflows["due"]
    caller.bindings = workflow.bindings
    assert "pydantic==" in workflow.tools["due"].code.lock
    assert caller.output(workflow.tools["due"], {"day": "2027-02-28"}) == {"dueDay": "2027-03-01", "zone": "UTC"}


def test_input_that_a_validator_refuses_is_not_worth_retrying(caller):
    caller.bindings = {"calendar": Binding("custom")}
    result = caller.result(Tool("due", CODE, resources=("calendar",)), {"day": "2027-02-28", "days": -1})
    assert (result.ending, result.message) == ("permanent", "input.days: Assertion failed, time goes forward")


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("import datetime", "import numpy", "requirements"),
        ("ScriptTool[In, Out]", "ScriptTool", "must name its models"),
        ("def execute", "def exec", "needs a method"),
        ('["calendar"]\n', '"calendar"\n', "must be a list of names"),
    ],
)
def test_a_class_that_cannot_be_read_says_why(preparer, before, after, message):
    with pytest.raises(InvalidError, match=f"cannot read the class DueDate: .*{message}"):
        preparer.describe(replace(CODE, files={"due.py": SOURCE.replace(before, after)}))


def test_reading_a_class_runs_none_of_it_on_the_host(preparer, tmp_path):
    probe = f"import os\nassert not os.path.exists({str(tmp_path)!r})\n"
    assert preparer.describe(replace(CODE, files={"due.py": probe + SOURCE})).name == "due_date"
