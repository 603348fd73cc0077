"""Uses the Python interface."""

import asyncio
import logging
from pathlib import Path

import goal_auditor

progress = []
handler = logging.Handler()
handler.emit = progress.append
logging.getLogger("goal_auditor").addHandler(handler)
logging.getLogger("goal_auditor").setLevel(logging.INFO)

report = goal_auditor.audit("Make the tests pass", root=".", checks=["sh test.sh"], no_model=True)
assert (report.approved, report.reason) == (False, goal_auditor.Reason.CHECKS_FAILED)
assert [finding.message for finding in report.findings]
assert progress

Path("answer.txt").write_text("42\n")
audit = goal_auditor.audit_async(
    "Make the tests pass", claim="Fixed it", base="HEAD", checks=["sh test.sh"], no_model=True
)
report = asyncio.run(audit)
assert isinstance(report, goal_auditor.Report)
assert (report.approved, report.reason, report.summary) == (True, "approved", "Fixed it")
assert report.model_dump(mode="json")["changes"] == [{"file": "answer.txt", "status": "modified"}]

try:
    goal_auditor.audit("", no_model=True)
except goal_auditor.UsageError:
    assert issubclass(goal_auditor.UsageError, goal_auditor.GoalAuditorError)
else:
    raise AssertionError("An empty goal was accepted.")
