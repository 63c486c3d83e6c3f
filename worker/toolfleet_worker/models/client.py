"""Takes turns with one model."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any, cast

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelConnectionError, UnexpectedModelBehavior
from pydantic_ai.messages import InstructionPart, ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from toolfleet_language.definitions.agents import Model
from toolfleet_scheduler.conversation import Brief, Reply, Turn
from toolfleet_worker.models.diagnosis import diagnose
from toolfleet_worker.models.endpoint import endpoint_of
from toolfleet_worker.models.failure import ModelFailure
from toolfleet_worker.models.forcing import Forcing, forcing_for, in_words
from toolfleet_worker.models.providers import link
from toolfleet_worker.models.transcript import to_messages, to_reply

_responses: ContextVar[AsyncExitStack] = ContextVar("responses")


class ModelClient:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._endpoint = endpoint_of(model)
        self._link = link(model, self._endpoint)
        self._link.http.event_hooks["response"].append(_close_with_turn)

    async def take_turn(self, turn: Turn, on_text: Callable[[str], None]) -> Reply:
        try:
            async with asyncio.timeout(turn.timeout):
                forcing = forcing_for(self._model.provider, turn)
                outcome = await self._ask(turn, forcing, on_text)
                if forcing.choice != "auto" and _refuses_forcing(outcome):
                    outcome = await self._ask(turn, in_words(turn), on_text)
        except TimeoutError:
            message = f'Model "{self._model.label}" did not finish its reply within the timeout of {turn.timeout:g}s.'
            outcome = ModelFailure(message, "timeout")
        # Raised here, it has no cause attached that could quote a key.
        if isinstance(outcome, ModelFailure):
            raise outcome
        return outcome

    async def close(self) -> None:
        await self._link.http.aclose()

    async def _ask(self, turn: Turn, forcing: Forcing, on_text: Callable[[str], None]) -> Reply | ModelFailure:
        try:
            async with AsyncExitStack() as responses:
                _responses.set(responses)
                return to_reply(self._model, await self._stream(turn, forcing, on_text), forcing.instruction)
        except Exception as error:
            return diagnose(error, self._model, self._endpoint)

    async def _stream(self, turn: Turn, forcing: Forcing, on_text: Callable[[str], None]) -> ModelResponse:
        params = self._link.params
        settings = params.settings | {"max_tokens": turn.max_tokens, "tool_choice": forcing.choice}
        async with model_request_stream(
            self._link.adapter,
            to_messages(self._model, turn.transcript, forcing.instruction),
            model_settings=cast(ModelSettings, settings | ({"extra_body": params.body} if params.body else {})),
            model_request_parameters=_request_parameters(turn.brief),
            instrument=False,
        ) as stream:
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(content=text)) if text:
                        on_text(text)
                    case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if text:
                        on_text(text)
            return _whole(stream.get(), self._model)


async def _close_with_turn(response: Any) -> None:
    """Google's SDK leaves a cancelled stream to the garbage collector, and the model goes on writing until then."""
    _responses.get().push_async_callback(response.aclose)


def _request_parameters(brief: Brief) -> ModelRequestParameters:
    return ModelRequestParameters(
        instruction_parts=[InstructionPart(brief.instructions)] if brief.instructions else [],
        # Strict mode would rewrite the schemas, and make optional fields required.
        function_tools=[
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
            )
            for tool in brief.tools
        ],
    )


def _whole(response: ModelResponse, model: Model) -> ModelResponse:
    """pydantic-ai takes a stream that simply stops for a finished reply."""
    stated = (response.provider_details or {}).get("finish_reason")
    if response.finish_reason == "error":
        raise UnexpectedModelBehavior(f"the reply ended in an error ({stated})")
    if response.finish_reason is None and stated is None:
        raise ModelConnectionError(model.model, "the reply broke off before its end", phase="read")
    return response


def _refuses_forcing(outcome: Reply | ModelFailure) -> bool:
    return (
        isinstance(outcome, ModelFailure)
        and outcome.kind == "rejected"
        and not outcome.may_have_spent
        and "tool_choice" in outcome.message
    )
