"""Runs one call of a Python tool, in the supervisor's child."""

from __future__ import annotations

import builtins
import gc
import io
import json
import os
import select
import site
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import ModuleType

from . import api, failures, values, wire
from .wire import REPLY_FD, Outcome, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PACKAGE = "__tool__"
_SPARE_SECONDS = 0.1
_IDLE_SECONDS = 2.0
_COMMON_MODULES = ("asyncio", "datetime", "decimal", "pathlib", "traceback", "typing")


class Context:
    """The third argument of `run`."""

    def __init__(self, call: dict[str, Any], state: bytes) -> None:
        self.idempotency_key: str = call["idempotency_key"]
        self.attempt: int = call["attempt"]
        self.run_id: str = call["run_id"]
        self.resources = api.Resources(call["resources"])
        self.state: Any = json.loads(state) if state else None


class _Loop:
    """One event loop for `run` and `destroy`, made only if they need it."""

    def __init__(self) -> None:
        self._loop: Any = None

    def settle(self, value: Any) -> Any:
        if not isinstance(value, Awaitable):
            return value
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(value)


def serve(settings: Settings) -> None:
    pid = os.getpid()
    os.set_inheritable(REPLY_FD, False)
    _prepare_interpreter(settings)
    _import_ahead(settings.preload)
    os.write(REPLY_FD, b"\n")
    # These would slow every start, but cost nothing once the worker has gone quiet.
    if not select.select([0], [], [], _SPARE_SECONDS)[0]:
        _rehearse(settings)
    if not select.select([0], [], [], _IDLE_SECONDS)[0]:
        _import_ahead(_COMMON_MODULES)
    request = wire.unpack(sys.stdin.buffer.read())
    if request is None:
        return
    call, (input, state) = request
    gc.freeze()  # from here on, the collector sees only what the tool makes
    outcome = _perform(call, input, state, settings)
    _flush_files()
    if os.getpid() == pid:  # a process that the tool forked has no say
        header = {"ending": outcome.ending, "message": outcome.message, "traceback": outcome.traceback}
        wire.write_all(REPLY_FD, wire.pack(header, outcome.output, outcome.state))
        time.sleep(1)  # The supervisor ends it.
    os._exit(0)


def _rehearse(settings: Settings) -> None:
    call = {"action": "run", "folder": os.path.dirname(__file__), "entry": "rehearsal.py", "env": {}, "resources": {}}
    unset = dict.fromkeys(("idempotency_key", "attempt", "run_id", "has_neighbours", "class_name", "config"))
    outcome = _perform(call | unset, b'{"count": 1}', b"", settings)
    wire.unpack(wire.pack({"ending": outcome.ending}, outcome.output))
    del sys.modules[f"{_PACKAGE}.rehearsal"]  # The tool may have a file of that name.


def _prepare_interpreter(settings: Settings) -> None:
    # Unbuffered, so that the log is whole even if the tool is killed.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(fd, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for fd in (1, 2)
    )
    sys.argv = ["tool"]
    sys.modules["toolfleet"] = api
    vars(api)["__getattr__"] = _stand_in
    vars(builtins).update(PermanentError=api.PermanentError, RetryableError=api.RetryableError)
    site.setquit()
    if settings.layer:
        _add_to_path(settings.layer)
        site.addsitedir(settings.layer)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (settings.layer, os.environ.get("PYTHONPATH"))))


def _add_to_path(*folders: str) -> None:
    """Behind only the standard library, whose modules must not depend on what happened to be imported ahead."""
    at = next((number + 1 for number, folder in enumerate(sys.path) if folder.endswith("lib-dynload")), 0)
    sys.path[at:at] = folders


def _import_ahead(modules: list[str] | tuple[str, ...]) -> None:
    for module in modules:
        with suppress(Exception):  # if the tool does import it, it gets the error with its own line
            __import__(module)


def _flush_files() -> None:
    """What Python does at exit for files that were left open. The tool is killed as soon as it has replied."""
    buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for file in [each for each in gc.get_objects() if type(each) in buffered]:
        with suppress(OSError, ValueError):  # it is closed
            if file.writable():
                file.flush()


