"""Calls that we make in a sandbox on our own account, outside any run."""

from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_tools.sandbox.contract import Environment, Request, Sandbox


def run_errand(sandbox: Sandbox, environment: Environment, request: Request, failure: str) -> str:
    """The call's output, as JSON text."""
    container = sandbox.take(environment)
    try:
        container.send(request)
        result = container.result()
    finally:
        container.discard()
    if result.ending == "returned":
        return result.output
    message = f"{failure}: {result.message or result.ending}"
    raise UnavailableError(message) if result.ending in ("lost", "not_started") else InvalidError(message)
