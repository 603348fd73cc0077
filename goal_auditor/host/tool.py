"""A tool, apart from the protocol that carries it."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import one_line
from goal_auditor.pipeline import AuditContext


class Arguments(BaseModel):
    """Each field's docstring is its description for the agent."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[AuditContext, Any], Awaitable[BaseModel | str]]
    """Gets a fresh context, whose `emit` reports progress. It refuses by raising `UsageError`."""
    read_only: bool = False

    def declaration(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        parameters = {key: value for key, value in schema.items() if key not in ("title", "description")}
        return {"name": self.name, "description": self.description, "parameters": parameters}

    async def call(self, context: AuditContext, arguments: Mapping[str, Any]) -> dict[str, Any]:
        try:
            parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc'])) or 'arguments'}: {e['msg']}" for e in error.errors())
            raise UsageError(
                f"Wrong arguments for {self.name}. {one_line('; '.join(problems), 600)}."
            ) from None
        result = await self.run(context, parsed)
        if isinstance(result, str):
            return {"text": result, "exit_code": 0}
        data = result.model_dump(mode="json")
        return {"text": json.dumps(data, ensure_ascii=False, indent=2), "exit_code": 0, "data": data}
