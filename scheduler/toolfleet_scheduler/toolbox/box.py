"""An agent's tools, from the model's side."""

from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec

from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_language.values import to_json
from toolfleet_scheduler.conversation import Call, ToolSpec
from toolfleet_scheduler.toolbox.answers import decode
from toolfleet_scheduler.toolbox.descriptions import BASH, COMMAND, bash_spec, json_spec
from toolfleet_scheduler.toolbox.flags import read_flags, synopsis, write_command
from toolfleet_scheduler.toolbox.names import assign_names
from toolfleet_scheduler.toolbox.offers import Invocation, Offer, Refusal
from toolfleet_scheduler.toolbox.signature import Signature
from toolfleet_scheduler.toolbox.words import split_words


class Toolbox:
    """The same offers always give the same names and specs, so it can be built again for each turn."""

    def __init__(self, offers: Sequence[Offer]) -> None:
        has_commands = any(offer.format != "json" for offer in offers)
        names = assign_names(offers, reserved=frozenset([BASH] if has_commands else []))
        tools = [Signature(name, offer) for name, offer in zip(names, offers, strict=True)]
        self._by_id = {tool.offer.id: tool for tool in tools}
        self._functions = {tool.name: tool for tool in tools if tool.offer.format != "bash"}
        self._commands = {tool.name: tool for tool in tools if tool.offer.format != "json"}

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        bash = [bash_spec(list(self._commands.values()))] if self._commands else []
        return (*map(json_spec, self._functions.values()), *bash)

    def choice(self, tool_choice: str) -> str:
        """An agent's `tool_choice` as a turn's."""
        if tool_choice == "required" and not self._by_id:
            raise InvalidError('tool_choice is "required", but the agent has no tools.')
        if tool_choice in ("auto", "none", "required"):
            return tool_choice
        if (tool := self._by_id.get(tool_choice)) is None:
            hint = did_you_mean(tool_choice, self._by_id)
            raise InvalidError(f'tool_choice is "{tool_choice}", which is not one of the agent\'s tools.{hint}')
        return f"tool:{tool.name if tool.name in self._functions else BASH}"

    def resolve(self, call: Call) -> Invocation | Refusal:
        try:
            if call.name == BASH and self._commands:
                return self._resolve_command(_arguments(call).get(COMMAND))
            if call.name in self._functions:
                return self._functions[call.name].invoke(_arguments(call))
        except InvalidError as error:
            return Refusal(f"{error} Nothing was run.")
        if tool := self._commands.get(call.name):
            return Refusal(f'"{call.name}" is a command. Call the tool "{BASH}" with the {COMMAND}: {synopsis(tool)}')
        return Refusal(_unknown("tool", call.name, [*self._functions, *([BASH] if self._commands else [])]))

    def call_for(self, id: str, input: Json) -> Call:
        """The call that `resolve` reads as this invocation. It refuses one whose id is unknown."""
        if (tool := self._by_id.get(id)) is None:
            return Call("", id, to_json({} if input is None else input))
        arguments = tool.arguments_for(input)
        if tool.name in self._functions:
            return Call("", tool.name, to_json(arguments))
        return Call("", BASH, to_json({COMMAND: write_command(tool, arguments)}))

    def _resolve_command(self, line: Json) -> Invocation | Refusal:
        if not isinstance(line, str) or not (words := split_words(line)):
            raise InvalidError(f'"{BASH}" needs the argument "{COMMAND}": one command line, as a string.')
        name = words[0]
        if name in self._functions and name not in self._commands:
            raise InvalidError(f'"{name}" is not a command. Call it as a tool of its own.')
        if (tool := self._commands.get(name)) is None:
            raise InvalidError(_unknown("command", name, self._commands))
        try:
            return tool.invoke(read_flags(tool, words[1:]))
        except InvalidError as error:
            return Refusal(f"{error} Nothing was run.\nUsage: {synopsis(tool)}")


def _arguments(call: Call) -> dict[str, Json]:
    try:
        # Providers send nothing at all, or null, for a tool that takes no arguments.
        arguments = decode(call.arguments.strip() or "null")
    except msgspec.DecodeError as error:
        raise InvalidError(f'The arguments of "{call.name}" cannot be read. {error}.') from None
    if not isinstance(arguments, dict | None):
        raise InvalidError(f'The arguments of "{call.name}" must be a JSON object.')
    return arguments or {}


def _unknown(kind: str, name: str, known: Collection[str]) -> str:
    listed = ", ".join(known)
    others = f"The {kind}s are: {listed}." if listed else f"There are no {kind}s."
    return f'There is no {kind} "{name}".{did_you_mean(name, known)} {others}'
