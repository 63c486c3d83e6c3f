import json
import os
import subprocess
import sys

import pytest

TOOL = '''
import datetime
from typing import Literal
from pydantic import BaseModel, Field
from toolfleet import PermanentError, ScriptTool

class Address(BaseModel):
    city: str

class In(BaseModel):
    order_id: str = Field(description="100% unique")
    count: int = 1
    urgent: bool = False
    tags: list[str] = []
    sizes: list[int] = []
    speed: Literal["slow", "fast"] = "slow"
    due: datetime.date | None = None
    address: Address | None = None
    mock: str = ""

class Out(BaseModel):
    got: dict

class Ship(ScriptTool[In, Out]):
    """Ship an order."""

    async def execute(self, input):
        print("shipping")
        if input.order_id == "gone":
            raise PermanentError("no such order")
        if input.order_id == "odd":
            return {"wrong": 1}
        return Out(got=input.model_dump(exclude_unset=True))

Ship.run()
'''

COUNTER = """
from pydantic import BaseModel
from toolfleet import ScriptTool

class Nothing(BaseModel):
    pass

class Count(ScriptTool[Nothing, dict]):
    resources = ["db"]

    def execute(self, input, resources):
        return {"names": list(resources), "sum": resources["db"].sqlite_connect().execute("select 1 + 1").fetchone()[0]}

Count.run()
"""


@pytest.fixture
def command(tmp_path):
    def run(*arguments, source=TOOL, stdin=b"", **env):
        (tmp_path / "tool.py").write_text(source)
        argv = [sys.executable, tmp_path / "tool.py", *arguments]
        return subprocess.run(argv, input=stdin, capture_output=True, env={**os.environ, **env})

    return run


def test_each_field_is_a_flag_and_stdout_holds_only_the_result(command):
    done = command(
        *("--order-id", "007", "--count", "3", "--urgent", "--tags", "1", "b", "--tags", "c", "--sizes", "[4, 5]"),
        *("--speed", "fast", "--due", "2027-03-04", "--address", '{"city": "Oslo"}', "--input-mock", "m"),
    )
    assert json.loads(done.stdout)["got"] == {
        "order_id": "007",
        "count": 3,
        "urgent": True,
        "tags": ["1", "b", "c"],
        "sizes": [4, 5],
        "speed": "fast",
        "due": "2027-03-04",
        "address": {"city": "Oslo"},
        "mock": "m",
    }
    assert done.stderr == b"shipping\n"


def test_flags_override_the_json_on_stdin(command):
    done = command("--json", "--urgent", "false", stdin='\ufeff{"order_id": "é", "urgent": true}\r\n'.encode())
    assert json.loads(done.stdout) == {"got": {"order_id": "é", "urgent": False}}


def test_help_describes_the_tool_and_its_fields(command):
    text = command("--help").stdout.decode()
    assert "Ship an order." in text and "100% unique (required)" in text and "slow|fast" in text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "input.order_id: Field required"),
        (("--order-id", "a", "--count", "many"), 2, "input.count: Input should be a valid integer"),
        (("--json",), 2, "stdin: "),
        (("--order-id", "a", "--mock"), 2, "TOOLFLEET_MOCK_RESPONSE"),
        (("--order-id", "a", "--mock", "{}"), 2, "mock.got: Field required"),
        (("--order-id", "gone"), 1, "no such order"),
        (("--order-id", "odd"), 1, "'got' is a required property"),
    ],
)
def test_a_fault_is_one_message_and_no_result(command, arguments, status, message):
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (status, b"")
    assert message in done.stderr.decode() and b"Traceback" not in done.stderr


def test_a_mock_is_printed_and_the_tool_does_not_run(command):
    by_flag = command("--order-id", "a", "--mock", '{"got": {"by": "flag"}}')
    by_variable = command("--order-id", "a", TOOLFLEET_MOCK_RESPONSE='{"got": {"by": "variable"}}')
    assert [json.loads(done.stdout)["got"]["by"] for done in (by_flag, by_variable)] == ["flag", "variable"]
    assert by_flag.stderr == by_variable.stderr == b""


def test_only_declared_resources_come_from_the_variable(command):
    bindings = {"db": {"kind": "sqlite", "config": {"path": ":memory:"}}, "other": {"kind": "custom"}}
    done = command(source=COUNTER, TOOLFLEET_RESOURCES_JSON=json.dumps(bindings))
    assert json.loads(done.stdout) == {"names": ["db"], "sum": 2}
    assert 'resource "db" is not bound' in command(source=COUNTER).stderr.decode()
