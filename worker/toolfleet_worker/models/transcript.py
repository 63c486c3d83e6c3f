"""Between a transcript and pydantic-ai's messages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, zip_longest
from typing import Literal

import msgspec
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from toolfleet_language.definitions.agents import Model
from toolfleet_language.definitions.common import Value
from toolfleet_language.values import digest
from toolfleet_scheduler.conversation import Call, CallResult, Entry, Prompt, Reply, Results, Spend

_NOT_RUN = CallResult("This call was not run.", failed=True)
_FINISHES: dict[str | None, Literal["stop", "length", "filtered"]] = {"length": "length", "content_filter": "filtered"}


class Native(Value, frozen=True):
    """What `Reply.native` holds. Live runs keep these across upgrades."""

    model: str
    """A hash of its provider and name."""
    messages: msgspec.Raw
    instruction: str = ""
    """The forcing that it answered. A signature can cover all that came before it, so this is sent again too."""


def to_messages(model: Model, transcript: Sequence[Entry], instruction: str) -> list[ModelMessage]:
    """Each entry always becomes the same messages, so that signatures and prompt caches hold from turn to turn."""
    messages: list[ModelMessage] = []
    call_ids: set[str] = set()
    for entry, following in zip_longest(transcript, transcript[1:]):
        if isinstance(entry, Prompt):
            _append(messages, [UserPromptPart(entry.text)])
        elif isinstance(entry, Reply):
            response, answered = _response_of(entry, model)
            _append(messages, [UserPromptPart(answered)] if answered else [])
            _repair_calls(response.tool_calls, call_ids)
            if response.parts:
                messages.append(response)
            results = following.results if isinstance(following, Results) else ()
            pairs = zip_longest(response.tool_calls, results[: len(response.tool_calls)])
            _append(messages, [_returned(call, result or _NOT_RUN) for call, result in pairs])
    _append(messages, [UserPromptPart(instruction)] if instruction else [])
    return messages


def to_reply(model: Model, response: ModelResponse, instruction: str) -> Reply:
    finish = _FINISHES.get(response.finish_reason, "stop")
    calls = [Call(call.tool_call_id, call.tool_name, _arguments(call)) for call in response.tool_calls]
    if finish != "stop" and calls and not calls[-1].arguments:
        # Cut off before its first argument, it must not pass for a call that has none.
        calls[-1] = msgspec.structs.replace(calls[-1], arguments="{")
    # The URL and the model's name may have come from the environment, and what is stored holds no secret.
    nameless = replace(response, provider_url=None, model_name=None)
    stored = ModelMessagesTypeAdapter.dump_json([nameless], exclude_none=True)
    return Reply(
        text="".join(part.content for part in response.parts if isinstance(part, TextPart)),
        calls=tuple(calls),
        finish=finish,
        spend=_spend(model, response),
        native=msgspec.json.encode(Native(digest(model.label), msgspec.Raw(stored), instruction)).decode(),
    )


def _response_of(reply: Reply, model: Model) -> tuple[ModelResponse, str]:
    """The reply as a message, and the instruction that it answered. Thinking goes back only to its own model."""
    if reply.native and (native := msgspec.json.decode(reply.native, type=Native)).model == digest(model.label):
        (response,) = ModelMessagesTypeAdapter.validate_json(bytes(native.messages))
        assert isinstance(response, ModelResponse)
        return replace(response, model_name=model.model), native.instruction
    parts: list[ModelResponsePart] = [TextPart(reply.text)] if reply.text.strip() else []
    return ModelResponse([*parts, *(ToolCallPart(call.name, call.arguments, call.id) for call in reply.calls)]), ""


def _repair_calls(calls: Sequence[ToolCallPart], used: set[str]) -> None:
    """Providers refuse a history with an empty or repeated id, or a name that no tool could have."""
    for call in calls:
        if not call.tool_call_id or call.tool_call_id in used:
            call.tool_call_id = next(spare for n in count(len(used)) if (spare := f"call_{n}") not in used)
        used.add(call.tool_call_id)
        call.tool_name = re.sub(r"[^A-Za-z0-9_-]", "_", call.tool_name)[:64] or "_"


def _returned(call: ToolCallPart, result: CallResult) -> ToolReturnPart:
    outcome: Literal["failed", "success"] = "failed" if result.failed else "success"
    return ToolReturnPart(call.tool_name, result.content, call.tool_call_id, outcome=outcome)


def _append(messages: list[ModelMessage], parts: Sequence[UserPromptPart | ToolReturnPart]) -> None:
    if messages and isinstance(last := messages[-1], ModelRequest):
        last.parts = [*last.parts, *parts]
    elif parts:
        messages.append(ModelRequest(parts))


def _arguments(call: ToolCallPart) -> str:
    return (
        msgspec.json.encode(call.args).decode() if isinstance(call.args, dict) and call.args else str(call.args or "")
    )


def _spend(model: Model, response: ModelResponse) -> Spend | None:
    used = response.usage
    if not used.input_tokens and not used.output_tokens:
        return None
    return Spend(used.input_tokens, used.output_tokens, model.cost(used.input_tokens, used.output_tokens))
