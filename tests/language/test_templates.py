import tracemalloc
from collections.abc import Mapping

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolfleet_language.errors import MissingSecretError, TemplateError
from toolfleet_language.expressions.filters import FILTERS
from toolfleet_language.templates import evaluate, holds, render, render_text
from toolfleet_language.values import to_json

ROWS = [{"id": 1, "tag": "a", "ok": True}, {"id": 2, "tag": "b"}, {"id": 3, "tag": "a", "ok": False}]
SCOPE = {
    "input": {"items": [3, 1, 2], "name": "Ada", "none": None, "n": 3, "rows": ROWS, "trap": "{{ 1 + 1 }}", "in": 1},
    "tasks": {"fetch-data": {"output": {"n": 5}}, "step-2": {"output": "two"}},
    "headers": {"x-event": "push"},
}


class Lazy(Mapping):
    def __init__(self, **makers):
        self.makers = makers

    def __getitem__(self, name):
        return self.makers[name]()

    def __iter__(self):
        return iter(self.makers)

    def __len__(self):
        return len(self.makers)


def raising(error):
    def make():
        raise error

    return make


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{.input.name}}", "Ada"),
        ("{{ .input.n + .input.n if not .input.none else .input.name }}", 6),
        ("{{ input.items }}", [3, 1, 2]),
        ("{{ input.items }}\n", [3, 1, 2]),
        ("{{ input.name }}\n", "Ada\n"),
        ("{{ input.items.0 }} {{ input.items[-1] }} {{ input.items[1:] }}", "3 2 [1,2]"),
        ("{{ input.in }}", 1),
        ("{{ tasks.fetch-data.output.n-1 }}", 4),
        ("{{ tasks.step-2.output | upper }}", "TWO"),
        ("{{ headers.x-event == 'push' }}", True),
        ("{{ 'tasks.a-b .c' }}", "tasks.a-b .c"),
        ("is {{ input.none }}, {{ true }}, {{ {'a': {'b': [1]}} }}", 'is null, true, {"a":{"b":[1]}}'),
        ("{{ 'x' ~ input.none ~ [true] }}", "xnull[true]"),
        ("{{ [true, none] | join(',') }}", "true,null"),
        ("{{ input.none == null }}", True),
        ("{{ input.a.b[0].c | default('x') }}", "x"),
        ("{{ nothing.at.all | default(input.n) }}", 3),
        ("{{ input.none | default(1) }} {{ 0 | default(1) }} {{ '' | default(1, true) }}", "1 0 1"),
        ("{{ input.n | default(input.missing) }}", 3),
        ("{{ input.a.b is defined }}", False),
        ("{{ input.get('a', 7) }}", 7),
        ("{{ input.trap }}!", "{{ 1 + 1 }}!"),
        ("${#list} {# not a comment #} {{ '{{' }} }}", "${#list} {# not a comment #} {{ }}"),
        ("{{ '}}' }}", "}}"),
        ("{{ input.rows | selectattr('ok') | map(attribute='id') | list }}", [1]),
        ("{{ input.rows | rejectattr('ok', 'defined') | map(attribute='id') }}", [2]),
        ("{{ input.rows | map(attribute='ok', default=1) }}", [True, 1, False]),
        ("{{ input.rows | sum(attribute='id') }}", 6),
        ("{{ input.rows | unique(attribute='tag') | length }}", 2),
        ("{{ (input.rows | groupby('tag'))[0].list | length }}", 2),
        ("{{ input.rows | sort(attribute='id', reverse=true) | first }}", ROWS[2]),
        ("{{ [[1], [2, 3]] | flatten | batch(2) }}", [[1, 2], [3]]),
        ("{{ {'b': 1, 'a': 2} | dictsort }}", [["a", 2], ["b", 1]]),
        ("{{ [] | first | default('none') }}", "none"),
        ("{{ '%05.2f for %s' | format(3.14159, [1]) }}", "03.14 for [1]"),
        ("{{ ' a b '.strip().split(' ') }}", ["a", "b"]),
        ("{{ ('<' | e) + '<' }}", "&lt;<"),
        ("{{ '<é>' | tojson }} {{ ('[1]' | fromjson)[0] }}", '"<é>" 1'),
        ("{{ range(3) }}", [0, 1, 2]),
        ("{{ '2027-03-01T00:30:00+01:00' | shift('-1d') | date }}", "2027-02-28"),
        ("{{ '2027-03-01T23:30:00Z' | shift(hours=1) }}", "2027-03-02T00:30:00+00:00"),
        ("{{ 0 | date('%H:%M', 'Asia/Tokyo') }}", "09:00"),
        ({"{{ input.name }}": ["{{ input.n }}", 1, None]}, {"Ada": [3, 1, None]}),
    ],
)
def test_a_template_gives_what_its_rules_say(template, expected):
    result = render(template, SCOPE)

    assert (result, type(result)) == (expected, type(expected))


