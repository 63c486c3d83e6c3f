"""Errors that a user can act on. Their messages are shown without a traceback."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches


class ToolfleetError(Exception):
    """The base of every error that Toolfleet raises on purpose."""


class InvalidError(ToolfleetError):
    """A bad definition, input or request. Nothing was changed."""


class UnavailableError(ToolfleetError):
    """Redis or the sandbox cannot be used."""


@dataclass(frozen=True)
class Problem:
    where: str
    """`file:line`, or empty."""
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class DefinitionError(InvalidError):
    """Everything that is wrong with a project."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


class TemplateError(InvalidError):
    """A template cannot be read or rendered."""


class MissingSecretError(InvalidError):
    """A template reads a variable that the environment lacks."""


class SchemaError(InvalidError):
    """A value breaks its JSON Schema."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest known name; empty if none is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""
