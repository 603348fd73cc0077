"""What is known about a model, in the terms of pi's `models.json`, and what a request to it costs.

A provider's listing fills the gaps in what the user declared. Prices are the user's own or come with
genai-prices; none is fetched.
"""

from typing import Any, Self, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt
from pydantic.alias_generators import to_camel

from goal_auditor.core.report import ThinkingLevel, Usage

MESSAGES = "anthropic-messages"
RESPONSES = "openai-responses"
CHAT = "openai-completions"
APIS = (MESSAGES, RESPONSES, CHAT)

LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)

_PRICE_LISTS = {"anthropic": "anthropic", "openai": "openai", "gemini": "google"}


class PiRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=to_camel, validate_by_name=True)


class Rates(PiRecord):
    """US dollars per million tokens."""

    input: NonNegativeFloat | None = None
    output: NonNegativeFloat | None = None
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    input_tokens_above: float = 0
    tiers: tuple["Rates", ...] = ()


class ModelSpec(PiRecord):
    id: str = ""
    api: str | None = None
    base_url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    reasoning: bool | None = None
    """None when only the server can say."""
    thinking_level_map: dict[str, str | None] = {}
    """The provider's word for a level; None for a level that the model lacks."""
    input: tuple[str, ...] | None = None
    """What it takes, such as `text` and `image`. None when only the server can say."""
    context_window: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    cost: Rates | None = None
    sampling_params: dict[str, Any] = {}
    sampling_params_by_thinking_level: dict[str, dict[str, Any]] = {}
    compat: dict[str, Any] = {}
    drops_old_messages: bool = False
    """Whether the server cuts a conversation that is too long without saying so."""

    @property
    def host(self) -> str | None:
        return urlsplit(self.base_url or "").hostname

    def over(self, base: Self) -> Self:
        """`base`, with every field that was set here laid over it."""
        changes = {}
        for name in self.model_fields_set:
            value = getattr(self, name)
            if isinstance(value, dict):
                changes[name] = getattr(base, name) | value
            elif value is not None:
                changes[name] = value
        return base.model_copy(update=changes)

    def nearest_level(self, wanted: ThinkingLevel | None) -> ThinkingLevel | None:
        """The level itself if the model has it, else the next one up, else the next one down."""
        if wanted is None:
            return None
        if self.reasoning is False:
            return "off"
        at = LEVELS.index(wanted)
        return next((level for level in (*LEVELS[at:], *reversed(LEVELS[:at])) if self.word_for(level)), None)

    def word_for(self, level: ThinkingLevel) -> str | None:
        return self.thinking_level_map.get(level, "none" if level == "off" else level)

    def sampling(self, level: ThinkingLevel | None) -> dict[str, Any]:
        return self.sampling_params | self.sampling_params_by_thinking_level.get(level or "", {})


def priced(usage: Usage, provider: str, spec: ModelSpec) -> Usage:
    cost = _declared(usage, spec.cost) if spec.cost else None
    return usage.model_copy(update={"cost_usd": _published(usage, provider, spec) if cost is None else cost})


def _declared(usage: Usage, cost: Rates) -> float | None:
    tiers = [tier for tier in cost.tiers if usage.input_tokens > tier.input_tokens_above]
    rates = max(tiers, key=lambda tier: tier.input_tokens_above, default=cost)
    if rates.input is None or rates.output is None:
        return None
    fresh = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
    return (
        fresh * rates.input
        + usage.output_tokens * rates.output
        + usage.cache_read_tokens * (rates.input if rates.cache_read is None else rates.cache_read)
        + usage.cache_write_tokens * (rates.input if rates.cache_write is None else rates.cache_write)
    ) / 1e6


def _published(usage: Usage, provider: str, spec: ModelSpec) -> float | None:
    import genai_prices

    tokens = genai_prices.Usage(**usage.model_dump(exclude={"cost_usd"}))
    try:
        if provider in _PRICE_LISTS:
            price = genai_prices.calc_price(tokens, spec.id, provider_id=_PRICE_LISTS[provider])
        else:
            # By address, not by name: a local model named after a hosted one does not cost the same.
            price = genai_prices.calc_price(tokens, spec.id, provider_api_url=spec.base_url)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
