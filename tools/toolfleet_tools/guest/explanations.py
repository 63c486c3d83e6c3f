"""Why a call ended without a result, and what to do about it."""

import signal

from .watchdog import oom_kills
from .wire import PROCESS_LIMIT, Outcome, Settings

_PROCESS_RULE = f"A tool may have at most {PROCESS_LIMIT} processes and threads."
_NO_NETWORK = (
    "Network is unreachable",
    "Temporary failure in name resolution",
    "Name or service not known",
    "dns error",
)
_NO_PROCESS = ("BlockingIOError: [Errno 11]", "can't start new thread", "os error 11)")
_NETWORK_RULES = {
    "none": "This tool has no network. List the hosts that it needs, as in `network: [api.example.com]`.",
    "listed": "Listed hosts are reached through the proxy in HTTPS_PROXY. Other connections need `network: full`.",
}


def timeout(seconds: float) -> Outcome:
    return Outcome("timeout", f"The tool did not finish within {seconds:g}s. Raise its `timeout` if it needs longer.")


def breach(limit: str, settings: Settings) -> Outcome:
    if limit == "processes":
        return Outcome("exited", f"The tool was stopped for starting too many processes. {_PROCESS_RULE}")
    size = f"{settings.memory / 2**20:g} MiB"
    return Outcome("memory", f"The tool ran out of its {size} of memory. Raise its `memory` if it needs more.")


def death(status: int, settings: Settings) -> Outcome:
    if status == -signal.SIGKILL and not settings.needs_watchdog and oom_kills():
        return breach("memory", settings)
    how = f"exited with code {status}" if status >= 0 else f"died of signal {-status} ({signal.strsignal(-status)})"
    return Outcome("exited", f"The tool {how} before it returned a result.")


def with_advice(outcome: Outcome, refusals: str, settings: Settings) -> Outcome:
    """Name the sandbox's rule behind an error, since the error itself cannot."""
    if outcome.ending == "returned":
        return outcome
    if outcome.ending == "memory":
        outcome = outcome.saying(breach("memory", settings).message)
    error = outcome.message + outcome.traceback
    advice = refusals
    if not advice and any(sign in error for sign in _NO_NETWORK):
        advice = _NETWORK_RULES.get(settings.network, "")
    if not advice and any(sign in error for sign in _NO_PROCESS):
        advice = _PROCESS_RULE
    return outcome.saying(f"{outcome.message}\n{advice}".strip())
