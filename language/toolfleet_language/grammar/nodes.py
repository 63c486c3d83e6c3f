"""YAML values that know where they were written."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import DefinitionError, InvalidError, Problem

_MOST_PROBLEMS = 200


class ReportedError(Exception):
    """Gives up on a value whose fault is already on the list."""


class Problems:
    """The faults found so far, each once."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int, str], None] = {}

    def mention(self, pattern: str) -> bool:
        return any(re.search(pattern, message) for _, _, message in self._found)

    def add(self, file: str, line: int, message: str) -> None:
        self._found[file, line, message] = None
        # Finding the nearest name is slow, and nobody reads this far.
        if len(self._found) >= _MOST_PROBLEMS:
            self._found[file, line, f"the check stops here, after {_MOST_PROBLEMS} problems"] = None
            self.raise_any()

    def raise_any(self) -> None:
        found = sorted(self._found, key=lambda problem: problem[:2])
        if found:
            raise DefinitionError([Problem(f"{file}:{line}" if line else file, text) for file, line, text in found])


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """How messages name it: relative to the project, so that a bundle does not depend on where it was built."""
    problems: Problems
    fence: Path | None = None
    """For a file of a git package, the folder outside which it may name nothing."""


@dataclass(slots=True, eq=False)
class Node:
    value: Any
    """A scalar, a list of nodes, or a dict of nodes."""
    source: Source
    line: int
    text: str = ""
    """A scalar as it was typed: `3.10`, where the value is 3.1."""
    is_block: bool = False

    @property
    def where(self) -> str:
        return f"{self.source.name}:{self.line}"

    @property
    def first_line(self) -> int:
        """The line on which a scalar's text begins."""
        return self.line + self.is_block

    def complain(self, message: str, line: int | None = None) -> None:
        self.source.problems.add(self.source.name, line or self.line, message)

    def refuse(self, message: str) -> ReportedError:
        self.complain(message)
        return ReportedError()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report here an `InvalidError` of the block, and give up on the value."""
        try:
            yield
        except DefinitionError:
            raise
        except InvalidError as error:
            raise self.refuse(str(error)) from None

    def plain(self) -> Json:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def at(self, *path: str | int) -> "Node":
        """The node at that path, or the last one on the way to it."""
        member = self.member(path[0]) if path else None
        return member.at(*path[1:]) if member else self

    def member(self, key: str | int) -> "Node | None":
        return self.members().get(key)

    def members(self) -> "Mapping[Any, Node]":
        """By key, or in a list by index."""
        if isinstance(self.value, list):
            return dict(enumerate(self.value))
        return self.value if isinstance(self.value, dict) else {}


class Fields(dict[str, Any]):
    """The keys of a mapping that were read without a fault."""

    def __init__(self, node: Node, values: Mapping[str, Any] = {}, nodes: Mapping[str, Node] = {}) -> None:
        super().__init__(values)
        self.node = node
        self.nodes = dict(nodes)
        """Of every key that was written, also with a faulty value."""

    @property
    def unknown(self) -> list[str]:
        """The keys that were reported as unknown."""
        return [key for key, node in self.node.members().items() if key not in self.nodes and node.value is not None]

    def at(self, key: str, *path: str | int) -> Node:
        return self.nodes[key].at(*path) if key in self.nodes else self.node

    def need(self, key: str) -> Any:
        """The value of a required key."""
        if key not in self:
            raise ReportedError
        return self[key]

    def pick(self, *keys: str, **renamed: str) -> dict[str, Any]:
        """Keyword arguments for the keys that are present; `name="key"` passes a key under another name."""
        names = {key: key for key in keys} | renamed
        return {name: self[key] for name, key in names.items() if key in self}

    def over(self, base: "Fields", merged: tuple[str, ...] = ()) -> "Fields":
        """These keys in place of the base's. The mappings named in `merged` combine by key."""
        result = Fields(self.node, {**base, **self}, base.nodes | self.nodes)
        for key in merged:
            if key in self and key in base:
                near = self.nodes[key]
                result[key] = {**base[key], **self[key]}
                result.nodes[key] = Node(base.nodes[key].value | near.value, near.source, near.line)
        return result
