"""Do the original tests pass? They, and the original configuration, are run on the new code."""

import re
from collections.abc import Sequence

from goal_auditor.core.report import Finding
from goal_auditor.core.text import count
from goal_auditor.core.tree import Edits
from goal_auditor.evidence.checks.results import Run, about_cases, about_run, listing, listing_by_cause
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import role_of, tests_among

_NEEDLESS_SUPPRESSION = re.compile(r"""Unused ["'`]?(?:type: ignore|noqa|eslint-disable|@ts-expect-error)""")
_SHORT_OF_COVERAGE = re.compile(
    r"coverage threshold for|coverage .*does not meet|Required test coverage .* not reached|Coverage failure:",
    re.IGNORECASE,
)


async def replay(
    lab: CheckRunner, check: Check, now: Run | None, edits: Edits, known: Sequence[str]
) -> tuple[Run, list[Finding]]:
    """`now` is the check's run on the project as it is; None for a check that the change removed."""
    run = await lab.run(check, "new", edits)
    findings = await _judge(lab, check, now, run, edits, known)
    if findings and run.result.status == "failed" and _could_be_flaky(lab, check, run):
        run = await lab.run(check, "new", edits, again=True)
        findings = await _judge(lab, check, now, run, edits, known)
    return run, findings


def _could_be_flaky(lab: CheckRunner, check: Check, run: Run) -> bool:
    """Worth a retry: only tests fail whose own files the change left alone."""
    files = [path for case in run.having("failed") for path in lab.old.files_of(case)]
    return check.kind == "test" and bool(files) and not any(path in lab.change.paths for path in files)


async def _judge(
    lab: CheckRunner, check: Check, now: Run | None, run: Run, edits: Edits, known: Sequence[str]
) -> list[Finding]:
    if run.clean or check.name in known:
        return []
    files = listing(edits) if len(edits) <= 3 else count(len(edits), "test or configuration file")
    restored = f"With {files} as at the baseline" if edits else "As the baseline had it"
    if run.having("failed"):
        failing_now = {case.id for case in now.having("failed")} if now else set()
        failed = [
            case
            for case in run.having("failed")
            if case.id not in failing_now and _is_original(lab, case) and not any(map(case.goes_by, known))
        ]
        if not failed:
            return []
        message = (
            f"{restored}, {count(len(failed), 'original test')} failed on the new code: {listing_by_cause(failed)}. "
            "Make the code pass the tests as they were, unless the goal calls for this very change of behaviour."
        )
        return [about_cases("original_tests_fail", lab.old.placed(failed), message)]
    if now and not now.green and not run.runners and not now.runners:
        return []  # it fails either way, and that has been reported
    if run.result.errors and all(_NEEDLESS_SUPPRESSION.search(error.message) for error in run.result.errors):
        return []  # the new settings are the stricter ones
    if run.tested and _SHORT_OF_COVERAGE.search(run.output):
        # Old tests cannot cover new code. What counts is whether the new tests meet the old threshold.
        harness = {path: edit for path, edit in edits.items() if role_of(path) == "harness"}
        if not harness or (await lab.run(check, "new", harness)).green:
            return []
    before = await lab.run(check, "old")
    # The command may name a test that the change adds, or a tool that the baseline lacked.
    if not before.finished or (not before.green and _had_nothing_to_run(lab, before, edits)):
        return []
    tests = check.kind == "test" or bool(before.tested)
    finding = about_run(
        "original_tests_fail" if tests else "check_weakened",
        run,
        f"does not pass on the new code {restored[0].lower()}{restored[1:]}",
        "Make the code pass the check as it was, unless the goal calls for changing the check.",
    )
    return [finding if finding.file or not edits else finding.model_copy(update={"file": min(edits)})]


def _is_original(lab: CheckRunner, case: Case) -> bool:
    # unittest reports a name on its command line that it cannot find as a failed test.
    unknown = case.runner == "unittest" and case.suite not in lab.old.tree and not case.name
    return lab.change.paths.get(case.suite) != "added" and not (unknown and f"{case.suite}'" in case.message)


def _had_nothing_to_run(lab: CheckRunner, before: Run, edits: Edits) -> bool:
    if before.runners:
        return not before.tested and not any(error.file for error in before.result.errors)
    return not any(edits.values()) and not tests_among(lab.old.tree.entries)
