import pytest

from toolfleet_language.limits import Limits

PLAIN = """\
tools:
  - id: greet
    execute: |
      def run(input):
          return "héllo"
tasks:
  - {tool: greet, with: {name: Zoë}}
"""


def outputs(folder, text):
    return (
        folder.workflow(f"tasks:\n  - type: aggregate\n    outputs:\n      value: {text}\n").tasks[0].outputs["value"]
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{{ input.key }}  # note", "{{ input.key }}"),
        ("{{.input.a}} and {{ input.b | default('x: #y') }}", "{{.input.a}} and {{ input.b | default('x: #y') }}"),
        (
            "{a: {{ input.a | default({'k': [1, 2]}) }}, b: [{{ input.b }}]}",
            {"a": "{{ input.a | default({'k': [1, 2]}) }}", "b": ["{{ input.b }}"]},
        ),
        (
            r'{a: "{{ input.a | default(\"x\") }}", b: {c: {{ input.c }}}}',
            {"a": '{{ input.a | default("x") }}', "b": {"c": "{{ input.c }}"}},
        ),
        ("[no, on, 1:30, 2027-01-02, 01234, .inf]", ["no", "on", "1:30", "2027-01-02", "01234", ".inf"]),
        ("[1, -1.5, 1e3, 0x10, true, ~, '1', !!str 2]", [1, -1.5, 1000.0, 16, True, None, "1", "2"]),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
        ("{url: http://example.com/?a=1}", {"url": "http://example.com/?a=1"}),
        ("[&base {a: 1, b: 1}, {<<: *base, b: 2}]", [{"a": 1, "b": 1}, {"a": 1, "b": 2}]),
    ],
)
def test_values_are_read_as_people_mean_them(folder, text, value):
    assert outputs(folder, text) == value


def test_an_unquoted_template_leaves_code_and_line_numbers_alone(folder):
    code = 'def run(input):\n    return f"{{a: 1}} # {input}"\n'
    text = PLAIN.replace('return "héllo"', 'return f"{{a: 1}} # {input}"').replace("Zoë", "{{ input.name }}")

    tool = folder.workflow(text).tools["greet"]

    assert (tool.code.files["tool.py"], tool.code.first_line) == (code, 4)


def test_a_version_in_env_stays_as_typed(folder):
    assert folder.workflow("env: {PYTHON: 3.10, N: 3, EMPTY: }\n" + PLAIN).env == {
        "PYTHON": "3.10",
        "N": 3,
        "EMPTY": "",
    }


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "\ufeff" + PLAIN,
        PLAIN.rstrip(),
        PLAIN + "---\n",
        PLAIN + "agents:\n",
    ],
)
def test_a_file_as_editors_save_it_gives_the_same_bundle(folder, saved):
    assert folder.load(saved) == folder.load(PLAIN)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "flow.yaml:1: the file is empty"),
        ("- a\n", "flow.yaml:1: a workflow file must be a mapping"),
        (
            "tasks:\n\t- a\n",
            "flow.yaml:2: not valid YAML: found character that cannot start any token. Indent with spaces",
        ),
        ("id: a\ndescription: a: b\n", "flow.yaml:2: not valid YAML: mapping values are not allowed"),
        ("id: a\ndescription: 'open\ntasks: []\n", "flow.yaml:2: not valid YAML"),
        (PLAIN + "---\nid: b\n", "flow.yaml:9: a second YAML document"),
        (PLAIN + "id: a\nid: b\n", 'flow.yaml:9: "id" is given twice: also on line 8'),
        ("id: é\ndescription: \x1b\n", "flow.yaml:2: this line holds a control character"),
        ("id: !!python/object:os.system x\n", "flow.yaml:1: the YAML tag"),
        ("tasks: &a [*a]\n", "flow.yaml:1: *a names no anchor"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_line_and_the_cause(folder, text, problem):
    assert folder.problem(text).startswith(problem)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"```yaml\n{PLAIN}```\n", "Remove the ``` lines"),
        ("id:\xa0a\n" + PLAIN, "no-break space"),
        (PLAIN.replace("    execute", "\xa0\xa0\xa0\xa0execute"), "no-break space"),
    ],
)
def test_what_comes_along_when_a_file_is_pasted_is_named(folder, text, cause):
    assert cause in folder.problem(text)


def test_an_alias_bomb_is_refused(folder):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]

    assert "larger than the limit of 5 MiB" in folder.problem("\n".join(["a0: &a0 [x]", *levels]))


@pytest.mark.parametrize(
    "text",
    [
        "outputs: " + "[" * 10_000 + "]" * 10_000,
        "outputs: " + "{a: " * 10_000 + "}" * 10_000,
        "outputs:\n" + "- " * 10_000 + "x",
        "\n".join(["a0: &a0 x", *(f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 200))]),
    ],
    ids=["lists", "mappings", "blocks", "aliases"],
)
def test_deep_nesting_is_refused(folder, text):
    assert "nested more than 100 deep" in folder.problem(text)


def test_tasks_nested_to_the_limit_load(folder):
    text = "tasks: [" + "{type: collection, items: [1], task: " * 97 + "{type: fail, message: m}" + "}" * 97 + "]"

    assert folder.workflow(text).tasks[0].id == "collection-1"


def test_the_size_of_a_file_is_limited_by_a_setting(folder):
    assert folder.problem(PLAIN + "#" * 5 * 2**20) == "flow.yaml: the file is larger than the limit of 5 MiB"
    assert "limit of 100 bytes" in folder.problem(PLAIN, limits=Limits(definition_bytes=100))


def test_the_list_of_problems_is_cut_short(folder):
    problems = folder.problems("tasks:\n" + "".join(f"  - tool: t{n}\n" for n in range(1000)))

    assert len(problems) == 201
    assert problems[-1].endswith("the check stops here, after 200 problems")
