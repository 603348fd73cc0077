"""JSON Schemas of what goal-auditor prints and reads. `python -m goal_auditor.reports.schemas DIR` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from goal_auditor.core.report import Report
from goal_auditor.core.run import RunResult
from goal_auditor.reports.history import History
from goal_auditor.settings import Settings


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class _Printed(_Plain):
    def field_is_required(self, field: object, total: bool) -> bool:
        """Every key is always printed, default or not."""
        return True


def schemas() -> dict[str, str]:
    """The text of each schema, by its file name."""
    printed: dict[str, type[BaseModel]] = {"report": Report, "run": RunResult, "history": History}
    found: dict[str, dict[str, Any]] = {
        name: record.model_json_schema(mode="serialization", schema_generator=_Printed)
        for name, record in printed.items()
    }
    found["settings"] = Settings.model_json_schema(schema_generator=_Plain)
    return {
        f"{name}.schema.json": json.dumps({"$schema": _Plain.schema_dialect, **schema}, indent=2) + "\n"
        for name, schema in found.items()
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        (Path(sys.argv[1]) / name).write_text(text)
