"""A Python tool's exception, told in terms of the user's own files."""

from typing import Any

from . import api
from .wire import Outcome

_LONGEST_TEXT = 2**16
_ENDINGS = ((api.PermanentError, "permanent"), (api.RetryableError, "retryable"), (MemoryError, "memory"))


class NotATool(Exception):
    """The code lacks what was to be called."""


def of_loading(error: BaseException, call: dict[str, Any]) -> Outcome:
    if isinstance(error, NotATool):
        return Outcome("load_failed", str(error))
    outcome = of_running(error, call)
    return outcome if outcome.ending == "memory" else outcome._replace(ending="load_failed")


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
    traceback = "".join(report.format()).replace(f"{api.__name__}.", "").replace("__tool__.", "")
    return Outcome(ending, message[:_LONGEST_TEXT], traceback[:_LONGEST_TEXT])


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
