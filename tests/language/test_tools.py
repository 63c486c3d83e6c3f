import pytest

from toolfleet_language.definitions.common import Policy, Retry

RUN = "def run(input):\n    return input\n"
CLASS = """
from toolfleet import ScriptTool
from models import In, Out

class Base(ScriptTool[In, Out]):
    pass

class Save(Base):
    name = "save-note"
    def execute(self, input):
        raise SystemExit("never run here")

raise SystemExit("never imported here")
"""


def using(entry, tool_id="t"):
    return f"tools:\n  - {entry}\ntasks: [{{tool: {tool_id}}}]\n"


def inline(code):
    return using("id: t\n    execute: |\n" + "".join(f"      {line}\n" for line in code.splitlines()).rstrip("\n"))


@pytest.mark.parametrize(
    ("code", "language"),
    [
        (RUN, "python"),
        ("run = lambda input: 1", "python"),
        ('JS = """\nexport const a = 1\n"""\ndef run(input): return JS', "python"),
        ("export const run = (input) => input", "typescript"),
        ("async function run(input) { return `\ndef a():\n` }", "typescript"),
    ],
)
def test_the_language_of_inline_code_is_inferred(folder, code, language):
    found = folder.workflow(inline(code)).tools["t"].code

    assert (found.language, found.origin, found.first_line) == (language, "flow.yaml", 4)


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("def run(input):\n    return (", "flow.yaml:5: Python syntax error"),
        ("def run(input):\n    pass\nreturn 1", "flow.yaml:6: Python syntax error: 'return' outside function"),
        ("export function run() {\n  @@\n}", "flow.yaml:5: TypeScript syntax error"),
        ("def main(input):\n    return 1", "flow.yaml:3: the code has no function `run`"),
        ("export function main() {}", "flow.yaml:3: a TypeScript tool is its function `run`"),
        ('import { a } from "./a.ts";\nexport const run = a', 'flow.yaml:4: inline code cannot import "./a.ts"'),
        ("tool.rb", "flow.yaml:3: `execute` must be code, or a path"),
        ("./gone.py", "flow.yaml:3: there is no file gone.py"),
    ],
)
def test_a_fault_in_code_is_reported_in_its_language_and_at_its_line(folder, code, problem):
    assert folder.problem(inline(code)).startswith(problem)


def test_a_python_file_brings_its_local_imports_and_its_requirements(folder):
    header = '# /// script\n# dependencies = ["httpx>=0.28"]\n# ///\n'
    folder.write(
        {
            "tools/t.py": header + "import calendar, numpy, near\nfrom lib.text import clean\n" + RUN,
            "tools/near.py": "import t",
            "tools/calendar.py": RUN,
            "tools/unused.py": "",
            "lib/__init__.py": "",
            "lib/text.py": "def clean():\n    from . import deep",
            "lib/deep.py": "",
        }
    )

    code = folder.workflow(using("{id: t, execute: tools/t.py, requirements: [numpy]}")).tools["t"].code

    assert code.entry == "tools/t.py"
    assert set(code.files) == {"tools/t.py", "tools/near.py", "lib/__init__.py", "lib/text.py", "lib/deep.py"}
    assert (code.requirements, code.lock) == (("numpy", "httpx>=0.28"), "pinned numpy httpx>=0.28")


def test_a_typescript_file_brings_its_local_imports_and_its_requirements(folder):
    entry = """
        // import x from "./commented.ts";
        import { z } from "npm:zod@3";
        export { run } from '../lib/run.ts';
        const text = "import y from './quoted.ts'";
    """
    folder.write(
        {
            "tools/t.ts": entry,
            "lib/run.ts": 'await import("jsr:@std/csv");\nimport d from "./d.json";',
            "lib/d.json": "1",
        }
    )

    code = folder.workflow(using("{id: t, execute: ./tools/t.ts}")).tools["t"].code

    assert set(code.files) == {"tools/t.ts", "lib/run.ts", "lib/d.json"}
    assert code.requirements == ("npm:zod@3", "jsr:@std/csv")


def test_a_fault_in_an_imported_file_names_that_file(folder):
    folder.write({"t.py": "import a\n" + RUN, "a.py": "\n\nif", "t.ts": 'export * from "./a.ts"', "a.ts": "1\n@@"})

    assert folder.problem(using("{id: t, execute: t.py}")).startswith("a.py:2: Python syntax error")
    assert folder.problem(using("{id: t, execute: t.ts}")).startswith("a.ts:2: TypeScript syntax error")


