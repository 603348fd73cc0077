"""An audit, or the last audit of a run, as SARIF 2.1.0 for code scanning."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

from goal_auditor.core.proofs import requirement_of
from goal_auditor.core.report import Finding, Proof, Report
from goal_auditor.core.text import cut, printable
from goal_auditor.reports import wording
from goal_auditor.reports.stored import Stored
from goal_auditor.workspace import find_root

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# GitHub shows no more than this many results of one run.
MAX_RESULTS = 5000

_LEVELS = {"blocking": "error", "suspect": "warning", "note": "note"}


class _Result(NamedTuple):
    rule: str
    level: str
    message: str
    file: str | None = None
    line: int | None = None


def sarif(stored: Stored) -> dict[str, Any]:
    record = stored.record
    report = stored.audits[-1].report if stored.audits else None
    found = list(_results(report)) if report else []
    # No reader should take a list without errors for an approval.
    if record.exit_code and not any(result.level == "error" for result in found):
        found.insert(0, _Result("not_approved", "error", record.message))
    found = found[:MAX_RESULTS]
    rules = sorted({result.rule for result in found})
    prefix = _place_in_repository(record.root)
    # Code scanning refuses a result with no location.
    fallback = next((c.file for c in report.changes if c.status != "deleted"), ".") if report else "."
    judged = report is not None and (report.approved or report.reason.not_done)
    run: dict[str, Any] = {
        "tool": {
            "driver": {
                "name": "goal-auditor",
                "version": version("goal-auditor"),
                "rules": [
                    {"id": rule, "shortDescription": {"text": wording.words(rule).capitalize()}}
                    for rule in rules
                ],
            }
        },
        "invocations": [{"executionSuccessful": judged, "exitCode": record.exit_code}],
        "results": [_encode(result, rules.index(result.rule), prefix, fallback) for result in found],
    }
    if report:
        notices = [{"level": "note", "message": _message(notice)} for notice in report.notices]
        run["invocations"][0]["toolExecutionNotifications"] = notices
        keys = {"id", "verdict", "reason", "backing", "baseline", "fingerprint", "leads", "lines"}
        run["properties"] = report.model_dump(mode="json", include=keys)
        run["properties"]["proofs"] = [_proof(proof, report) for proof in report.proofs]
        cleared = [finding.model_dump(mode="json") for finding in filter(_is_settled, report.findings)]
        run["properties"]["cleared"] = cleared
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _is_settled(finding: Finding) -> bool:
    return finding.cleared or finding.waiver is not None


def _results(report: Report) -> Iterator[_Result]:
    for finding in report.findings:
        # GitHub ignores SARIF's suppressions, and would open an alert for a settled finding.
        if not _is_settled(finding):
            text = finding.message + (f"\nThe auditor: {finding.answer}" if finding.answer else "")
            yield _Result(finding.kind, _LEVELS[finding.level], text, finding.file, finding.line)
    for claim in report.claims:
        if claim.status != "passed":
            level = "error" if claim.status == "failed" else "warning"
            yield _Result(f"requirement_{claim.status}", level, f"{claim.text}\n{claim.evidence}".strip())
    for proof in report.proofs:
        if proof.is_counterexample:
            output = proof.after.output if proof.after else ""
            text = f"{requirement_of(proof, report)}\n$ {proof.command.strip()}\n{output}"
            yield _Result("counterexample", "error", text.strip())
    for check in report.checks:
        for error in check.errors:
            if error.file and not check.passed:
                level = "note" if report.approved else "error"
                yield _Result("check_error", level, f"{check.name}: {error.message}", error.file, error.line)


def _proof(proof: Proof, report: Report) -> dict[str, Any]:
    gist = proof.model_dump(mode="json", include={"expect", "origin", "status", "replaced"})
    return {"requirement": requirement_of(proof, report), **gist}


def _encode(result: _Result, rule_index: int, prefix: str, fallback: str) -> dict[str, Any]:
    path = PurePosixPath(result.file or "/")
    placed = not path.is_absolute() and ".." not in path.parts
    location = {
        "artifactLocation": {
            "uri": quote(prefix + (str(path) if placed else fallback)),
            "uriBaseId": "%SRCROOT%",
        },
        "region": {"startLine": max(result.line or 1, 1) if placed else 1},
    }
    return {
        "ruleId": result.rule,
        "ruleIndex": rule_index,
        "level": result.level,
        "message": _message(result.message),
        "locations": [{"physicalLocation": location}],
    }


def _message(text: str) -> dict[str, str]:
    """Even a plain SARIF message makes a link of `[text](target)`."""
    return {"text": re.sub(r"[\[\]]|\\(?=\\*[\[\]])", r"\\\g<0>", printable(cut(text, 4000)))}


def _place_in_repository(root: str) -> str:
    if not (os.path.isabs(root) and os.path.isdir(root)):
        return ""
    inner = os.path.relpath(os.path.realpath(root), find_root(Path(root)))
    return "" if inner == "." else f"{inner}/"