def test_render_text_always_gives_text():
    assert render_text("{{ input.items }}", SCOPE) == "[3,1,2]"


def test_an_expression_works_with_or_without_braces():
    assert evaluate("input.n * 2", SCOPE) == evaluate("{{ input.n * 2 }}", SCOPE) == 6
    assert holds("input.items", SCOPE)
    assert not holds("input.none", SCOPE)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ input.nmae }}", 'input has no "nmae". It has: items, name'),
        (
            "{{ inptu.name | upper }}",
            '"inptu" is not defined here. There is: input, tasks, headers. Did you mean "input"?',
        ),
        ("{{ input.none.x }}", 'input.none is null, so it has no "x"'),
        ("{{ input.items[5] }}", "its length is 3"),
        ("{{ [input.missing] }}", 'no "missing"'),
        ("{{ input.rows | map(attribute='ok') }}", 'an item has no "ok"'),
        ("{{ input.n + input.name }}", "unsupported operand"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ input.n | uper }}", 'Did you mean "upper"?'),
        ("{{ len(input.items) }}", "Write `value | length`"),
        ("{{ input.n && input.n }}", "Write `and`"),
        ("{{ input.n", "has no closing }}"),
        ("{{ }}", "is empty"),
        ("{{ 'soon' | date }}", "is not a time"),
    ],
)
def test_a_faulty_template_says_what_is_wrong(template, message):
    with pytest.raises(TemplateError) as raised:
        render(template, SCOPE)

    assert message in str(raised.value)


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__",
        "input.items.__len__()",
        "input.name.format(input)",
        "input.name.upper",
        "input | attr('keys')",
        "[input.name] | map(attribute='__class__')",
        "[input.name] | map('attr', '__class__')",
        "[input.name] | sort(attribute='__class__') | max(attribute='__class__.__name__') + 1",
        "range.__globals__",
        "lipsum.__globals__",
        "self",
        "input.items.append(1)",
    ],
)
def test_a_template_cannot_reach_python(expression):
    with pytest.raises(TemplateError):
        evaluate(expression, SCOPE)


@pytest.mark.parametrize(
    "expression",
    [
        "'x' * 10**10",
        "[[0] * 10**4] * 10**6",
        "9 ** (9 ** 9)",
        "2**4000 * 2**4000",
        "('f' * 10**6) | int(base=16)",
        "range(10**10)",
        "range(10**30)",
        "'x' | center(10**10)",
        "('\\n' * 10**5) | indent(10**6, true, true)",
        "'%9999999999d' % 1",
        "'%*d' | format(10**10, 1)",
        "('%(a)s' * 10**5) % {'a': 'x' * 10**6}",
        "('x' * 10**5) | replace('x', 'y' * 10**5)",
        "('x' * 10**5).replace('', 'y' * 10**5)",
        "range(10**5) | join('x' * 10**6)",
        "[1] | batch(10**10, 0)",
        "[1] | slice(10**10)",
        "[[1]] | tojson(10**10)",
        "range(10**4) | map('center', 10**7)",
        "range(10**4) | map(attribute='a', default='x' * 10**7)",
        "('x' * 5 * 10**7) | list",
        "('ab ' * 10**7).split()",
        "('a' * 10**7).strip('b' * 10**7 + 'a')",
        "0 | date('%999999999Y')",
        "'\"'" + " | tojson" * 40,
        "(" * 5000 + "1" + ")" * 5000,
        "1" + " + 1" * 4000,
        "1" * 10000,
    ],
    ids=lambda expression: expression[:50],
)
def test_a_template_that_would_build_too_much_is_refused_in_little_memory(expression):
    tracemalloc.start()
    try:
        with pytest.raises(TemplateError):
            evaluate(expression, SCOPE)
        assert tracemalloc.get_traced_memory()[1] < 300 * 2**20
    finally:
        tracemalloc.stop()