def test_only_the_requirements_of_tools_in_use_are_resolved_and_each_set_once(folder):
    folder.write({"t.py": RUN})

    folder.load("""
        tools:
          - {id: a, execute: t.py, requirements: [pandas]}
          - {id: b, execute: t.py, requirements: [pandas]}
          - {id: c, execute: t.py, requirements: [torch]}
        tasks: [{tool: a}, {tool: b}]
    """)

    assert folder.preparer.locked == [("python", ("pandas",))]


def test_a_class_tool_is_found_without_importing_it_and_describes_itself(folder):
    folder.write({"notes.py": CLASS})

    tool = folder.workflow(using("{execute: notes.py}", "save-note")).tools["save-note"]

    assert (tool.code.class_name, tool.description, tool.resources) == ("Save", "The class Save.", ("db",))
    assert tool.input_schema == {"type": "object"}
    assert tool.code.lock == "pinned pydantic>=2.11"


def test_a_file_with_several_classes_needs_one_named(folder):
    folder.write({"notes.py": CLASS + "class Again(Save):\n    pass\n"})

    assert "Name one, as in `execute: notes.py:Save`" in folder.problem(using("{id: t, execute: notes.py}"))
    assert folder.workflow(using("{id: t, execute: notes.py:Again}")).tools["t"].code.class_name == "Again"


def test_classes_given_from_outside_become_tools_that_agents_inherit(folder, tmp_path):
    (tmp_path / "notes.py").write_text(CLASS)

    workflow = folder.workflow("agents: [{id: a}]\ntasks: [{agent: a}]", class_files=[(tmp_path / "notes.py", "Save")])

    assert [tool.id for tool in workflow.agents["a"].tools] == ["save-note"]


@pytest.mark.parametrize(
    "reference", ["use: ./lib/t.yaml", "use: ./lib/t", "import: lib/t.yaml", "use: lib/listed", "use: ./lib/dir"]
)
def test_an_entry_overrides_the_file_that_it_uses(folder, reference):
    tool = "{execute: t.py, timeout: 1m, memory: 1g, config: {a: 1, b: 1}, schema: {input: {type: object}}}"
    folder.write(
        {
            "lib/t.py": RUN,
            "lib/t.yaml": tool,
            "lib/listed.yml": "tools: [{id: x, use: ./t.yaml}]",
            "lib/dir/tool.yaml": "use: ../t",
        }
    )

    built = folder.workflow(
        using(f"{{id: t, {reference}, timeout: 5s, config: {{b: 2}}, schema: {{output: {{}}}}}}")
    ).tools["t"]

    assert (built.policy.timeout, built.memory, built.config) == (5, 2**30, {"a": 1, "b": 2})
    assert (built.input_schema, built.output_schema, built.code.files) == ({"type": "object"}, {}, {"t.py": RUN})


def test_files_that_use_each_other_are_refused(folder):
    folder.write({"a.yaml": "use: ./b", "b.yaml": "use: ./a"})

    assert folder.problem(using("{id: t, use: ./a}")).endswith("a.yaml -> b.yaml -> a.yaml")


@pytest.mark.parametrize("use", ["acme/kit:pdf@1.10", "{repo: acme/kit, package: pdf, version: 1.10}"])
def test_a_package_is_used_in_either_form(folder, use):
    folder.write(
        {"../packages/acme/kit@1.10/pdf/tool.yaml": "execute: ../shared.py", "../packages/acme/kit@1.10/shared.py": RUN}
    )

    assert folder.workflow(using(f"use: {use}", "pdf")).tools["pdf"].code.files == {"shared.py": RUN}


def test_a_package_reads_nothing_outside_its_repository(folder):
    folder.write({"../packages/acme/kit@1/pdf/tool.yaml": "execute: ../../../../shop/mine.py", "mine.py": RUN})

    assert (
        folder.problem(using("{id: t, use: acme/kit:pdf@1}"))
        == "acme/kit:pdf:1: a package cannot read a file outside its repository"
    )


def test_a_fault_of_the_preparer_gets_a_line_and_is_not_reported_again_where_the_tool_is_used(folder):
    assert folder.problem(using("{id: t, use: acme/kit:pdf@9}")) == "flow.yaml:2: acme/kit has no tag 9"


def test_an_entry_without_code_refines_the_built_in(folder):
    workflow = folder.workflow("""
        tools: [{id: read_file, description: Mine.}]
        tasks: [{tool: read_file, with: {path: a}}, {tool: ask-human, with: {question: Why}}]
    """)

    assert (workflow.tools["read_file"].description, workflow.tools["read_file"].resources) == ("Mine.", ("workspace",))
    assert workflow.tools["ask-human"].code is None


def test_an_entry_without_code_and_nothing_to_refine_is_a_fault_only_if_it_is_used(folder):
    assert folder.workflow("tools: [{id: t, description: d}]\ntasks: [{type: fail, message: m}]").tools == {}
    assert folder.problem(using("{id: t, description: d}")).startswith('flow.yaml:3: tool "t" has no code')


