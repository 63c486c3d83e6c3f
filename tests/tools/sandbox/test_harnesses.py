"""How a tool's code is called, and what becomes of its result and its errors."""

import pytest

from tests.support.sandboxes import call, opened_sandbox, output_of, python, typescript
from toolfleet_language.definitions.tools import Code
from toolfleet_language.limits import Limits

CALL = {
    "config": {"c": 1},
    "idempotency_key": "key",
    "attempt": 2,
    "run_id": "run",
    "resources": {"notes": {"kind": "directory", "config": {"path": "/notes"}}},
}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (python("def run(): return 0"), 0),
        (python("def run(input, config): return [input, config]"), ["in", {"c": 1}]),
        (python("def run(*all): return len(all)"), 3),
        (python("import functools\nrun = functools.partial(lambda a, input: a + input, 'with')"), "within"),
        (
            python(
                """
                import functools
                def logged(function):
                    return functools.wraps(function)(lambda *arguments: function(*arguments))
                @logged
                def run(input): return input
                """
            ),
            "in",
        ),
        (
            python(
                """
                import asyncio
                async def run(input, config, ctx):
                    await asyncio.sleep(0)
                    return [ctx.idempotency_key, ctx.attempt, ctx.run_id, str(ctx.resources["notes"].path), ctx.state]
                """
            ),
            ["key", 2, "run", "/notes", None],
        ),
        (
            typescript(
                """
                export async function run(input: string, config: object, ctx: any) {
                  const { kind, path } = ctx.resources.notes;
                  return [input, config, ctx.idempotencyKey, ctx.attempt, ctx.runId, kind, path];
                }
                """
            ),
            ["in", {"c": 1}, "key", 2, "run", "directory", "/notes"],
        ),
        (typescript("export default (input: string) => input"), "in"),
        (typescript("export default { prefix: 'with', run(input) { return this.prefix + input } }"), "within"),
        (typescript("export function run() { setInterval(() => {}, 10) }"), None),
        (python("import threading\ndef run(input): threading.Timer(600, print).start()"), None),
        (python("def run(input): return 1\nif __name__ == '__main__': raise SystemExit"), 1),
    ],
)
def test_run_is_called_in_any_of_its_forms(bare, code, expected):
    assert output_of(call(bare, code, "in", **CALL)) == expected


@pytest.mark.parametrize(
    ("code", "ending", "message"),
    [
        (python("def run(input): raise PermanentError('no')"), "permanent", "no"),
        (python("from toolfleet import RetryableError as R\ndef run(input): raise R('later')"), "retryable", "later"),
        (python("import sys\ndef run(input): sys.exit(2)"), "exited", "exit(2)"),
        (python("def run(input): bytearray(2**60)"), "memory", "Raise its `memory`"),
        (python("def run(input): run(input)"), "raised", "RecursionError"),
        (python("def run(input, config, ctx): ctx.resources['other']"), "raised", "`resources`"),
        (python("import pandas"), "load_failed", "`requirements`"),
        (python("def run(input):\n    import pandas"), "raised", "`requirements`"),
        (python("def main(): pass"), "load_failed", "does not define `run`"),
        (python("x = 1\ndef run(:", origin="a.yaml", first_line=7), "load_failed", "(a.yaml, line 8)"),
        (python("def run(input):\n    a = []\n    a.append(a)\n    return a"), "bad_output", "contains itself"),
        (python("def run(input): return b'x'"), "bad_output", "of type bytes"),
        (python("def run(input): return '\\ud83d'"), "bad_output", "surrogate"),
        (python("import os\ndef run(input): os.write(3, b'oops\\n')"), "bad_output", "file descriptor 3"),
        (typescript("export function run() { throw new PermanentError('no') }"), "permanent", "no"),
        (typescript("export async function run() { throw new RetryableError('later') }"), "retryable", "later"),
        (typescript("export function run() { throw 'text' }"), "raised", 'threw "text"'),
        (typescript("export const run = (i, c, ctx) => ctx.resources.other"), "raised", "`resources`"),
        (typescript("import 'npm:left-pad'"), "load_failed", "`requirements`"),
        (typescript("import 'left-pad'"), "load_failed", "`requirements`"),
        (typescript("function run() {}"), "load_failed", "does not export a function `run`"),
        (typescript("\nlet a = 1\nlet b = = 2", origin="a.yaml", first_line=7), "load_failed", "a.yaml:8:"),
        (typescript("export const run = () => new Promise(() => {})"), "raised", "never settles"),
        (typescript("export const run = () => new Promise(() => setTimeout(() => x))"), "raised", "x is not defined"),
        (typescript("export const run = () => ({ seen: new Set([1]) })"), "bad_output", '"seen" is of type Set'),
        (typescript("export const run = () => [new Response()]"), "bad_output", "of type Response"),
        (typescript("export const run = () => '😀'.slice(0, 1)"), "bad_output", "surrogate"),
    ],
)
def test_each_failure_has_its_ending_and_says_why(bare, code, ending, message):
    result = call(bare, code, **CALL)
    assert result.ending == ending, result
    assert message in result.message


def test_a_typescript_stack_has_the_users_lines_and_its_causes(bare):
    code = typescript(
        """
        interface Unused { a: number }
        export function run() {
          throw new Error("outer", { cause: new TypeError("inner") });
        }
        """,
        origin="my flows/pay.yaml",
        first_line=20,
    )
    lines = call(bare, code).traceback.splitlines()
    assert [line for line in lines if "my flows/pay.yaml:22:" not in line] == [
        "Error: outer",
        "Caused by: TypeError: inner",
    ]
    assert len(lines) == 4


