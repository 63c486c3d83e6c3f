"""How a turn's `tool_choice` is put to a provider: as a setting where that works, and otherwise in words."""

from dataclasses import dataclass

from toolfleet_language.definitions.agents import Provider
from toolfleet_scheduler.conversation import Turn


@dataclass(frozen=True)
class Forcing:
    choice: str | list[str] = "auto"
    """pydantic-ai's `tool_choice`."""
    instruction: str = ""
    """Follows the transcript as a user's message, since the system prompt and the tool list are frozen."""


def forcing_for(provider: Provider, turn: Turn) -> Forcing:
    if turn.tool_choice == "auto" or not turn.brief.tools:
        return Forcing()
    if provider == "ollama":
        # It accepts the setting and ignores it.
        return in_words(turn)
    if turn.tool_choice == "none":
        return Forcing("none")
    if provider == "openai-compatible":
        # Any server may be behind this, and llama.cpp ignores the named form.
        return Forcing("required", in_words(turn).instruction)
    return Forcing("required" if turn.tool_choice == "required" else [turn.tool_choice.removeprefix("tool:")])


def in_words(turn: Turn) -> Forcing:
    instructions = {"none": "Answer now, without calling a tool.", "required": "Call one of your tools now."}
    named = f'Call the tool "{turn.tool_choice.removeprefix("tool:")}" now.'
    return Forcing(instruction=instructions.get(turn.tool_choice, named))
