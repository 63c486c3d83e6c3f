"""What `env.NAME` means: declared variables first, then the worker's own, which are secrets."""

import contextlib
import io
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from toolfleet_language.definitions.common import Json, Template
from toolfleet_language.errors import InvalidError, MissingSecretError, TemplateError
from toolfleet_language.expressions.data import MissingNameError
from toolfleet_language.limits import MIB
from toolfleet_language.reading import read_text
from toolfleet_language.templates import Scope, as_text, render

RESERVED_PREFIX = "TOOLFLEET_"
Layer: TypeAlias = tuple[Mapping[str, Template], Scope]


class SecretOutOfReachError(TemplateError):
    """A secret was read where there are none."""


class _Unlisted(Mapping[str, Json]):
    def __iter__(self) -> Iterator[str]:
        raise TemplateError("env cannot be listed. Name one variable, as in env.NAME.")

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _View(_Unlisted):
    def __init__(self, read: Callable[[str], Json]) -> None:
        self._read = read

    def __getitem__(self, name: str) -> Json:
        return self._read(name)


class Environment(_Unlisted):
    """`layers` are the declared variables with the scope that each is rendered in, nearest first."""

    def __init__(self, layers: Sequence[Layer], secrets: Mapping[str, str] | None = None) -> None:
        self._layers = layers
        self._secrets = secrets
        self._rendered: dict[tuple[int, str], Json] = {}
        self._rendering: set[tuple[int, str]] = set()
        self.used_secrets: set[str] = set()
        """The secret values read so far."""

    def __getitem__(self, name: str) -> Json:
        return self._find(name)

    def render(self, template: Template, scope: Scope) -> Json:
        return self._render(template, self, scope)

    def variables(self, withheld: Collection[str] = ()) -> dict[str, str]:
        """A container's variables. Those of the last layer that read secrets are only aliases, and are left out."""
        if not self._layers:
            return {}
        names = (name for declared, _ in self._layers[:-1] for name in declared)
        variables = {name: self[name] for name in names if name not in withheld}
        public = Environment(self._layers)
        for name in self._layers[-1][0]:
            if name not in variables:
                with contextlib.suppress(SecretOutOfReachError):
                    variables[name] = public[name]
        return {name: "" if value is None else as_text(value) for name, value in variables.items()}

    def _render(self, template: Template, env: Mapping[str, Json], scope: Scope) -> Json:
        try:
            return render(template, ChainMap({"env": env}, scope))  # type: ignore[arg-type]
        except TemplateError as error:
            if not self.used_secrets:
                raise
            expression, _, reason = str(error).partition("}}: ")
            only_names = isinstance(error, MissingNameError) and not any(each in reason for each in self.used_secrets)
            reason = (
                reason.partition(" It has: ")[0]  # The keys of a secret object are secret too.
                if only_names
                else "it fails on the values that it was given. They may be secret, and are not shown."
            )
            raise type(error)(f"{expression}}}}}: {reason}") from None

    def _find(self, name: str, first_layer: int = 0) -> Json:
        for depth in range(first_layer, len(self._layers)):
            if name in self._layers[depth][0]:
                return self._declared(depth, name)
        return self._secret(name)

    def _declared(self, depth: int, name: str) -> Json:
        entry = (depth, name)
        if entry in self._rendering:
            raise TemplateError(f"env.{name} is defined in terms of itself")
        if entry not in self._rendered:
            declared, scope = self._layers[depth]
            env = _View(lambda other: self._find(other, depth + 1 if other == name else 0))
            self._rendering.add(entry)
            try:
                self._rendered[entry] = self._render(declared[name], env, scope)
            finally:
                self._rendering.remove(entry)
        return self._rendered[entry]

    def _secret(self, name: str) -> str:
        if name.upper().startswith(RESERVED_PREFIX):
            raise TemplateError(f"env.{name} cannot be read: {RESERVED_PREFIX}* variables are Toolfleet's own")
        if self._secrets is None:
            raise SecretOutOfReachError(
                f"env.{name} is not declared, so it is a secret of the worker, which cannot be read here."
                " Move it to the tool's `config` or `env`."
            )
        if name not in self._secrets:
            raise MissingSecretError(
                f"the variable {name} is not set. Set it in the worker's environment, or in .env in local mode."
            )
        value = self._secrets[name]
        if value:
            self.used_secrets.add(value)
        return value


def read_dotenv(path: Path) -> dict[str, str]:
    """The variables of a `.env` file, exactly as written; none if there is no such file."""
    from dotenv.parser import parse_stream

    if not path.is_file():  # A virtual environment is often a folder of this name.
        return {}
    variables = {}
    for entry in parse_stream(io.StringIO(read_text(path, MIB))):
        if entry.error or (entry.key and entry.value is None):
            # The line is not quoted, since it may hold a secret.
            text = entry.original.string
            line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise InvalidError(f"{path}:{line}: this line is not of the form NAME=value")
        if entry.key and entry.value is not None:
            variables[entry.key] = entry.value
    return variables
