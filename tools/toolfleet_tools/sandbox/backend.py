"""What a back end provides. Pooling, host lists and clean-up are the same for all, and are built on this."""

from collections.abc import Iterable
from typing import Protocol

from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError
from toolfleet_tools.sandbox.contract import Result, SandboxName
from toolfleet_tools.sandbox.frames import Transcript
from toolfleet_tools.sandbox.launch import Plan

START_SECONDS = 120.0
"""The longest wait for a supervisor to be ready, with its libraries imported."""
GRACE_SECONDS = 10.0
"""How long a supervisor may overrun a deadline or a stop before it is killed from outside."""

LOST = Result("lost", message="The tool's sandbox ended without a result.")
DETACHED = Result("detached")
OVERDUE = Result("timeout", message="The tool's sandbox stopped answering, and was killed past its deadline.")


class Box(Protocol):
    """A connection to one supervisor. `stop` and `release` come from other threads."""

    def await_ready(self) -> float:
        """The supervisor's clock. Raises as `Sandbox.take` does."""

    def is_waiting(self) -> bool:
        """It is alive and can be reached. Costs no round trip."""

    def write(self, request: bytes) -> bool:
        """False if the request certainly did not arrive whole."""

    def wait(self, deadline: float) -> Result:
        """`deadline` is on `time.monotonic`."""

    def stop(self) -> None: ...

    def release(self) -> None:
        """Close our ends, which wakes whoever waits."""


class Backend(Protocol):
    @property
    def name(self) -> SandboxName: ...

    @property
    def engine(self) -> str: ...

    def launch(self, plan: Plan) -> Box: ...

    def adopt(self, container_id: str) -> Box: ...

    def containers(self) -> Iterable[tuple[str, str]]:
        """The worker and id of each container of this installation."""

    def remove(self, container_id: str) -> None:
        """Kill it if need be. One that is gone already is fine. Raises `UnavailableError`."""

    def is_healthy(self) -> bool: ...

    def close(self) -> None: ...


def start_failure(transcript: Transcript, reason: str = "") -> ToolfleetError:
    if result := transcript.result:  # the supervisor works, so the fault lies in what the tool asked for
        return InvalidError(f"The tool's interpreter could not start. {result.message}\n{result.log[-2000:]}".strip())
    return UnavailableError(f"The sandbox did not start: {transcript.noise or reason or 'it gave no reason'}")
