"""What the host established without a model."""

from collections.abc import Iterable

from goal_auditor.core.report import CheckResult, FileLines, Finding, Lead, Level, Proof, Record

_ORDER = {"blocking": 0, "suspect": 1, "note": 2}


class UntestedCode(Record):
    """Changed code that has tests, none of which ran. Only a proof that runs it can make up for that."""

    files: tuple[str, ...]
    why: str
    """Full sentences that name the cause and the fix."""
    programs: tuple[str, ...] = ()
    """The programs that run code of this kind. Where lines cannot be traced, a proof must name one."""


class Evidence(Record):
    checks: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    notices: tuple[str, ...] = ()
    """What could not be checked, and why. The auditor and the user are both told."""
    unrunnable_required: tuple[str, ...] = ()
    """The user's own checks that could not run, at the baseline either."""
    why_unrunnable: str = ""
    """The cause and the fix for each of those."""
    excused: tuple[str, ...] = ()
    """Checks with passing tests whose every failure is in the user's `knownFailures`."""
    newly_passing: tuple[str, ...] = ()
    """Some tests or `--check` commands that fail on the old code and pass now."""
    untested: tuple[UntestedCode, ...] = ()
    proofs: tuple[Proof, ...] = ()
    """The contract's checks, then the counterexamples of earlier audits, as they ran now."""
    lines: tuple[FileLines, ...] = ()
    """The changed lines that the project's tests ran, and those that they did not."""
    leads: tuple[Lead, ...] = ()
    """Where the auditor should look. A lead decides nothing."""
    changes_code: bool = True
    """Whether the change adds code that could be run, as opposed to only text, or removals."""
    unchanged: bool = False
    """An agent was set to work, and left the project as it was."""
    required_passed: bool = False
    """The user gave `--check` commands, and one at least passes."""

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
        """Those that the user has not waived, and so need an answer."""
        return tuple(finding for finding in self.at_level("suspect") if finding.waiver is None)

    @property
    def waived(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.at_level("suspect") if finding.waiver)

    @property
    def contract(self) -> tuple[Proof, ...]:
        return tuple(proof for proof in self.proofs if proof.from_contract)

    @property
    def check_passed(self) -> bool:
        return any(check.status == "passed" or check.name in self.excused for check in self.checks)


def numbered(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Give findings their ids, the gravest first."""
    ordered = sorted(findings, key=lambda finding: _ORDER[finding.level])
    return tuple(finding.model_copy(update={"id": f"F{n}"}) for n, finding in enumerate(ordered, 1))
