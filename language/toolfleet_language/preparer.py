"""What loading a project needs from outside the language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from toolfleet_language.definitions.agents import Price
from toolfleet_language.definitions.common import Schema
from toolfleet_language.definitions.tools import Code, Language

_PYDANTIC = re.compile(r"pydantic(?![\w.-])", re.IGNORECASE)


def needed_packages(code: Code) -> tuple[str, ...]:
    """A class tool needs pydantic, whether or not it says so."""
    if code.class_name is None or any(map(_PYDANTIC.match, code.requirements)):
        return code.requirements
    return (*code.requirements, "pydantic>=2.11")


@dataclass(frozen=True)
class ClassTool:
    """What a `ScriptTool` class says of itself."""

    name: str
    description: str
    input_schema: Schema
    output_schema: Schema | None
    resources: tuple[str, ...] = ()


@dataclass(frozen=True)
class SyntaxFault:
    file: str
    """A key of `Code.files`."""
    line: int
    message: str


class Preparer(Protocol):
    """A method raises `InvalidError` for a fault in the project; the loader adds the file and line."""

    def builtins(self) -> Path:
        """The folder of built-in tools, each in `ID/tool.yaml`."""

    def package(self, repo: str, package: str, version: str | None) -> Path:
        """The `tool.yaml` of a git package, checked out at its pinned commit."""

    def lock(self, language: Language, requirements: Sequence[str]) -> str:
        """The pinned resolution of a non-empty set of requirements."""

    def describe(self, code: Code) -> ClassTool:
        """Read the class `code.class_name` inside a sandbox."""

    def typescript_faults(self, codes: Sequence[Code]) -> list[SyntaxFault | None]:
        """The first syntax error of each, found without running it."""

    def price(self, provider: str, model: str) -> Price | None:
        """The published price of a model."""
