"""A newcomer's mistakes in a tool's code. Each error must name the fix."""

import pytest

from tests.support.sandboxes import call, opened_sandbox, python


@pytest.fixture(scope="module")
def sandbox():
    with opened_sandbox("none") as opened:
        yield opened


@pytest.mark.parametrize(
    ("source", "input", "fix"),
    [
        ("import os\ndef run(input): return os.environ['TOKEN']", {}, '`env: {TOKEN: "{{ env.TOKEN }}"}`'),
        ("import os\nTOKEN = os.environ['TOKEN']\ndef run(input): pass", {}, '`env: {TOKEN: "{{ env.TOKEN }}"}`'),
        ("def run(input): return open('data.csv').read()", {}, "a `directory` in `resources`"),
        ("def run(input): return input['name']", {}, "only its task's `with`"),
        ("def run(input): return input.name", {"name": "Ada"}, 'write ["name"] for .name'),
        ("def run(a): return a + 1", {"a": 1}, 'read input["a"]'),
    ],
)
def test_the_error_names_the_fix(sandbox, source, input, fix):
    _, advice = call(sandbox, python(source), input).message.splitlines()
    assert fix in advice


def test_another_fault_gets_no_advice(sandbox):
    assert call(sandbox, python("def run(input): return input['b']"), {"a": 1}).message == "KeyError: 'b'"
