"""How errors cross HTTP, in both directions."""

from typing import Literal, TypeAlias

from toolfleet_language.errors import InvalidError, SchemaError, ToolfleetError, UnavailableError
from toolfleet_scheduler.planner.draft import ConflictError, NotFoundError
from toolfleet_scheduler.views import View


class UnauthorizedError(ToolfleetError):
    """The token or signature is missing, wrong or revoked."""


class ForbiddenError(ToolfleetError):
    """The token's role does not allow this."""


class TooLargeError(InvalidError):
    """The request's body is over the limit."""


Kind: TypeAlias = Literal[
    "invalid", "unauthorized", "forbidden", "not_found", "conflict", "too_large", "schema", "unavailable", "internal"
]
KINDS: dict[Kind, tuple[int, type[ToolfleetError]]] = {
    "unauthorized": (401, UnauthorizedError),
    "forbidden": (403, ForbiddenError),
    "not_found": (404, NotFoundError),
    "conflict": (409, ConflictError),
    "too_large": (413, TooLargeError),
    "schema": (422, SchemaError),
    "invalid": (400, InvalidError),
    "unavailable": (503, UnavailableError),
    "internal": (500, ToolfleetError),
}
"""Each kind's status code and class. A class comes before its base."""


class Fault(View, frozen=True):
    kind: Kind
    message: str


class Refusal(View, frozen=True):
    error: Fault

    @classmethod
    def of(cls, error: ToolfleetError) -> "Refusal":
        return cls(Fault(next(kind for kind, (_, base) in KINDS.items() if isinstance(error, base)), str(error)))

    @property
    def status(self) -> int:
        return KINDS[self.error.kind][0]

    def as_error(self) -> ToolfleetError:
        return KINDS[self.error.kind][1](self.error.message)