def test_many_copies_of_a_large_value_are_refused():
    with pytest.raises(TemplateError, match="too much data"):
        render(["{{ big }}"] * 1000, {"big": "x" * 10**7})


def test_large_data_can_be_worked_on():
    scope = {"rows": [{"n": n} for n in range(100_000)], "text": "word " * 2_000_000}

    assert evaluate("rows | selectattr('n', 'odd') | map(attribute='n') | sum", scope) == 2_500_000_000
    assert len(render("<{{ text | trim | upper }}>", scope)) == 10_000_001


def test_only_the_names_that_are_used_are_looked_up_and_lazy_results_become_plain():
    scope = Lazy(tasks=lambda: Lazy(a=lambda: Lazy(output=lambda: 1), b=raising(AssertionError)), x=raising(OSError))

    assert render(["{{ tasks.a }}", "{{ tasks.a.output or tasks.b }}"], scope) == [{"output": 1}, 1]
    assert type(render("{{ tasks.a }}", scope)) is dict


@pytest.mark.parametrize("error", [ValueError("mine"), MissingSecretError("mine")])
@pytest.mark.parametrize("expression", ["a.b", "a.b + 1", "a | keys", "[a]", "'x' | replace('x', a)"])
def test_what_a_scope_raises_passes_through(expression, error):
    with pytest.raises(type(error)) as raised:
        evaluate(expression, {"a": Lazy(b=raising(error))})

    assert raised.value is error


def test_a_value_that_is_passed_on_is_not_copied_but_still_counts_toward_the_limit():
    scope = {"rows": ["x" * 2**20] * 10}
    assert render("{{ rows }}", scope) is scope["rows"]
    with pytest.raises(TemplateError, match="too much data"):
        render(["{{ rows }}"] * 20, scope)


VALUES = st.sampled_from(
    ["input", "input.rows", "input.items", "input.name", "none", "-1", "2", "0.5", "'id'", "''", "[]"]
)
EXPRESSIONS = st.recursive(
    VALUES,
    lambda inner: (
        st.builds(
            "({} | {}({}))".format, inner, st.sampled_from(sorted(FILTERS)), st.lists(inner, max_size=2).map(",".join)
        )
        | st.builds("({} {} {})".format, inner, st.sampled_from(["+", "*", "**", "%", "~", "in", "<", "//"]), inner)
        | st.builds("({})[{}]".format, inner, inner)
    ),
    max_leaves=4,
)


@given(EXPRESSIONS)
@settings(max_examples=500, derandomize=True, deadline=None, database=None)
def test_any_expression_gives_json_or_a_template_error(expression):
    try:
        value = evaluate(expression, SCOPE)
    except TemplateError as error:
        assert str(error).startswith("in {{")
    else:
        assert to_json(value)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("' 48000 ' | int", 48000),
        ("'3.7' | int", 3),
        ("'ff' | int(base=16)", 255),
        ("'n/a' | int(-1)", -1),
        ("'n/a' | float(default=none)", None),
        ("['aB', 'Ab', 'aB'] | unique", ["aB", "Ab"]),
        ("[{'c': 'Oslo'}, {'c': 'oslo'}] | groupby('c') | length", 2),
        ("'2027-03-31' | shift(months=-1) | date", "2027-02-28"),
        ("'2028-02-29' | shift(years=1, months=11, days=1) | date", "2030-01-30"),
    ],
)
def test_filters_neither_guess_nor_merge(expression, value):
    assert evaluate(expression, SCOPE) == value


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("'48,000' | int > 10000", "no plain number"),
        ("'nan' | float > 10000", "no plain number"),
        ("none | int", "no plain number"),
        ("'5' > 3", "Convert it with"),
        ("'2027-01-01' | date('YYYY-MM-DD')", "has no field"),
        ("'2027-01-01' | shift(month=1)", 'no unit "month"'),
        ("'2027-01-01' | shift('-1M')", "minutes or months"),
    ],
)
def test_a_value_that_would_be_misread_is_an_error(expression, message):
    with pytest.raises(TemplateError, match=message):
        evaluate(expression, SCOPE)
