"""pydantic-ai's model for each provider. Each function imports its own SDK, which takes up to a second."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_ai.models import Model as Adapter

from toolfleet_language.definitions.agents import Model, Provider
from toolfleet_worker.models.endpoint import Endpoint
from toolfleet_worker.models.params import Params, read_params

_NO_KEY = "unused"
"""Stops an SDK from looking for a key. The endpoint replaces it in each request."""


@dataclass(frozen=True)
class Link:
    adapter: Adapter[Any]
    params: Params
    http: Any


def link(model: Model, endpoint: Endpoint) -> Link:
    return _LINKERS[model.provider](model, endpoint)


def _openai(model: Model, endpoint: Endpoint) -> Link:
    from openai import AsyncOpenAI
    from pydantic_ai.models import openai
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    http = endpoint.http_client()
    client = AsyncOpenAI(api_key=_NO_KEY, base_url=endpoint.url, http_client=http, max_retries=0, timeout=http.timeout)
    if model.provider == "openai":
        responses = openai.OpenAIResponsesModel(model.model, provider=OpenAIProvider(openai_client=client))
        return Link(responses, read_params(model, responses, openai.OpenAIResponsesModelSettings, "openai"), http)
    # Many servers ignore `max_completion_tokens`, which would void a budget. OpenAI's reasoning models demand it.
    hosted = OpenAIProvider.model_profile(model.model) or {}
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=model.provider != "ollama"
        and bool(hosted.get("openai_supports_reasoning")),
        openai_chat_streaming_requires_finish_reason=True,
        openai_supports_strict_tool_definition=False,
    )
    provider = (OllamaProvider if model.provider == "ollama" else OpenAIProvider)(openai_client=client)
    chat = openai.OpenAIChatModel(model.model, provider=provider, profile=profile)
    return Link(chat, read_params(model, chat, openai.OpenAIChatModelSettings, "openai"), http)


def _anthropic(model: Model, endpoint: Endpoint) -> Link:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    http = endpoint.http_client()
    client = AsyncAnthropic(
        api_key=_NO_KEY, base_url=endpoint.url, http_client=http, max_retries=0, timeout=http.timeout
    )
    adapter = AnthropicModel(model.model, provider=AnthropicProvider(anthropic_client=client))
    params = read_params(model, adapter, AnthropicModelSettings, "anthropic")
    if {"temperature", "top_p", "top_k"} & params.settings.keys():
        # Later versions of the API take none of these, so pydantic-ai would drop them.
        params.settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
    return Link(adapter, params, http)


def _google(model: Model, endpoint: Endpoint) -> Link:
    from google.genai import Client
    from google.genai.types import HttpOptions, HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel, GoogleModelSettings
    from pydantic_ai.providers.google import GoogleProvider

    http = endpoint.http_client()

    def adapter(extra_body: dict[str, Any] | None) -> GoogleModel:
        options = HttpOptions(
            base_url=endpoint.url,
            api_version="v1beta",
            httpx_async_client=http,
            retry_options=HttpRetryOptions(attempts=1),
            extra_body=extra_body,
        )
        client = Client(vertexai=False, api_key=_NO_KEY, http_options=options)
        return GoogleModel(model.model, provider=GoogleProvider(client=client))

    plain = adapter(None)
    params = read_params(model, plain, GoogleModelSettings, "google", section="generationConfig")
    # Only the SDK's client takes extra fields here.
    return Link(adapter(params.body) if params.body else plain, Params(params.settings, {}), http)


def _groq(model: Model, endpoint: Endpoint) -> Link:
    import httpx
    from groq import AsyncGroq
    from pydantic_ai.models.groq import GroqModel, GroqModelSettings
    from pydantic_ai.providers.groq import GroqProvider

    http = endpoint.http_client(httpx)
    client = AsyncGroq(api_key=_NO_KEY, base_url=endpoint.url, http_client=http, max_retries=0, timeout=http.timeout)
    adapter = GroqModel(model.model, provider=GroqProvider(groq_client=client))
    return Link(adapter, read_params(model, adapter, GroqModelSettings, "groq"), http)


_LINKERS: dict[Provider, Callable[[Model, Endpoint], Link]] = {
    "openai": _openai,
    "ollama": _openai,
    "openai-compatible": _openai,
    "anthropic": _anthropic,
    "google": _google,
    "groq": _groq,
}
