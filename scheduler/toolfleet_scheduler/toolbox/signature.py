"""One offer as the model knows it."""

import re
from dataclasses import dataclass
from functools import cached_property

from toolfleet_language.definitions.common import Json, Schema
from toolfleet_scheduler.toolbox import schemas
from toolfleet_scheduler.toolbox.offers import Invocation, Offer, Refusal
from toolfleet_scheduler.toolbox.schemas import WRAPPER, Field

_VERB_FIELDS = ("action", "operation", "op", "command", "subcommand", "verb", "method")
_MAX_GUESSED_VERBS = 12
_PLACEHOLDERS: dict[str, Json] = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


@dataclass(frozen=True)
class Signature:
    name: str
    offer: Offer

    @cached_property
    def schema(self) -> Schema:
        return schemas.advertise(self.offer.schema, self.offer.hidden)

    @cached_property
    def fields(self) -> dict[str, Field]:
        return schemas.fields_of(self.schema)

    @cached_property
    def verb(self) -> Field | None:
        """The field that picks what the tool does: one with a usual name, or else a short required list of words."""
        enums = [field for field in self.fields.values() if field.types == ("string",) and len(field.choices) > 1]
        named = [field for field in enums if field.name.lower() in _VERB_FIELDS]
        guessed = [
            field
            for field in enums
            if field.required
            and len(field.choices) <= _MAX_GUESSED_VERBS
            and all(re.fullmatch(r"[a-z][A-Za-z_-]+", choice) for choice in field.choices)
        ]
        return next(iter(named + guessed), None)

    def arguments_for(self, tool_input: Json) -> Json:
        """What the model writes to give the tool this input."""
        if not schemas.takes_object(self.offer.schema):
            return {WRAPPER: tool_input}
        return {} if tool_input is None else schemas.drop_fields(tool_input, self.offer.hidden)

    def invoke(self, arguments: dict[str, Json]) -> Invocation | Refusal:
        if schemas.takes_object(self.offer.schema):
            return Invocation(self.offer.id, schemas.drop_fields(arguments, self.offer.hidden))
        if WRAPPER not in arguments:
            return Refusal(f'"{self.name}" needs the argument "{WRAPPER}".')
        return Invocation(self.offer.id, arguments[WRAPPER])

    def examples(self) -> list[Json]:
        """Arguments from the tool's `usage`, and then one set for each verb that those leave out."""
        given = [self.arguments_for(example) for example in self.offer.usage.examples] if self.offer.usage else []
        if (verb := self.verb) is None:
            return given
        shown = [example.get(verb.name) for example in given if isinstance(example, dict)]
        return given + [self._example_of(verb, choice) for choice in verb.choices if choice not in shown]

    def sample(self) -> Json:
        """The first example, or else a stand-in for each required field."""
        made_up = {field.name: _placeholder(field) for field in self.fields.values() if field.required}
        return next((example for example in self.examples() if isinstance(example, dict)), made_up)

    def counter_examples(self) -> list[Json]:
        usage = self.offer.usage
        return [self.arguments_for(example) for example in usage.counter_examples] if usage else []

    def _example_of(self, verb: Field, choice: Json) -> Json:
        needed = schemas.required_when(self.schema, verb.name, choice)
        others = [field for field in self.fields.values() if field.required or field.name in needed]
        return {verb.name: choice} | {field.name: _placeholder(field) for field in others if field is not verb}


def _placeholder(field: Field) -> Json:
    by_type = [_PLACEHOLDERS[name] for name in field.types[:1] if name in _PLACEHOLDERS]
    return [*field.suggestions, *field.choices, *by_type, f"<{field.name}>"][0]
