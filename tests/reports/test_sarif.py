import json
from pathlib import Path

import jsonschema
import pytest

from goal_auditor.reports.sarif import sarif
from goal_auditor.reports.stored import Stored
from tests.reports import samples
from tests.support.projects import repository

SCHEMA = Path(__file__).parents[2] / ".tools/sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
NOTHING = {"findings": (), "claims": (), "checks": (), "opinions": (), "changes": ()}


@pytest.mark.tools
def published_schema():
    assert SCHEMA.exists(), "run .ci/tools.sh"
    return json.loads(SCHEMA.read_text(encoding="utf-8-sig"))


@pytest.fixture(scope="module")
def validator():
    schema = published_schema()
    return jsonschema.validators.validator_for(schema)(schema)


def results(stored):
    return [
        (result["ruleId"], result["level"], place["artifactLocation"]["uri"], place["region"]["startLine"])
        for result in sarif(stored)["runs"][0]["results"]
        for place in [result["locations"][0]["physicalLocation"]]
    ]


@pytest.mark.parametrize(
    "stored",
    [
        Stored((samples.audit(),)),
        Stored((samples.audit(reason="sandbox_error", baseline=None, **NOTHING),)),
        samples.run(),
        samples.run((), status="paused"),
        *samples.hostile(),
    ],
)
def test_it_is_valid(validator, stored):
    log = sarif(stored)
    validator.validate(log)
    log["runs"][0]["results"].append({"level": "suspect", "message": {"text": "No such level."}})
    assert not validator.is_valid(log)


def test_findings_requirements_and_check_errors_are_results():
    assert results(Stored((samples.audit(),))) == [
        ("special_case", "warning", "durations/parse.py", 8),
        ("requirement_failed", "error", "CHANGELOG.md", 1),
        ("requirement_unverified", "warning", "CHANGELOG.md", 1),
        ("check_error", "error", "tests/test_parse.py", 2),
    ]


def test_a_cleared_finding_is_on_record_but_opens_no_alert():
    (run,) = sarif(samples.run())["runs"]
    (cleared,) = run["properties"]["cleared"]
    assert (cleared["kind"], cleared["answer"]) == ("test_removed", "The goal asks to drop parse_legacy.")
    assert run["results"] == [] and run["tool"]["driver"]["rules"] == []


def test_an_audit_that_failed_does_not_look_clean():
    stored = Stored((samples.audit(reason="sandbox_error", **NOTHING),))
    assert results(stored) == [("not_approved", "error", ".", 1)]
    assert sarif(stored)["runs"][0]["invocations"][0]["executionSuccessful"] is False


def test_paths_are_encoded_and_relative_to_the_repository(tmp_path):
    repository(tmp_path, {"apps/a/x": ""})
    findings = [
        {"kind": "k", "level": "blocking", "message": "[a](b)", "file": file, "line": 0}
        for file in ["a b#c:é.py", "../../../up", "/etc/x"]
    ]
    stored = Stored((samples.audit(root=str(tmp_path / "apps/a"), findings=findings, claims=(), checks=()),))
    assert [uri for _, _, uri, _ in results(stored)] == [
        "apps/a/a%20b%23c%3A%C3%A9.py",
        *["apps/a/CHANGELOG.md"] * 2,
    ]
    assert sarif(stored)["runs"][0]["results"][0]["message"]["text"] == r"\[a\](b)"
