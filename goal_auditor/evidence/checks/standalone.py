"""Lists or runs a project's checks as it stands, with no verdict: the `checks` command and its tools."""

from collections.abc import Sequence
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit
from goal_auditor.core.report import CheckResult, Record, Text
from goal_auditor.core.tree import Change
from goal_auditor.evidence.checks.affected import changed_code, concerns, reachable_tests
from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.evidence.checks.runner import CheckRunner, EvidenceOptions
from goal_auditor.isolation.protocol import OpenBox
from goal_auditor.languages.check import KINDS, Check
from goal_auditor.languages.results import Focus


class ListedCheck(Record):
    name: Text
    command: Text


class CheckList(Record):
    checks: tuple[ListedCheck, ...]


class CheckReport(Record):
    ok: bool
    """Every check passed. With no check to run it is false, unless the change can affect none."""
    checks: tuple[CheckResult, ...]


def list_checks(
    change: Change, root: Path, options: EvidenceOptions, *, only: Sequence[str] = (), changed: bool = False
) -> CheckList:
    checks = _chosen(change, root, options, only)
    if changed:
        checks = _affected(change, checks)
    return CheckList(checks=tuple(ListedCheck(name=check.name, command=check.shown()) for check in checks))


async def run_checks(
    change: Change,
    root: Path,
    open_box: OpenBox,
    options: EvidenceOptions,
    emit: Emit,
    *,
    only: Sequence[str] = (),
    changed: bool = False,
) -> CheckReport:
    chosen = _chosen(change, root, options, only)
    checks, focus = chosen, None
    results = []
    ok = bool(chosen)
    async with CheckRunner(change, root, open_box, options) as runner:
        if changed and change.before is not None:
            checks = _affected(change, chosen)
            files = reachable_tests(change, runner.new, changed_code(change))
            if files:
                focus = Focus(files)
        for check, narrow in zip(checks, await runner.run_all(checks, focus, emit), strict=True):
            run = narrow
            # A test runner that the narrowing left with nothing to do has shown nothing.
            if focus and narrow.runners and not narrow.tested:
                run = await runner.run(check)
            ok = ok and run.green
            results.append(run.result)
    return CheckReport(ok=ok, checks=tuple(results))


def _chosen(change: Change, root: Path, options: EvidenceOptions, only: Sequence[str]) -> list[Check]:
    names: list[str] = list(KINDS)
    chosen = []
    for check in detect_checks(change.after, root, options.checks):
        if check.name not in names:
            names.append(check.name)
        if not only or check.name in only or check.kind in only:
            chosen.append(check)
    for name in only:
        if name not in names:
            raise UsageError(f"No check is named {name!r}. Choose from: {', '.join(names)}.")
    return chosen


def _affected(change: Change, checks: list[Check]) -> list[Check]:
    if change.before is None:
        return checks
    paths = changed_code(change)
    affected = []
    for check in checks:
        if any(concerns(check, path) for path in paths):
            affected.append(check)
    return affected
