"""A durable worker fleet for AI agents and their tools."""

# Each name is imported when first used, since every command and every tool file imports this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolfleet.api.errors import ForbiddenError, TooLargeError, UnauthorizedError
    from toolfleet.client.asynchronous import AsyncClient
    from toolfleet.client.blocking import Client, Run
    from toolfleet.client.errors import RunFailed, StartUnconfirmedError
    from toolfleet.client.runs import AsyncRun
    from toolfleet.planning import Plan, PlanError
    from toolfleet.settings import Settings
    from toolfleet_language.errors import DefinitionError, InvalidError, SchemaError, ToolfleetError, UnavailableError
    from toolfleet_scheduler.planner.draft import ConflictError, NotFoundError
    from toolfleet_scheduler.views import RunEvent, RunView
    from toolfleet_tools.guest.api import PermanentError, ResourceHandle, RetryableError, ScriptTool

_EXPORTS = {
    "toolfleet.api.errors": ("ForbiddenError", "TooLargeError", "UnauthorizedError"),
    "toolfleet.client.asynchronous": ("AsyncClient",),
    "toolfleet.client.blocking": ("Client", "Run"),
    "toolfleet.client.errors": ("RunFailed", "StartUnconfirmedError"),
    "toolfleet.client.runs": ("AsyncRun",),
    "toolfleet.planning": ("Plan", "PlanError"),
    "toolfleet.settings": ("Settings",),
    "toolfleet_language.errors": (
        "DefinitionError",
        "InvalidError",
        "SchemaError",
        "ToolfleetError",
        "UnavailableError",
    ),
    "toolfleet_scheduler.planner.draft": ("ConflictError", "NotFoundError"),
    "toolfleet_scheduler.views": ("RunEvent", "RunView"),
    "toolfleet_tools.guest.api": ("PermanentError", "ResourceHandle", "RetryableError", "ScriptTool"),
}
__all__ = [
    "AsyncClient", "AsyncRun", "Client", "ConflictError", "DefinitionError", "ForbiddenError", "InvalidError",
    "NotFoundError", "PermanentError", "Plan", "PlanError", "ResourceHandle", "RetryableError", "Run", "RunEvent",
    "RunFailed", "RunView", "SchemaError", "ScriptTool", "Settings", "StartUnconfirmedError", "TooLargeError",
    "ToolfleetError", "UnauthorizedError", "UnavailableError",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'toolfleet' has no attribute {name!r}")
