"""Published prices of models. Budgets rest on them, so each is the most that a token can cost."""

from datetime import UTC, datetime

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices

from toolfleet_language.definitions.agents import Price

_INPUT_RATES = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
_OUTPUT_RATES = ("output_mtok", "output_reasoning_mtok", "output_citation_mtok")


def published_price(provider: str, model: str) -> Price | None:
    if provider in ("ollama", "openai-compatible"):
        return None  # A model's name does not say what such a server charges.
    try:
        _, info = get_snapshot().find_provider_model(model, None, provider, None)
    except LookupError:
        return None
    tariffs = _tariffs(info, datetime.now(UTC))
    inputs, outputs = _rates(tariffs, _INPUT_RATES), _rates(tariffs, _OUTPUT_RATES)
    return Price(input=max(inputs), output=max(outputs, default=0.0)) if inputs else None


def _tariffs(info: ModelInfo, now: datetime) -> list[ModelPrice]:
    """Those that apply at some hour from now on."""
    if isinstance(info.prices, ModelPrice):
        return [info.prices]
    tariffs: list[ModelPrice] = []
    for entry in info.prices:
        if isinstance(entry.constraint, StartDateConstraint) and entry.constraint.active(now):
            tariffs.clear()
        tariffs.append(entry.prices)
    return tariffs


def _rates(tariffs: list[ModelPrice], keys: tuple[str, ...]) -> list[float]:
    rates: list[float] = []
    for rate in (getattr(tariff, key) for tariff in tariffs for key in keys):
        if isinstance(rate, TieredPrices):
            rates += [float(rate.base), *(float(tier.price) for tier in rate.tiers)]
        elif rate is not None:
            rates.append(float(rate))
    return rates
