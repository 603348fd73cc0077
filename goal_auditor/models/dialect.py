"""What one server takes, learned from its refusals: few say beforehand."""

import re
from dataclasses import dataclass, replace
from typing import Self

from goal_auditor.core.report import ThinkingLevel
from goal_auditor.models.faults import RequestFailed
from goal_auditor.models.spec import CHAT, MESSAGES, RESPONSES, ModelSpec

# Fields that a request can do without, and how a refusal names each.
_OPTIONAL = {
    MESSAGES: {"cache_control": "cache_control", "display": "display"},
    RESPONSES: {
        "prompt_cache_key": "prompt_cache_key",
        "summary": "summar",
        "encrypted_content": "encrypted",
    },
    CHAT: {
        name: name
        for name in ("stream_options", "max_completion_tokens", "prompt_cache_key", "cache_control")
    },
}
_ABOUT_THINKING = re.compile(r"reasoning|thinking|effort|think value")


@dataclass(frozen=True)
class Dialect:
    spec: ModelSpec
    wanted: ThinkingLevel | None
    refused: frozenset[str] = frozenset()

    @property
    def level(self) -> ThinkingLevel | None:
        return None if "thinking" in self.refused else self.spec.nearest_level(self.wanted)

    def after(self, fault: RequestFailed) -> Self | None:
        """A way to ask the same model that avoids this refusal, if there is one."""
        spec, level = self.spec, self.level
        if spec.api == RESPONSES and fault.status in (404, 405, 501) and spec.host != "api.openai.com":
            return replace(self, spec=ModelSpec(api=CHAT).over(spec))
        if fault.status not in (400, 422):
            return None
        said = fault.said.lower()
        for name, sign in _OPTIONAL[spec.api or CHAT].items():
            if sign in said and name not in self.refused:
                return replace(self, refused=self.refused | {name})
        # A model's own name may hold one of these words.
        said = said.replace(spec.id.lower(), "") if _ABOUT_THINKING.search(spec.id.lower()) else said
        if "thinking" in self.refused or spec.reasoning is False or not _ABOUT_THINKING.search(said):
            return None
        if level and re.search(rf"\b{re.escape(spec.word_for(level) or level)}\b|supported values", said):
            return replace(self, spec=ModelSpec(thinking_level_map={level: None}).over(spec))
        return replace(self, refused=self.refused | {"thinking"})