@pytest.mark.parametrize(
    ("code", "place"),
    [
        (
            Code(
                "python",
                "my tools/pay-v1.2.py",
                {
                    "my tools/pay-v1.2.py": "import helper\nfrom .lib import deep\nrun = deep.fail",
                    "my tools/helper.py": "a = 1",
                    "my tools/lib/deep.py": "def fail():\n    raise KeyError",
                },
            ),
            '"my tools/lib/deep.py", line 2',
        ),
        (
            Code(
                "typescript",
                "my tools/#1.ts",
                {
                    "my tools/#1.ts": "export { run } from '../lib/deep.js'",
                    "lib/deep.js": "export function run() {\n  throw new Error()\n}",
                },
            ),
            "(lib/deep.js:2:",
        ),
    ],
)
def test_local_imports_come_along(bare, code, place):
    result = call(bare, code)
    assert result.ending == "raised"
    assert place in result.traceback


def test_a_file_may_have_the_name_of_a_module_that_it_imports(bare):
    code = Code("python", "calendar.py", {"calendar.py": "\ufeffimport calendar\r\nrun = calendar.isleap\r\n"})
    assert output_of(call(bare, code, 2028)) is True


def test_a_file_that_was_left_open_is_written_out(bare, tmp_path):
    code = python("kept = []\ndef run(path):\n    kept.append(open(path, 'w'))\n    kept[0].write('all of it')")
    output_of(call(bare, code, str(tmp_path / "out")))
    assert (tmp_path / "out").read_text() == "all of it"


def test_python_results_are_converted(bare):
    code = python(
        """
        import dataclasses, datetime, decimal
        @dataclasses.dataclass
        class Row:
            price: decimal.Decimal
        def run(input):
            day = datetime.date(2026, 1, 2)
            return [datetime.datetime(2026, 1, 2, 3), Row(decimal.Decimal("1.10")), {day: float("nan")}, (input + 1,)]
        """
    )
    expected = ["2026-01-02T03:00:00", {"price": "1.10"}, {"2026-01-02": None}, [10**30 + 1]]
    assert output_of(call(bare, code, 10**30)) == expected


def test_typescript_results_are_converted(bare):
    code = typescript("export const run = () => [new Date(0), NaN, undefined, 10n ** 30n, { a: undefined }]")
    assert output_of(call(bare, code)) == ["1970-01-01T00:00:00.000Z", None, None, 10**30, {}]


@pytest.mark.parametrize(
    "code",
    [
        python("def run(input, config, ctx):\n    ctx.state = [*ctx.state, input]"),
        typescript("export function run(input, config, ctx) { ctx.state = [...ctx.state, input] }"),
    ],
)
def test_state_goes_in_and_comes_back(bare, code):
    assert call(bare, code, 2, state="[1]").state == "[1,2]"


def test_a_named_function_is_called_with_state_only_if_there_is_one(bare):
    code = python(
        """
        def plain(input): return input
        def counted(input, state): state["calls"] = state.get("calls", 0) + 1
        def destroy(ctx): print("destroyed")
        """
    )
    plain = call(bare, code, 1, action="call", function="plain")
    assert (plain.output, plain.state, plain.log) == ("1", None, "")
    assert call(bare, code, action="call", function="counted", state="{}").state == '{"calls":1}'


@pytest.mark.parametrize(
    "code",
    [
        python("def run(fail): return 1 / (not fail)\nasync def destroy(ctx):\n    print(ctx.run_id)\n    [][0]"),
        typescript(
            """
            export function run(fail: boolean) { if (fail) throw new Error(); return 1 }
            export async function destroy(ctx) { console.log(ctx.runId); throw new Error() }
            """
        ),
    ],
)
@pytest.mark.parametrize(("fail", "ending"), [(False, "returned"), (True, "raised")])
def test_destroy_always_runs_and_its_failure_is_only_logged(bare, code, fail, ending):
    result = call(bare, code, fail, **CALL)
    assert result.ending == ending
    assert result.log.startswith("run\ndestroy failed:")


@pytest.mark.parametrize(
    "code", [python("run = lambda i: 'é' * 50"), typescript("export default () => 'é'.repeat(50)")]
)
def test_a_result_past_the_limit_is_refused(code):
    with opened_sandbox("none", limits=Limits(value_bytes=100)) as sandbox:
        result = call(sandbox, code)
    assert (result.ending, result.message) == ("bad_output", "The tool's result is 102 bytes, and the limit is 100.")


def test_typescript_gets_a_large_integer_whole(sandbox):
    code = typescript("export const run = (input) => [input, `${input.id}`, input.small + 1]")
    input = {"id": 2**53 + 1, "small": 1, "text": ":12345678901234567890", "float": 1e30}
    assert output_of(call(sandbox, code, input)) == [input, str(2**53 + 1), 2]


def test_typescript_can_pass_a_large_integer_on_and_a_large_float_stays_one(sandbox):
    code = typescript("export const run = (input) => [JSON.stringify(input), 1.5e17]")
    assert repr(output_of(call(sandbox, code, [2**53 + 1]))) == f"['[{2**53 + 1}]', 1.5e+17]"


@pytest.mark.parametrize("names", ["input, options, extra", "event, context"])
def test_parameters_may_share_their_names_with_fields(sandbox, names):
    input = dict.fromkeys(names.split(", "), 1)
    assert output_of(call(sandbox, python(f"def run({names}): return 1"), input)) == 1


def test_a_run_that_takes_the_inputs_fields_is_told_so_before_it_runs(sandbox):
    result = call(sandbox, python("def run(name, age): pass"), {"name": "Ada", "age": 36})
    assert result.ending == "load_failed" and "def run(input)" in result.message
