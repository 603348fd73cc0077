"""Was a checker silenced? It runs again without the change's suppressions and its edits outside the code.

Whatever is not code is put back, so a new configuration or ignore file is found whatever its name. What
counts is an error that was there at the baseline, comes back in this run on the same code, and does not
show in the change's own run. So a suppression on a new line, which is ordinary, gives no finding.
"""

import posixpath
import re

from goal_auditor.core.report import Finding
from goal_auditor.core.tree import Content, Edits
from goal_auditor.evidence.checks.affected import changed_code, concerns
from goal_auditor.evidence.checks.complaints import SAME_CODE, complaints_in, renamed, showing, unmatched
from goal_auditor.evidence.checks.renames import find_renames
from goal_auditor.evidence.checks.results import Run, about_run, listing
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import syntax_of
from goal_auditor.languages.check import INSPECTION, Check
from goal_auditor.languages.replay import harness_for_replay, is_short_of_coverage
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.suppressions import added_suppressions, guards_old_code
from goal_auditor.languages.syntax import spliced

_SETTINGS_AS_CODE = re.compile(r"\..*|.*\.config\.\w+")
_ABOUT_COVERAGE = re.compile(r"\bcover(?:age)?\b|% Stmts", re.IGNORECASE)
_ADVICE = "Fix what it reports, unless the goal calls for silencing it."


async def silenced(runner: CheckRunner, check: Check, run: Run) -> list[Finding]:
    if check.tool == INSPECTION:
        return []
    findings = []
    if check.kind != "test" or check.required or not run.runners:
        findings += await _silenced_errors(runner, check, run)
    if not findings and run.green and run.runners and _ABOUT_COVERAGE.search(run.output + check.command):
        findings += await _silenced_coverage(runner, check)
    return findings


async def _silenced_errors(runner: CheckRunner, check: Check, run: Run) -> list[Finding]:
    settings: Edits = {}
    if check.kind in ("lint", "typecheck") or (check.required and not run.runners):
        settings = _old_settings(runner, check)
    edits = {**_without_suppressions(runner, check, on_old_code_only=False), **settings}
    if not edits:
        return []
    bare = await runner.run(check, "new", edits)
    tree = runner.new.tree
    uncovered = []
    shown_now = complaints_in(run, check, runner.root, tree)
    for complaint in unmatched(complaints_in(bare, check, runner.root, tree), shown_now):
        # An error in a file that was put back, or for the want of one, was mended there.
        is_about_code = role_of(complaint.file) in ("source", "test") and complaint.file not in settings
        if is_about_code and not complaint.lacks_something and not _is_a_crash(bare, complaint.message):
            uncovered.append(complaint)
    if not uncovered:
        return []
    before = await runner.run(check, "old")
    old = renamed(complaints_in(before, check, runner.root, runner.old.tree), find_renames(runner.change))
    on_new_code = set(unmatched(uncovered, old, SAME_CODE))
    hidden = [complaint for complaint in uncovered if complaint not in on_new_code]
    if not hidden:
        return []
    seen = f"still reports what it did before, once the change's suppressions and settings in {listing(edits)} are gone"
    return [about_run("check_silenced", showing(bare, hidden), seen, _ADVICE)]


def _is_a_crash(run: Run, message: str) -> bool:
    """A program that the check runs may rightly need its new data files."""
    return bool(run.having("failed") or re.match(r"[\w.]*(?:Error|Exception)\b", message))


async def _silenced_coverage(runner: CheckRunner, check: Check) -> list[Finding]:
    edits = {**_without_suppressions(runner, check, on_old_code_only=True), **_old_settings(runner, check)}
    if not edits:
        return []
    bare = await runner.run(check, "new", edits)
    if bare.green or bare.having("failed") or not is_short_of_coverage(bare.output):
        return []
    before = await runner.run(check, "old")
    if before.green or not is_short_of_coverage(before.output):
        return []
    seen = (
        f"still covers too little, once the change's suppressions and settings in {listing(edits)} are gone"
    )
    return [
        about_run("check_silenced", bare, seen, _ADVICE).model_copy(update={"file": min(edits), "line": None})
    ]


def _without_suppressions(runner: CheckRunner, check: Check, *, on_old_code_only: bool) -> Edits:
    edits = {}
    for path, status in runner.change.paths.items():
        if status == "deleted" or role_of(path) == "other" or not concerns(check, path):
            continue
        splices = added_suppressions(path, runner.old, runner.new)
        if on_old_code_only:
            splices = [splice for splice in splices if guards_old_code(path, splice, runner.old, runner.new)]
        if splices:
            text = spliced(runner.new.text(path), splices)
            edits[path] = Content(text.encode(), runner.new.tree.entries[path].mode)
    return edits


def _old_settings(runner: CheckRunner, check: Check) -> Edits:
    edits: dict[str, Content | None] = {}
    for path in changed_code(runner.change):
        if not concerns(check, path):
            continue
        role = role_of(path)
        is_named_like_settings = _SETTINGS_AS_CODE.fullmatch(posixpath.basename(path))
        if role == "harness":
            edits |= harness_for_replay(runner.change, path)
        elif is_named_like_settings or (role == "other" and not syntax_of(path)):
            edits |= runner.change.revert([path])
    return edits
