"""What a relay says about itself, beside a tool's own arguments."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, get_args

from goal_auditor.core.report import Record, ThinkingLevel
from goal_auditor.models import ModelChoice


class Caller(Record):
    call: str = ""
    """A name by which this call can be cancelled."""
    token: str = ""
    process: int | None = None
    """The MCP server that the call came through."""
    provider: str | None = None
    model_id: str | None = None
    thinking_level: str | None = None

    @property
    def model(self) -> ModelChoice | None:
        """The agent's model, which only pi names."""
        level = next((level for level in get_args(ThinkingLevel) if level == self.thinking_level), None)
        return ModelChoice(self.provider, self.model_id, level) if self.model_id else None


Result = dict[str, Any]
Handler = Callable[[Mapping[str, Any], Caller], Awaitable[Result]]
