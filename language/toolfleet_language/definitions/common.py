"""Pieces that tools, agents and tasks share."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

Json: TypeAlias = Any
Schema: TypeAlias = dict[str, Any]
Template: TypeAlias = Any
"""JSON whose strings may hold `{{ ... }}`."""
Expression: TypeAlias = str
"""One expression, without braces."""

DEFAULT_QUEUE = "celery"


class Value(Struct, frozen=True, omit_defaults=True):
    """Immutable data that is stored as JSON."""


class Retry(Value, frozen=True):
    attempts: int = 3
    backoff: Literal["exponential", "linear", "fixed"] = "exponential"
    interval: float = 1.0
    max_interval: float = 60.0


class Concurrency(Value, frozen=True):
    limit: int
    key: Template = None


class Budget(Value, frozen=True):
    tokens: int | None = None
    usd: float | None = None
    on_spent: Literal["wait", "fail"] | None = None
    """None is `fail` in a scheduled run and `wait` in any other."""


class Policy(Value, frozen=True):
    """How one tool call or model turn is tried."""

    retry: Retry = Retry()
    timeout: float = 300.0
    queue: str = DEFAULT_QUEUE
