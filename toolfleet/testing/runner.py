"""Mocked runs for tests that are written in Python."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock

import msgspec

from toolfleet.building import build
from toolfleet.settings import Settings, read_settings
from toolfleet.testing.bench import Bench
from toolfleet.testing.cases import Case
from toolfleet.testing.results import RunResult
from toolfleet.testing.rig import open_rig
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.testing import Expectation, Test, TestApproval, TestSignal
from toolfleet_language.errors import InvalidError
from toolfleet_language.project import project_root


class _Signal(TestSignal, frozen=True, forbid_unknown_fields=True):
    pass


class _Approval(TestApproval, frozen=True, forbid_unknown_fields=True):
    """A misspelt `approve: False` would approve."""


class WorkflowRunner:
    def __init__(self, bench: Bench, settings: Settings, folder: Path) -> None:
        self._bench = bench
        self._settings = settings
        self._folder = folder
        self._lock = Lock()

    def __call__(
        self,
        path: str | Path,
        input: Json = None,
        *,
        workflow: str | None = None,
        scenario: str | None = None,
        profile: str | None = None,
        signals: Sequence[Mapping[str, Json]] = (),
        approvals: Mapping[str, Sequence[Mapping[str, Json]]] | None = None,
        until_waiting: bool = False,
    ) -> RunResult:
        """A run that fails or waits is a result. One that cannot be played raises `InvalidError`."""
        path = self._folder / path
        bundle = build(path, self._settings, profile=profile)
        try:
            sent = msgspec.convert(signals, tuple[_Signal, ...])
            answers = msgspec.convert(approvals or {}, dict[str, tuple[_Approval, ...]])
        except msgspec.ValidationError as error:
            raise InvalidError(f"`signals` or `approvals` cannot be read: {error}") from None
        expect = Expectation("waiting" if until_waiting else None)
        test = Test("pytest", scenario, profile, input, sent, dict(answers), expect)
        with self._lock:
            [played] = self._bench.play([Case(bundle, _chosen(bundle, workflow), test, project_root(path))])
        if played.trouble:
            raise InvalidError(played.trouble)
        if played.unused and played.result.status == "succeeded":
            raise InvalidError(f"The test gives {played.unused[0]}, but nothing waited for it.")
        return played.result


@contextmanager
def open_runner(folder: Path) -> Iterator[WorkflowRunner]:
    """Paths are relative to `folder`."""
    settings = read_settings()
    with open_rig(settings) as rig, closing(Bench(rig)) as bench:
        yield WorkflowRunner(bench, settings, folder)


def _chosen(bundle: Bundle, workflow: str | None) -> str:
    if workflow is None and len(bundle.workflows) == 1:
        return next(iter(bundle.workflows))
    if workflow is None or workflow not in bundle.workflows:
        names = ", ".join(bundle.workflows) or "none"
        raise InvalidError(f'Choose a workflow of project "{bundle.project}" with workflow=. It has: {names}.')
    return workflow
