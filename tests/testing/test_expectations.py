import pytest

from toolfleet.testing.differences import differences

FLOW = """
schema: {input: {type: object, properties: {n: {type: integer, default: 1}}}}
tools:
  - {id: a, execute: "def run(i): pass", mock: {kind: echo}}
  - {id: b, execute: "def run(i): pass", mock: {kind: fixed, output: {items: [1, 2], ok: true}}}
tasks:
  - {id: first, tool: a, with: {n: "{{ input.n }}"}}
  - {id: never, tool: a, if: "false"}
  - {id: stop, type: fail, message: too many, if: input.n > 5}
  - {id: second, tool: b}
"""


@pytest.mark.parametrize(
    "keys",
    [
        "expect: {output: {ok: true, items: [1.0, 2]}}",
        "expect: {calls: {a: 1, b: 1, first: 1, never: 0}, order: [first, b]}",
        "expect: {assert: [output.ok, tasks.first.output.n == input.n, \"tasks.never.status == 'skipped'\"]}",
        "input: {n: 9}, expect: {error: too many, assert: \"error.task == 'stop' and not calls.b\"}",
        "input: {n: nine}, expect: {error: the input of workflow}",
    ],
)
def test_what_is_so_passes(check, keys):
    assert not check(f"{FLOW}tests: [{{{keys}}}]")


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        (
            "expect: {output: {items: [1, 3, 4], more: x}}",
            "output.items[1]: expected 3, got 2\noutput.items[2]: expected 4, but it is missing\n"
            'output.more: expected "x", but it is missing\noutput.ok: not expected, got true',
        ),
        ("expect: {output: {items: [1, 2], ok: 1}}", "output.ok: expected 1, got true"),
        ("expect: {output: null}", 'output: expected null, got {"items":[1,2],"ok":true}'),
        ("expect: {error: boom}", "status: expected failed, got succeeded"),
        ("input: {n: 9}", 'status: expected succeeded, got failed at task "stop"\n  too many'),
        ("input: {n: 9}, expect: {error: boom}", 'error: expected one that holds "boom", got "too many"'),
        ("expect: {calls: {a: 2}}", 'calls.a: expected 2 calls, got 1\n  step "first": {"n":1}'),
        (
            "expect: {order: [b, a]}",
            'order: there was no "a" after "b"\n  expected ["b","a"]\n  got      ["a","b"]',
        ),
        (
            'expect: {assert: "calls.a[0].input.n > 1"}',
            "assert: calls.a[0].input.n > 1 does not hold\n  calls.a.0.input.n is 1",
        ),
        ("approvals: {a: {}}", 'The test gives an approval of "a", but nothing waited for it.'),
    ],
)
def test_what_is_not_so_fails_and_says_how(check, keys, fault):
    assert check(f"{FLOW}tests: [{{id: t, {keys}}}]") == {"t": fault}


def test_an_assert_that_cannot_be_worked_out_fails(check):
    assert "okay" in check(f"{FLOW}tests: [{{id: t, expect: {{assert: not output.okay}}}}]")["t"]


def test_long_texts_are_shown_where_they_part():
    [line] = differences("x" * 5000 + " cat", "x" * 5000 + " dog", "output")
    assert "cat" in line and "dog" in line and len(line) < 200


def test_many_differences_are_cut_short():
    assert len(differences([0] * 1000, [1] * 1000, "output")) == 21
