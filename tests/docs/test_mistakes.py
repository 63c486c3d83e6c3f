"""What a newcomer gets wrong first. Each message must name the fix."""

import pytest

from tests.support.commands import write
from tests.support.fleet import toolfleet

TOOL = "tools: [{id: count, execute: 'def run(input): return 1'}]\n"
GREETING = "tasks: [{type: aggregate, outputs: {text: 'Hello {{ input.name }}'}}]"


def second_task(keys):
    return f"{TOOL}tasks:\n  - {{id: one, tool: count}}\n  - {{tool: count, {keys}}}"


def tool(code):
    return f"tools:\n  - id: count\n    execute: |\n{code}\ntasks: [{{tool: count, retry: 1}}]"


IN_A_FILE = {
    "code that is not indented": (tool("    def run(input):\n        return 1"), "Indent the lines below `execute: |`"),
    "a function with another name": (tool("      def main(input): return 1"), "Write `def run(input):`"),
    "a library that is not declared": (tool("      import yaml\n      def run(input): pass"), "`requirements`"),
    "a colon in text with no quotes": ("tasks:\n  - prompt: Sum up: {{ input.text }}", "put quotes around"),
    "steps for tasks": ("steps: [{tool: count}]", 'Did you mean "tasks"?'),
    "input for with": (second_task("input: {n: 1}"), 'Did you mean "with"?'),
    "a result without output": (second_task("with: {n: '{{ tasks.one.n }}'}"), "is under tasks.one.output"),
    "a result without tasks": (second_task("with: {n: '{{ one.output }}'}"), "write tasks.one.output"),
    "a model with no provider": ("tasks: [{prompt: Hi, model: gpt-4o}]", '"openai:gpt-4o"'),
    "no API key": ("tasks: [{prompt: Hi, model: 'openai:gpt-4o'}]", "OPENAI_API_KEY is not set. Set it"),
    "no input": (GREETING, "Give it with --input"),
}
IN_A_COMMAND = {
    "input that is not JSON": (["run", ".", "--input", "name=Ada"], """such as '{"name": "Ada"}'"""),
    "an id for a path": (["run", "greet"], "name the folder: . --workflow greet"),
    "a path with no ending": (["run", "workflows/greet"], "Did you mean workflows/greet.yaml?"),
    "a project's workflow by itself": (["run", "workflows/greet.yaml"], "with --workflow greet to run it"),
}


def failure(folder, *arguments):
    done = toolfleet(*arguments, cwd=folder, env={"TOOLFLEET_SANDBOX": "none"})
    assert done.returncode in (1, 2) and not done.stdout, done.stderr
    return done.stderr


@pytest.mark.parametrize("mistake", IN_A_FILE)
def test_a_mistake_in_a_file_gets_its_fix(tmp_path, monkeypatch, mistake):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    text, fix = IN_A_FILE[mistake]
    assert fix in failure(tmp_path, "run", write(tmp_path / "flow.yaml", text))


@pytest.mark.parametrize("mistake", IN_A_COMMAND)
def test_a_mistake_in_a_command_gets_its_fix(tmp_path, mistake):
    write(tmp_path / "toolfleet.yaml", TOOL)
    write(tmp_path / "workflows/greet.yaml", "tasks: [{tool: count}]")
    arguments, fix = IN_A_COMMAND[mistake]
    assert fix in failure(tmp_path, *arguments)
