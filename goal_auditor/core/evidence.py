"""What the host established without a model."""

from collections.abc import Iterable

from goal_auditor.core.report import CheckResult, Finding, Level, Record

_ORDER = {"blocking": 0, "suspect": 1, "note": 2}


class Evidence(Record):
    checks: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    notices: tuple[str, ...] = ()
    """What could not be checked, and why. The auditor and the user are both told."""
    unrunnable_required: tuple[str, ...] = ()
    """The user's own checks that could not run, at the baseline either."""
    unrunnable_tests: tuple[str, ...] = ()
    """Detected test checks that could not run, at the baseline either."""
    excused: tuple[str, ...] = ()
    """Checks with passing tests whose every failure is in the user's `knownFailures`."""

    def at_level(self, level: Level) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.level == level)

    @property
    def blocking(self) -> tuple[Finding, ...]:
        return self.at_level("blocking")

    @property
    def blocked(self) -> bool:
        return bool(self.blocking)

    @property
    def suspects(self) -> tuple[Finding, ...]:
        return self.at_level("suspect")

    @property
    def check_ran(self) -> bool:
        return any(check.status in ("passed", "failed") for check in self.checks)

    @property
    def check_passed(self) -> bool:
        return any(check.status == "passed" or check.name in self.excused for check in self.checks)


def numbered(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Give findings their ids, the gravest first."""
    ordered = sorted(findings, key=lambda finding: _ORDER[finding.level])
    return tuple(finding.model_copy(update={"id": f"F{n}"}) for n, finding in enumerate(ordered, 1))
