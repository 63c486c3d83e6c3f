"""Settling which models an agent or a prompt uses."""

from collections.abc import Iterable
from contextlib import suppress

from toolfleet_language.checks.templates import Place, check_literal, check_templates
from toolfleet_language.definitions.agents import Model
from toolfleet_language.grammar.agents import PROVIDER
from toolfleet_language.grammar.nodes import Fields, Node, ReportedError
from toolfleet_language.loading.catalog import Catalog, undefined
from toolfleet_language.preparer import Preparer

_MODEL_PLACE = Place(frozenset({"env"}), secrets=True)


def chosen_models(choices: Iterable[Fields] | None, catalog: Catalog, preparer: Preparer) -> tuple[Model, ...]:
    """The models that a `model` key names; without one, the default."""
    if choices is None:
        choices = [entry for entry in catalog.models if entry.get("default")][:1]
    models = []
    for choice in choices:
        with suppress(ReportedError):
            models.append(_model(_in_full(choice, catalog), preparer))
    return tuple(models)


def agent_models(agent: Fields, catalog: Catalog, preparer: Preparer) -> tuple[Model, ...]:
    """An agent's `config` may name its model, or only adjust it."""
    config: Fields = agent.get("config", Fields(agent.node))
    given = Fields(config.node, {key: value for key, value in config.items() if key != "tool_choice"}, config.nodes)
    if given.keys() & {"provider", "model"}:
        if "model" in agent.nodes:
            raise config.node.refuse("the agent names a model both in `model` and in `config`. Keep one.")
        if "provider" not in given:
            named = Fields(given.at("model"), {"id": given.pop("model")})
            given = given.over(_in_full(named, catalog), ("params",))
        if "model" not in given:
            raise config.node.refuse("`config` has a `provider`, so it needs `model`")
        return chosen_models([given], catalog, preparer)
    choices = agent.get("model", [entry for entry in catalog.models if entry.get("default")][:1])
    if given and not choices:
        raise config.node.refuse("`config` adjusts a model, but the agent has none. Add `model`.")
    return chosen_models([given.over(_in_full(choice, catalog), ("params",)) for choice in choices], catalog, preparer)


def _in_full(choice: Fields, catalog: Catalog) -> Fields:
    if choice.keys() == {"id"}:
        named = {entry["id"]: entry for entry in reversed(catalog.models) if "id" in entry}
        if choice["id"] in named:
            return named[choice["id"]]
        provider, _, model = choice["id"].partition(":")
        if not model:
            hint = ' Name an entry of `models`, or write "provider:model", such as "openai:gpt-4o".'
            raise choice.node.refuse(undefined("model", choice["id"], named) + hint)
        PROVIDER.read(Node(provider, choice.node.source, choice.node.line, provider), "the provider")
        choice = Fields(choice.node, {"provider": provider, "model": model}, {"model": choice.node})
    if "api_url" in choice:
        return choice
    # The entry of `models` for the same model lends its key, address and price.
    same = (entry for entry in catalog.models if entry.pick("provider", "model") == choice.pick("provider", "model"))
    return choice.over(next(same, choice), ("params",))


def _model(fields: Fields, preparer: Preparer) -> Model:
    provider, name = fields.need("provider"), fields.need("model")
    for key in ("model", "api_key", "api_url"):
        check_templates(fields.nodes.get(key), _MODEL_PLACE)
    check_literal(fields.nodes.get("params"))
    if provider == "openai-compatible" and "api_url" not in fields.nodes:
        raise fields.node.refuse("an openai-compatible model needs `api_url`, such as http://127.0.0.1:8080/v1")
    if not fields.get("api_url", "{{").startswith(("http://", "https://", "{{")):
        raise fields.at("api_url").refuse("`api_url` must begin with http:// or https://")
    max_tokens = fields.get("params", {}).get("max_tokens", 1)
    if type(max_tokens) is not int or max_tokens < 1:
        raise fields.at("params", "max_tokens").refuse("`max_tokens` must be a whole number of 1 or more")
    price = fields.get("price") or (None if "{{" in name else preparer.price(provider, name))
    return Model(provider, name, price=price, **fields.pick("api_key", "api_url", "params"))
