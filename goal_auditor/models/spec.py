"""What is known about a model, in the terms of pi's `models.json`. A provider's listing fills the gaps."""

from typing import Any, Self, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt
from pydantic.alias_generators import to_camel

from goal_auditor.core.report import ThinkingLevel

MESSAGES = "anthropic-messages"
RESPONSES = "openai-responses"
CHAT = "openai-completions"
APIS = (MESSAGES, RESPONSES, CHAT)

LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)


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
    context_window: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    cost: Rates | None = None
    sampling_params: dict[str, Any] = {}
    sampling_params_by_thinking_level: dict[str, dict[str, Any]] = {}
    compat: dict[str, Any] = {}

    @property
    def host(self) -> str | None:
        return urlsplit(self.base_url or "").hostname

    def over(self, base: Self) -> Self:
        """`base`, with every field that was set here laid over it."""
        fields = {name: getattr(self, name) for name in self.model_fields_set}
        merged = {k: getattr(base, k) | v if isinstance(v, dict) else v for k, v in fields.items()}
        return base.model_copy(update={name: value for name, value in merged.items() if value is not None})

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
