"""What a tool's code imports from `toolfleet`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Awaitable, Callable, Mapping, Sequence
    from pathlib import Path
    from typing import Any, ClassVar, Generic, NoReturn, TypeVar

    In = TypeVar("In")
    Out = TypeVar("Out")
else:
    In = Out = object

    class Generic:
        __class_getitem__ = classmethod(type(list[int]))


# A sandbox has no `toolfleet_tools`: it loads this file under another name.
_IN_SANDBOX = not __name__.startswith("toolfleet_tools.")
_SQLITE_BUSY_SECONDS = 60.0


class PermanentError(Exception):
    """The call failed with no effect, and trying again will not help."""


class RetryableError(Exception):
    """The call failed with no effect, and may succeed later."""


class ResourceHandle:
    """An outside system, as the profile binds it."""

    def __init__(self, name: str, kind: str, config: Mapping[str, Any]) -> None:
        self.name = name
        self.kind = kind
        self.config = dict(config)

    def __repr__(self) -> str:
        return f"ResourceHandle(name={self.name!r}, kind={self.kind!r})"

    @property
    def path(self) -> Path:
        """The folder of a `directory`, or the file of a `sqlite` database."""
        from pathlib import Path

        self._require("path", "directory", "sqlite")
        return Path(self.config["path"])

    def sqlite_connect(self, **options: Any) -> sqlite3.Connection:
        """A new connection, which waits for other calls' writes. `options` go to `sqlite3.connect`."""
        import sqlite3

        self._require("sqlite_connect()", "sqlite")
        connection: sqlite3.Connection = sqlite3.connect(
            self.config["path"], **{"timeout": _SQLITE_BUSY_SECONDS, **options}
        )
        if self.config.get("journal_mode") == "truncate":
            _keep_journal_file(connection)
        return connection

    def _require(self, feature: str, *kinds: str) -> None:
        if self.kind not in kinds:
            raise TypeError(
                f'resource "{self.name}" is bound as {self.kind}, and only {" or ".join(kinds)} has .{feature}. '
                "Check its .kind, and use its .config."
            )


def _keep_journal_file(connection: sqlite3.Connection) -> None:
    """Make do with a journal that is mounted by itself, so that it cannot be deleted and no file can join it."""
    import sqlite3

    def ignore_journal_mode(action: int, name: str | None, value: str | None, *_: str | None) -> int:
        sets_mode = action == sqlite3.SQLITE_PRAGMA and (name or "").lower() == "journal_mode" and value
        return sqlite3.SQLITE_IGNORE if sets_mode else sqlite3.SQLITE_OK

    # Setting the mode first rolls back what a killed call left, and then deletes the journal unless this is on.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.execute("PRAGMA journal_mode = TRUNCATE")
    connection.execute("PRAGMA locking_mode = NORMAL")
    connection.execute("PRAGMA schema_version").fetchall()  # The next read lets go of the lock.
    connection.set_authorizer(ignore_journal_mode)


class UndeclaredResourceError(KeyError):
    """A tool asked for a resource that is not among its `resources`."""

    def __str__(self) -> str:
        return str(self.args[0])


class Resources(dict[str, ResourceHandle]):
    """The resources that a tool declares, by name."""

    def __init__(self, bindings: Mapping[str, Any]) -> None:
        super().__init__(
            {name: ResourceHandle(name, bound["kind"], bound.get("config", {})) for name, bound in bindings.items()}
        )

    def __missing__(self, name: str) -> NoReturn:
        raise UndeclaredResourceError(
            f'this tool did not declare the resource "{name}" (it has: {", ".join(self) or "none"}). '
            "Add it to the tool's `resources`."
        )


class ScriptTool(Generic[In, Out]):
    """A tool whose schemas are its two pydantic models. Define `execute(self, input)` or `(self, input, resources)`."""

    name: ClassVar[str] = ""
    description: ClassVar[str] = ""
    resources: ClassVar[Sequence[str]] = ()
    execute: Callable[..., Out | Awaitable[Out]]

    @classmethod
    def run(cls, arguments: Sequence[str] | None = None) -> None:
        """Act as a command. In a sandbox this does nothing, because the sandbox makes the call."""
        if not _IN_SANDBOX:
            from toolfleet_tools.guest.command_line import main

            main(cls, arguments)


def models_of(cls: type[ScriptTool[Any, Any]]) -> tuple[Any, Any]:
    """The `In` and `Out` of a class, which may come from one that it inherits from."""
    from typing import get_args, get_origin

    for ancestor in cls.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            if ScriptTool in getattr(get_origin(base), "__mro__", ()) and len(get_args(base)) == 2:
                return get_args(base)
    raise TypeError(f"{cls.__name__} must name its models: class {cls.__name__}(ScriptTool[Input, Output])")


def describe(cls: type[ScriptTool[Any, Any]]) -> dict[str, Any]:
    """What a class says of itself, as the fields of a `ClassTool`."""
    import inspect
    import re

    from pydantic import TypeAdapter

    input_model, output_model = models_of(cls)
    if not callable(getattr(cls, "execute", None)):
        raise TypeError(f"{cls.__name__} needs a method: def execute(self, input)")
    if isinstance(cls.resources, str) or not all(isinstance(name, str) for name in cls.resources):
        raise TypeError(f'{cls.__name__}.resources must be a list of names, such as ["notes_db"]')
    return {
        "name": cls.name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower(),
        "description": cls.description or inspect.cleandoc(cls.__doc__ or ""),
        "input_schema": TypeAdapter(input_model).json_schema(),
        "output_schema": TypeAdapter(output_model).json_schema(mode="serialization"),
        "resources": list(cls.resources),
    }


def call_class(cls: type[ScriptTool[Any, Any]], input: Any, resources: Resources) -> Any:
    """Call `execute` with JSON data. Returns JSON data, or an awaitable of it if `execute` is async."""
    import inspect

    from pydantic import TypeAdapter

    input_model, output_model = models_of(cls)
    parsed = parse(input_model, input, "input")

    def dump(output: Any) -> Any:
        # A wrong output passes through, to fail the step's schema check: an error here would be retried.
        return TypeAdapter(output_model).dump_python(
            output, mode="json", by_alias=True, warnings=False, fallback=_plain
        )

    async def finish(pending: Awaitable[Any]) -> Any:
        return dump(await pending)

    execute = cls().execute
    output = execute(parsed, resources) if len(inspect.signature(execute).parameters) > 1 else execute(parsed)
    return finish(output) if inspect.isawaitable(output) else dump(output)


def parse(model: Any, data: Any, what: str) -> Any:
    """JSON data as an instance of `model`. The error leaves the values out, as one may be a secret."""
    from pydantic import TypeAdapter, ValidationError
    from pydantic_core import to_json

    try:
        return TypeAdapter(model).validate_json(to_json(data))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, (what, *fault['loc'])))}: {fault['msg']}" for fault in error.errors())
        raise PermanentError("; ".join(faults)) from None


def _plain(value: Any) -> Any:
    """numpy's scalars and arrays, which pydantic does not know."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"the output holds a {type(value).__name__}, which is not JSON")
