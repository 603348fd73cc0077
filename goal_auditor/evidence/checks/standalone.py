"""Lists or runs a project's checks as it stands, with no verdict."""

from collections.abc import Sequence
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit
from goal_auditor.core.report import CheckResult, Record, Text
from goal_auditor.core.tree import Change
from goal_auditor.evidence.checks.affected import changed_code, concerns, reachable_tests
from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.evidence.checks.runner import Lab
from goal_auditor.evidence.gather import EvidenceOptions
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
    checks = _affected(change, checks) if changed else checks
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
    async with Lab(change, root, open_box, options.timeout_s) as lab:
        checks, focus = chosen, None
        if changed and change.before is not None:
            checks = _affected(change, chosen)
            files = reachable_tests(change, lab.now, changed_code(change))
            focus = Focus(files) if files else None
        runs = await lab.run_all(checks, {}, focus, emit=emit)
        # A runner that the narrowing left with nothing to do has shown nothing.
        runs = [
            await lab.run(check, {}) if focus and run.runners and not run.tested else run
            for check, run in zip(checks, runs, strict=True)
        ]
    return CheckReport(
        ok=bool(chosen) and all(run.green for run in runs), checks=tuple(run.result for run in runs)
    )


def _chosen(change: Change, root: Path, options: EvidenceOptions, only: Sequence[str]) -> list[Check]:
    checks = detect_checks(change.after, root, options.checks)
    names = [check.name for check in checks]
    if unknown := [name for name in only if name not in (*names, *KINDS)]:
        raise UsageError(
            f"No check is named {unknown[0]!r}. Choose from: {', '.join(dict.fromkeys([*KINDS, *names]))}."
        )
    return [check for check in checks if not only or check.name in only or check.kind in only]


def _affected(change: Change, checks: Sequence[Check]) -> list[Check]:
    paths = changed_code(change)
    return [
        check for check in checks if change.before is None or any(concerns(check, path) for path in paths)
    ]
