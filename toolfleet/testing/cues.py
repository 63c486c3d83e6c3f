"""Playing the outside world: a test's signals and approvals, each given when a step waits for it."""

from collections.abc import Iterable
from contextlib import suppress

from toolfleet.testing.steps import Step
from toolfleet_language.definitions.testing import Test, TestApproval
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import as_text
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.draft import ConflictError
from toolfleet_scheduler.planner.node import Node

BY = "the test"


class Cues:
    def __init__(self, test: Test, operations: Operations) -> None:
        self._operations = operations
        self._signals = list(test.signals)
        self._approvals = {name: list(answers) for name, answers in test.approvals.items()}

    def give(self, steps: Iterable[Step]) -> bool:
        """Whether any was given. Raises `InvalidError` for one that its step cannot take."""
        gave = False
        for step in steps:
            with suppress(ConflictError):  # A timer ended its wait just now.
                if step.view.waits_for == "signal":
                    gave |= self._signal(step)
                elif step.view.waits_for in ("approval", "question"):
                    gave |= self._approve(step)
        return gave

    def unused(self) -> list[str]:
        signals = [f'the signal "{signal.name}"' for signal in self._signals]
        return signals + [f'an approval of "{name}"' for name, left in self._approvals.items() for _ in left]

    def _signal(self, step: Step) -> bool:
        # Read anew, since a signal for an earlier step of this run may have gone to this one.
        blocker = Node(self._operations.store.view(), step.ref).step.blocker
        for number, signal in enumerate(self._signals):
            if blocker is not None and signal.name == blocker.detail:
                self._operations.signal(step.ref.run, signal.name, BY, signal.payload)
                del self._signals[number]
                return True
        return False

    def _approve(self, step: Step) -> bool:
        for name in (step.view.task, step.view.target):
            if answers := self._approvals.get(name):
                try:
                    self._answer(step, answers[0])
                except ConflictError:
                    raise
                except InvalidError as error:
                    reason = str(error).removesuffix(" Give it with --output.")
                    raise InvalidError(f'The approval of "{name}" cannot be used. {reason}') from None
                del answers[0]
                return True
        return False

    def _answer(self, step: Step, answer: TestApproval) -> None:
        run, path = step.ref
        if not answer.approve:
            self._operations.reject(run, BY, path)
        elif step.view.waits_for == "question":
            self._operations.answer(run, as_text(answer.output), BY, path)
        else:
            self._operations.approve(run, BY, path, answer.output)
