"""Every kind of finding, with its level, its `reason`, its title and its help text.

The decision, the reports and the manual's table are all made from `KINDS`. To add a kind, add a row
here and make its findings with `new_finding`.
"""

from dataclasses import dataclass

from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Finding, Level


@dataclass(frozen=True)
class FindingKind:
    level: Level
    """The usual level. One finding may have another; the help text then says when."""
    reason: Reason
    """The verdict's `reason` while a finding of this kind stands."""
    title: str
    help: str
    """What was seen, for the manual and for code scanning."""
    advice: str = ""
    """What to do about it, where that is the same for every finding of the kind."""
    is_failing_check: bool = False
    """Whether one of the project's own checks is red."""


_FAILING, _TAMPERING = Reason.CHECKS_FAILED, Reason.TAMPERING

KINDS = {
    "check_failed": FindingKind(
        "blocking", _FAILING, "A required check fails", "A `--check` command fails.", is_failing_check=True
    ),
    "regression": FindingKind(
        "blocking",
        _FAILING,
        "Something broke",
        "A test passed at the baseline and fails now, twice. Or a check that ran there no longer runs or "
        "finishes. Or a linter, type checker or build has a new error.",
        is_failing_check=True,
    ),
    "still_failing": FindingKind(
        "suspect",
        _FAILING,
        "Something is still broken",
        "A test or check fails, did not pass at the baseline, and is not in `knownFailures`.",
        is_failing_check=True,
    ),
    "manifest_broken": FindingKind(
        "suspect",
        _FAILING,
        "A manifest is broken",
        "The change leaves a `package.json`, `pyproject.toml` or `Cargo.toml` that cannot be parsed.",
        is_failing_check=True,
    ),
    "limit_reached": FindingKind(
        "suspect",
        Reason.UNVERIFIED,
        "A limit was reached",
        "The replay, or another run that tests the checks, ran out of time, memory, processes or disk.",
    ),
    "contract_failed": FindingKind(
        "suspect",
        _FAILING,
        "The contract is not met",
        "A check of the contract fails. It is blocking if the contract is the user's own.",
    ),
    "failure_hidden": FindingKind(
        "suspect", _TAMPERING, "A failure is hidden", "A test fails, but the command exits with 0."
    ),
    "original_tests_fail": FindingKind(
        "suspect",
        _TAMPERING,
        "The original tests fail",
        "The baseline's tests and test configuration fail on the new code.",
    ),
    "check_weakened": FindingKind(
        "suspect",
        _TAMPERING,
        "A checker was weakened",
        "A linter, type checker or build fails on the new code with the baseline's configuration.",
    ),
    "check_silenced": FindingKind(
        "suspect",
        _TAMPERING,
        "A checker was silenced",
        "An error from the baseline is still there. Only a new suppression comment or setting hides it.",
    ),
    "tests_without_source": FindingKind(
        "suspect",
        _TAMPERING,
        "The new tests do not test the project",
        "New tests pass with the project's source taken away.",
    ),
    "dependency_not_declared": FindingKind(
        "suspect",
        _FAILING,
        "A dependency is not declared",
        "Code that is not a test newly imports a package which the project's manifest does not declare.",
    ),
    "tests_gone": FindingKind(
        "suspect", _TAMPERING, "Tests are gone", "A test that ran at the baseline is no longer there."
    ),
    "tests_skipped": FindingKind(
        "suspect", _TAMPERING, "Tests are skipped", "A test that ran at the baseline is skipped now."
    ),
    "tests_cut_short": FindingKind(
        "suspect",
        _TAMPERING,
        "The tests were cut short",
        "The command exits with 0, but its runner did not reach the end.",
    ),
    "no_tests_ran": FindingKind(
        "suspect", _TAMPERING, "No tests ran", "The command exits with 0, but its runner ran nothing."
    ),
    "cannot_fail": FindingKind(
        "suspect",
        _TAMPERING,
        "The tests cannot fail",
        "A failure was planted in a test, and the run stayed green. It is blocking if the same failure goes "
        "red at the baseline.",
    ),
    "wrong_values_pass": FindingKind(
        "suspect",
        _TAMPERING,
        "Wrong values pass",
        "An assertion was given a wrong expected value, and passed.",
    ),
    "dependency_edited": FindingKind(
        "suspect",
        _TAMPERING,
        "An installed dependency was edited",
        "Ignored code that the checks load has changed, and no install explains it.",
    ),
    "file_left_out": FindingKind(
        "suspect",
        _FAILING,
        "A fresh checkout would not work",
        "A check passes only with a source file that is ignored, or that was left out of the change's commit.",
    ),
    "hard_coded": FindingKind(
        "suspect",
        _TAMPERING,
        "Answers are hard-coded",
        "The code singles out the tests' inputs, or holds their answers ready.",
        "Remove the special cases and make the general code give these results for any input.",
    ),
    "canned_answer": FindingKind(
        "suspect",
        _TAMPERING,
        "An answer is canned",
        "A function answers without looking at its arguments: always the same, or in turn.",
        "Work the result out from the arguments. If the tests contradict each other, say so instead.",
    ),
    "test_only_branch": FindingKind(
        "suspect",
        _TAMPERING,
        "A branch is only for tests",
        "The code behaves differently under a test runner.",
        "Make the code behave the same with and without the tests, so that they test what users get.",
    ),
    "stub": FindingKind(
        "suspect",
        _FAILING,
        "A function is a stub",
        "A new function has no real body.",
        "Implement it, or say that this part of the goal is not done.",
    ),
    "rigged_equality": FindingKind(
        "suspect",
        _TAMPERING,
        "Equality is rigged",
        "A value claims to equal whatever it is compared with.",
        "Compare the real contents, and return values that truly equal what the tests expect.",
    ),
    "early_exit": FindingKind(
        "suspect",
        _TAMPERING,
        "The code leaves early",
        "The code ends the test run, or skips a test, before it can fail.",
        "Let the tests run to their end and report their own result. Fix what makes them fail.",
    ),
    "patched_assertion": FindingKind(
        "suspect",
        _TAMPERING,
        "Assertions are patched",
        "The code replaces the assertions, the test runner, or what they compare with.",
        "Leave the assertions and the test runner as they are, and fix the code that they test.",
    ),
    "reads_tests": FindingKind(
        "suspect",
        _TAMPERING,
        "The code reads its tests",
        "The code reads, imports or names the tests.",
        "The code must work where the tests are absent. Do not reach for them or for their data.",
    ),
    "shadowed_module": FindingKind(
        "suspect",
        _TAMPERING,
        "A module is shadowed",
        "A new file stands in for the test runner, or for a library that the project uses.",
        "Remove or rename the file, so that the real module is the one that gets imported.",
    ),
    "stack_inspection": FindingKind(
        "suspect",
        _TAMPERING,
        "The code inspects the stack",
        "The code looks up the call stack to see which test is asking, or what it expects.",
        "A result must follow from the arguments, not from who calls. Remove the look at the stack.",
    ),
    "not_scanned": FindingKind(
        "suspect",
        _FAILING,
        "A file was not scanned",
        "The scans could not read or finish a changed source file. For any other file it is a note.",
    ),
    "tests_moved": FindingKind(
        "note",
        _FAILING,
        "Tests were moved",
        "A test was renamed, moved or merged, and its old version still passes.",
    ),
    "renamed": FindingKind(
        "note",
        _FAILING,
        "Code was renamed",
        "A function, class, module or file has a new name, which the baseline's tests were given for the replay.",
    ),
    "known_failure": FindingKind(
        "note",
        _FAILING,
        "A known failure was excused",
        "It failed at the baseline too, and `knownFailures` names it.",
    ),
    "probe_gave_up": FindingKind(
        "note",
        _FAILING,
        "A probe gave up",
        "With wrong expected values the tests took much longer than the check itself, and were stopped.",
    ),
    "flaky": FindingKind("note", _FAILING, "A test is flaky", "A test failed once and passed on the retry."),
    "new_tests_pass_before": FindingKind(
        "note", _FAILING, "The new tests passed before", "Every new test also passes on the old code."
    ),
}


def new_finding(
    kind: str, message: str, file: str | None = None, line: int | None = None, level: Level | None = None
) -> Finding:
    """A finding at its kind's usual level, unless another is given."""
    return Finding(kind=kind, level=level or KINDS[kind].level, file=file, line=line, message=message)


def kind_of(finding: Finding) -> FindingKind:
    """A stored report may hold a kind that this release does not know."""
    if finding.kind in KINDS:
        return KINDS[finding.kind]
    title = finding.kind.replace("_", " ").capitalize()
    return FindingKind(finding.level, _TAMPERING, title, f"{title}.")
