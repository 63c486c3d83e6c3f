"""Errors that only the clients raise."""

from collections.abc import Sequence

from toolfleet.terminal.text import failure_text
from toolfleet_language.errors import ToolfleetError, UnavailableError
from toolfleet_scheduler.views import RunView


class RunFailed(ToolfleetError):
    """The run failed or was cancelled."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self.run = run
        self.status = run.status
        self.error = run.error

    def __str__(self) -> str:
        return failure_text(self.run)


class StartUnconfirmedError(UnavailableError):
    """No answer came, so the runs may or may not exist. Starting them again under `ids` is safe."""

    def __init__(self, reason: str, ids: Sequence[str]) -> None:
        super().__init__(reason, ids)
        self.ids = list(ids)

    def __str__(self) -> str:
        again = f'id="{self.ids[0]}"' if len(self.ids) == 1 else "ids=error.ids"
        return f"{self.args[0]}\nThe start may or may not have been recorded. To repeat it safely, pass {again}."
