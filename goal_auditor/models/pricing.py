"""What a request cost. Prices are the user's own or come with genai-prices; none is fetched."""

from goal_auditor.core.report import Usage
from goal_auditor.models.spec import ModelSpec, Rates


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
        if provider in ("anthropic", "openai"):
            price = genai_prices.calc_price(tokens, spec.id, provider_id=provider)
        else:
            # By address, not by name: a local model named after a hosted one does not cost the same.
            price = genai_prices.calc_price(tokens, spec.id, provider_api_url=spec.base_url)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
