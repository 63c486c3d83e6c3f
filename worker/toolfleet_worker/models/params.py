"""Sorts a model's `params` into those that pydantic-ai translates and those that are sent as written."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai.models import Model as Adapter

from toolfleet_language.definitions.agents import Model
from toolfleet_language.definitions.common import Json
from toolfleet_worker.models.failure import misconfigured

_HANDLED_ELSEWHERE = ("max_tokens", "extra_headers", "extra_body")
_OWNED = {
    name: advice
    for advice, names in {
        "Use params.max_tokens, which budgets count on.": "maxtokens maxcompletiontokens maxoutputtokens npredict",
        "Use config.tool_choice.": "toolchoice toolconfig",
        "Use the agent's timeout.": "timeout requesttimeout",
        "Use the agent's retry.": "maxretries",
        "A turn has one reply.": "n candidatecount",
        "It comes from the agent's definition.": "model messages input contents system instructions tools",
        "Replies are always streamed.": "stream streamoptions background",
    }.items()
    for name in names.split()
}
"""What a turn itself decides, by each provider's name for it, in lower case and without underscores."""


@dataclass(frozen=True)
class Params:
    settings: dict[str, Json]
    body: dict[str, Json]


def read_params(model: Model, adapter: Adapter[Any], settings_type: type, prefix: str, section: str = "") -> Params:
    """`prefix` begins the provider's own settings; `section` is the part of its request that takes unknown ones."""
    known = set(settings_type.__annotations__) - adapter.unsupported_settings
    params = {name: value for name, value in model.params.items() if name not in _HANDLED_ELSEWHERE}
    extra_body = model.params.get("extra_body", {})
    if not isinstance(extra_body, dict):
        raise misconfigured(model, "has params.extra_body that is not a mapping.")
    nested = extra_body.get(section, {})
    for name in (*params, *extra_body, *nested):
        if advice := _OWNED.get(name.removeprefix(f"{prefix}_").lower().replace("_", "")):
            raise misconfigured(model, f'cannot take the parameter "{name}". {advice}')
    # pydantic-ai's `thinking` is a level, which it drops for a model that it does not know to think.
    if isinstance(params.get("thinking"), dict) or not adapter.profile.get("supports_thinking"):
        known.discard("thinking")

    settings, unknown = {}, {}
    for name, value in params.items():
        spellings = ["stop_sequences"] if name == "stop" else [name, f"{prefix}_{name}"]
        if setting := next((spelling for spelling in spellings if spelling in known), None):
            settings[setting] = [value] if setting == "stop_sequences" and isinstance(value, str) else value
        else:
            unknown[name] = value
    return Params(settings, extra_body | ({section: nested | unknown} if section and unknown else unknown))
