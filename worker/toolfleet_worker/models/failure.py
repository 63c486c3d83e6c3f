"""Why a model gave no reply."""

from typing import Literal, TypeAlias

from toolfleet_language.definitions.agents import KEY_VARIABLES, Model

FailureKind: TypeAlias = Literal["auth", "quota", "rejected", "context_window", "rate_limit", "unavailable", "timeout"]


class ModelFailure(Exception):
    """Its message is for the user, and holds no key."""

    def __init__(
        self, message: str, kind: FailureKind, *, retry_after: float | None = None, may_have_spent: bool = True
    ) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.retry_after = retry_after
        self.may_have_spent = may_have_spent
        """False only if the provider surely billed nothing."""

    @property
    def retryable(self) -> bool:
        return self.kind in ("rate_limit", "unavailable", "timeout")


def misconfigured(model: Model, problem: str, kind: FailureKind = "rejected") -> ModelFailure:
    """A failure found before anything was sent."""
    return ModelFailure(f'Model "{model.label}" {problem}', kind, may_have_spent=False)


def key_advice(model: Model) -> str:
    variable = KEY_VARIABLES.get(model.provider)
    return f"Set the model's api_key, or the variable that it reads{f' (by default {variable})' if variable else ''}."
