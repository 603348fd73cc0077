import json
from pathlib import Path

import jsonschema

from goal_auditor.reports.schemas import schemas
from tests.reports import samples

PUBLISHED = Path(__file__).parents[2] / "docs/schemas"


def validator(name):
    return jsonschema.Draft202012Validator(json.loads(schemas()[f"{name}.schema.json"]))


def test_the_published_schemas_are_current():
    published = {path.name: path.read_text() for path in PUBLISHED.glob("*.json")}
    assert published == schemas(), "run: python -m goal_auditor.reports.schemas docs/schemas"


def test_they_accept_real_documents_and_refuse_wrong_ones():
    run = samples.run().run.model_dump(mode="json")
    report = run["audits"][0]
    validator("run").validate(run)
    validator("report").validate(report)
    assert not validator("report").is_valid(report | {"verdict": "maybe"})
    assert not validator("report").is_valid({key: report[key] for key in report if key != "findings"})

    settings = validator("settings")
    settings.validate({"thinkingLevel": "high", "timeoutMs": 0, "projects": {"/p": {"knownFailures": ["t"]}}})
    for wrong in [
        {"timeoutMs": "15m"},
        {"timeoutMs": -1},
        {"maxTurns": 0},
        {"minConfidence": 2},
        {"sandbox": "none"},
    ]:
        assert not settings.is_valid(wrong), wrong