def _perform(call: dict[str, Any], input: bytes, state: bytes, settings: Settings) -> Outcome:
    try:
        os.environ.update(call["env"])
        time.tzset()
        context = Context(call, state)
        module = _load(call)
        act = _action(call, module, json.loads(input), context)
    except BaseException as error:
        return failures.of_loading(error, call)

    loop = _Loop()
    try:
        outcome = _returned(loop.settle(act()), context if state else None, settings.value_bytes)
    except BaseException as error:
        outcome = failures.of_call(error, call, json.loads(input))
    if call["action"] == "run" and callable(destroy := getattr(module, "destroy", None)):
        try:
            loop.settle(destroy(*[context][: _arity(destroy)]))
        except BaseException as error:
            # The effect has happened. Failing the call now would have it repeated.
            print(f"destroy failed:\n{failures.of_running(error, call).traceback}", file=sys.stderr)
    return outcome


def _load(call: dict[str, Any]) -> ModuleType:
    """Run the entry as a module of a package, so that both relative and plain imports find its neighbours."""
    path = f"{call['folder']}/{call['entry']}"
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [call["folder"]]
    name = f"{_PACKAGE}.{call['entry'].removesuffix('.py').replace('.', '_').replace('/', '.')}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = path, name.rpartition(".")[0]
    if call["has_neighbours"]:
        _add_to_path(os.path.dirname(path), call["folder"])
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec", dont_inherit=True), vars(module))
    return module


def _action(call: dict[str, Any], module: ModuleType, input: Any, context: Context) -> Callable[[], Any]:
    name = call["function"] if call["action"] == "call" else call["class_name"] or "run"
    target: Any = getattr(module, name, None)
    if not callable(target):
        raise failures.NotATool(f"{call['origin'] or call['entry']} does not define `{name}`.")
    if call["action"] == "describe":
        return lambda: api.describe(target)
    if call["action"] == "call":
        return lambda: target(input) if context.state is None else target(input, context.state)
    if call["class_name"]:
        return lambda: api.call_class(target, input, context.resources)
    # With one such parameter it may be meant. With more, it would run on the config and the context.
    if len(fields := failures.fields_taken(getattr(target, "__code__", None), input)) > 1:
        raise failures.NotATool(failures.whole_input_advice(fields[0]))
    return lambda: target(*[input, call["config"], context][: _arity(target)])


def _arity(function: Any) -> int:
    """How many positional arguments it can take."""
    takes_any_number = 0x04
    if type(function) is type(_arity) and not hasattr(function, "__wrapped__"):
        code = function.__code__
        return sys.maxsize if code.co_flags & takes_any_number else int(code.co_argcount)

    from inspect import Parameter, signature  # too slow to import for a plain function

    kinds = [parameter.kind for parameter in signature(function).parameters.values()]
    return sys.maxsize if Parameter.VAR_POSITIONAL in kinds else sum(kind < Parameter.VAR_POSITIONAL for kind in kinds)


def _returned(value: object, stateful: Context | None, limit: int) -> Outcome:
    try:
        output = values.encode(value)
        state = values.encode(stateful.state) if stateful else b""
    except RecursionError:
        return Outcome("bad_output", "The tool's result is not JSON: it contains itself, or is nested too deep.")
    except (TypeError, ValueError) as error:
        return Outcome("bad_output", f"The tool's result is not JSON: {error}.")
    if (size := max(len(output), len(state))) > limit:
        return Outcome("bad_output", f"The tool's result is {size} bytes, and the limit is {limit}.")
    return Outcome("returned", output=output, state=state)


def _stand_in(name: str) -> type:
    """A program that deploys its own tool classes imports `Client` in the same file, and must still load here."""
    if not name[:1].isupper():
        raise AttributeError(f"module 'toolfleet' has no attribute {name!r} inside a sandbox")

    def refuse(*_: object, **__: object) -> None:
        raise api.PermanentError(f'toolfleet.{name} is not in a sandbox. Use it under `if __name__ == "__main__":`.')

    return type(name, (Exception,), {"__init__": refuse})