def test_every_built_in_loads_with_a_description_schemas_and_a_mock(folder):
    workflow = folder.workflow("tools: [{use: 'toolfleet/tools:*'}]\nagents: [{id: a}]\ntasks: [{agent: a}]")

    assert {"http-fetch", "run-python", "run-typescript", "todo", "ask-human"} <= workflow.tools.keys()
    assert all(tool.description and tool.input_schema and tool.mock for tool in workflow.tools.values())
    assert workflow.tools["todo"].stateful


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", {"on_doubt": "retry", "sets_retry": False, "network": "none", "policy": Policy()}),
        ("idempotency_key: k", {"on_doubt": "hold"}),
        ("idempotency_key: k, on_doubt: retry", {"on_doubt": "retry"}),
        ("retry: {interval: 5m}", {"sets_retry": True, "policy": Policy(Retry(interval=300, max_interval=300))}),
        ("retry: 1", {"policy": Policy(Retry(1))}),
        ("approval: true", {"approval": "true"}),
        ("approval: false", {"approval": None}),
        ("approval: '{{ input.amount > 5 }}'", {"approval": "input.amount > 5"}),
        ("network: [API.example.com]", {"network": ("api.example.com",)}),
    ],
)
def test_defaults_and_short_forms_are_settled(folder, keys, expected):
    folder.write({"t.py": RUN})

    tool = folder.workflow(using(f"{{id: t, execute: t.py, {keys}}}")).tools["t"]

    assert {key: getattr(tool, key) for key in expected} == expected


def test_a_callable_mock_carries_its_code(folder):
    folder.write({"t.py": RUN, "fakes/pay.py": "def charge(input): ..."})

    mock = (
        folder.workflow(using("{id: t, execute: t.py, mock: {kind: callable, callable: 'fakes.pay:charge'}}"))
        .tools["t"]
        .mock
    )

    assert (mock.function, mock.code.entry) == ("charge", "pay.py")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("timout: 5s", 'a tool has no key "timout". Did you mean "timeout"?'),
        ("timeout: soon", '"soon" is not a duration'),
        ("memory: 512", "A number with no unit is bytes"),
        ("network: [https://example.com]", "with no scheme or path"),
        ("network: true", "must be none, full, or a list of hosts"),
        ("requirements: ['-r x.txt']", "is not a Python requirement"),
        ("idempotency_key: ", "must be text, but is empty"),
        ("approval: ", "must be text, but is empty"),
        ("language: typescript", "but t.py is python"),
        ("on_conflict: error", "has no effect without `idempotency_key`"),
        ("on_doubt: {reconcile: look}", 'tool "look" is not defined'),
        ("rate_limit: {calls: 5}", "`rate_limit` needs `per`"),
        ("env: {TOOLFLEET_X: 1}", "does not begin with TOOLFLEET_"),
        ("config: {a: '{{ env.TOOLFLEET_REDIS_URL }}'}", "never readable"),
        ("config: {a: '{{ item }}'}", '"item" is not defined here'),
        ("idempotency_key: '{{ env.TOKEN }}'", "That makes it a secret"),
        ("mock: {kind: fixed}", "needs `output`"),
        ("mock: {kind: echo, output: 1}", 'a mock of kind echo has no key "output"'),
        ("mock: {kind: callable, callable: 't:gone'}", 't.py has no function "gone"'),
        ("schema: {input: {order: {type: string}}}", "Fields go under `properties`"),
        ("schema: {input: {type: object, requried: [a]}}", 'Did you mean "required"?'),
        ("schema: {input: {properties: {a: string}}}", "such as {type: string}"),
        ("schema: {input: {properties: {a: {type: str}}}}", 'Did you mean "string"?'),
        ("schema: {input: {properties: {a: {required: true}}}}", "a list of field names"),
        ("schema: {input: {pattern: '('}}", "not a regular expression"),
        ("schema: {input: {$ref: other.json}}", "nothing else is ever fetched"),
        ("schema: {config: {required: [token]}}", 'the config of tool "t" breaks its schema: "token" is required'),
    ],
)
def test_a_faulty_key_of_a_tool_is_one_problem_at_its_line(folder, keys, message):
    folder.write({"t.py": RUN})

    problem = folder.problem(using(f"{{id: t, execute: t.py, {keys}}}"))

    assert problem.startswith("flow.yaml:2: ")
    assert message in problem


def test_a_tool_that_nothing_uses_is_checked_too(folder):
    assert "syntax error" in folder.problem("tools: [{id: t, execute: 'def run('}]\ntasks: [{type: fail, message: m}]")
