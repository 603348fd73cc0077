"""Tokens and cost, as each agent reports them. A value that makes no sense counts as nothing."""

from goal_auditor.core.report import Usage

_LARGEST = 10**12


def tokens(record: object, *keys: str) -> int:
    values = [record.get(key) for key in keys] if isinstance(record, dict) else []
    return sum(value for value in values if isinstance(value, int) and 0 < value < _LARGEST)


def dollars(value: object) -> float | None:
    """Agents report 0 for a model whose price they do not know."""
    return float(value) if isinstance(value, int | float) and 0 < value < _LARGEST else None


def since(total: Usage, earlier: Usage) -> Usage:
    """What a running total has gained."""
    return Usage(
        input_tokens=max(0, total.input_tokens - earlier.input_tokens),
        output_tokens=max(0, total.output_tokens - earlier.output_tokens),
        cache_read_tokens=max(0, total.cache_read_tokens - earlier.cache_read_tokens),
        cache_write_tokens=max(0, total.cache_write_tokens - earlier.cache_write_tokens),
        cost_usd=None if total.cost_usd is None else max(0.0, total.cost_usd - (earlier.cost_usd or 0.0)),
    )


def pi_message(usage: object) -> Usage:
    cost = usage.get("cost") if isinstance(usage, dict) else None
    return Usage(
        input_tokens=tokens(usage, "input", "cacheRead", "cacheWrite"),
        output_tokens=tokens(usage, "output"),
        cache_read_tokens=tokens(usage, "cacheRead"),
        cache_write_tokens=tokens(usage, "cacheWrite"),
        cost_usd=dollars(cost.get("total")) if isinstance(cost, dict) else None,
    )


def claude_total(by_model: object, cost: object) -> Usage:
    """The whole conversation's, with its sub-agents and its earlier runs."""
    records = list(by_model.values()) if isinstance(by_model, dict) else []

    def summed(*keys: str) -> int:
        return sum(tokens(record, *keys) for record in records)

    return Usage(
        input_tokens=summed("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
        output_tokens=summed("outputTokens"),
        cache_read_tokens=summed("cacheReadInputTokens"),
        cache_write_tokens=summed("cacheCreationInputTokens"),
        cost_usd=dollars(cost),
    )


def claude_message(usage: object) -> Usage:
    return Usage(
        input_tokens=tokens(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        output_tokens=tokens(usage, "output_tokens"),
        cache_read_tokens=tokens(usage, "cache_read_input_tokens"),
        cache_write_tokens=tokens(usage, "cache_creation_input_tokens"),
    )
