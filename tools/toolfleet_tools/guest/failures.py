"""A Python tool's exception, told in terms of the user's own files."""

from __future__ import annotations

import os

from . import api
from .wire import Outcome

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_TEXT = 2**16
_ENDINGS = ((api.PermanentError, "permanent"), (api.RetryableError, "retryable"), (MemoryError, "memory"))


class NotATool(Exception):
    """The code lacks what was to be called."""


def of_loading(error: BaseException, call: dict[str, Any]) -> Outcome:
    if isinstance(error, NotATool):
        return Outcome("load_failed", str(error))
    outcome = of_running(error, call)
    return outcome if outcome.ending == "memory" else Outcome("load_failed", outcome.message, outcome.traceback)


def of_call(error: BaseException, call: dict[str, Any], input: Any) -> Outcome:
    outcome = of_running(error, call)
    advice = _input_advice(error, input) if isinstance(input, dict) and outcome.ending == "raised" else ""
    return outcome.saying(f"{outcome.message}\n{advice}") if advice else outcome


def of_running(error: BaseException, call: dict[str, Any]) -> Outcome:
    ending = next((ending for kind, ending in _ENDINGS if isinstance(error, kind)), "raised")
    report = _report(error, call)
    message = f"{type(error).__name__}: {report}".removesuffix(": ")
    if ending in ("permanent", "retryable"):
        message = str(report) or message
    elif isinstance(error, SystemExit):
        ending, message = "exited", f"The tool called exit({error.code!r}) before it returned a result."
    elif isinstance(error, SyntaxError) and error.filename and error.lineno:
        message = f"{type(error).__name__}: {error.msg} ({report.filename}, line {report.lineno})"
    elif isinstance(error, ModuleNotFoundError):
        message += ". Add the package that provides it to the tool's `requirements`."
    elif isinstance(error, KeyError) and _read_a_variable(error):
        name = error.args[0]
        message += f'\nA tool sees only the variables that it names. Add `env: {{{name}: "{{{{ env.{name} }}}}"}}`.'
    elif isinstance(error, FileNotFoundError) and not call["resources"]:
        message += "\nA tool sees none of your files or programs. Give it a `directory` in `resources`, or an `image`."
    traceback = "".join(report.format()).replace(f"{api.__name__}.", "").replace("__tool__.", "")
    return Outcome(ending, message[:_LONGEST_TEXT], traceback[:_LONGEST_TEXT])


def _functions(error: BaseException) -> list[Any]:
    """The code of each function that the error passed through."""
    from traceback import walk_tb

    return [frame.f_code for frame, _ in walk_tb(error.__traceback__)]


def _read_a_variable(error: BaseException) -> bool:
    return type(os.environ).__getitem__.__code__ in _functions(error)


def _input_advice(error: BaseException, input: dict[str, Any]) -> str:
    if isinstance(error, KeyError) and not input and not _read_a_variable(error):
        return 'Its input was empty. A tool gets only its task\'s `with`, as in `with: {name: "{{ input.name }}"}`.'
    if isinstance(error, AttributeError) and isinstance(error.obj, dict) and error.name in error.obj:
        return f'The input is a plain dict: write ["{error.name}"] for .{error.name}.'
    run = next((code for code in _functions(error) if code.co_name == "run"), None)
    fields = fields_taken(run, input)
    return whole_input_advice(fields[0]) if fields and isinstance(error, TypeError | AttributeError) else ""


def fields_taken(run: Any, input: Any) -> list[str]:
    """Those of the input that the code of `run` names as its parameters, as `def run(name, age)` does."""
    names = run.co_varnames[: run.co_argcount] if run and isinstance(input, dict) else ()
    fields = [name for name in names if name in input and name not in ("input", "config", "ctx", "context")]
    return fields if fields[:1] == list(names[:1]) else []


def whole_input_advice(field: str) -> str:
    return f'`run` gets its whole input as one dict. Write `def run(input):`, and read input["{field}"].'


def _report(error: BaseException, call: dict[str, Any]) -> Any:
    from traceback import TracebackException

    report = TracebackException.from_exception(error)
    pending: list[Any] = [report]
    while pending:
        part = pending.pop()
        pending += filter(None, (part.__cause__, part.__context__, *(getattr(part, "exceptions", None) or ())))
        part.stack[:] = [frame for frame in part.stack if frame.filename.startswith(call["folder"])]
        for frame in part.stack:
            frame.filename, shift = _place(frame.filename, call)
            frame.lineno += shift
            frame.end_lineno = frame.end_lineno and frame.end_lineno + shift
        if getattr(part, "filename", None) and part.lineno:  # a syntax error
            part.filename, shift = _place(part.filename, call)
            part.lineno = str(int(part.lineno) + shift)
            part.end_lineno = part.end_lineno and str(int(part.end_lineno) + shift)
    return report


def _place(path: str, call: dict[str, Any]) -> tuple[str, int]:
    """The file as its author knows it, and how far down that file the code begins."""
    name = path.removeprefix(f"{call['folder']}/")
    return (call["origin"], call["first_line"] - 1) if name == call["entry"] and call["origin"] else (name, 0)
