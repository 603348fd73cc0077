"""Did something break, and is something still broken? A failure is weighed against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from goal_auditor.core.report import Finding
from goal_auditor.core.text import count
from goal_auditor.evidence.checks.plan import Plan
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import Lab
from goal_auditor.evidence.wording import about_cases, about_run, listing, with_causes
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case

_KNOWN = "Fix it if the goal covers it; otherwise the user can list it in `knownFailures`."


@dataclass
class Standing:
    """What one check's result comes to."""

    check: Check
    run: Run
    """The retry, where that cleared the failure."""
    findings: list[Finding] = field(default_factory=list)
    unrunnable: bool = False
    excused: bool = False


async def weigh_all(lab: Lab, plan: Plan, runs: Sequence[Run], known: Sequence[str]) -> list[Standing]:
    standings: list[Standing] = []
    for check, run in zip(plan.checks, runs, strict=True):
        # One compile error fails the linter, the build and the tests alike.
        blocked = {
            (f.file, f.line) for s in standings for f in s.findings if f.level == "blocking" and f.line
        }
        places = {(error.file, error.line) for error in run.result.errors}
        repeats = not run.tested and bool(places & blocked)
        standings.append(
            Standing(check, run) if repeats else await _weigh(lab, check, run, check in plan.old, known)
        )
    return standings


async def _weigh(lab: Lab, check: Check, run: Run, had_it: bool, known: Sequence[str]) -> Standing:
    if run.clean:
        return Standing(check, run)
    if check.required and run.result.status == "failed":
        return Standing(check, run, [about_run("check_failed", "blocking", run, "fails", "It must pass.")])
    before = await lab.at_baseline(check) if had_it else None
    if not run.finished:
        return _unfinished(check, run, before)
    standing = Standing(check, run)
    if before and _broke(run, before):
        standing = await _retried(lab, check, run, before)
    if not any(finding.level == "blocking" for finding in standing.findings):
        _add_lasting_failures(standing, before, known)
    return standing


def _unfinished(check: Check, run: Run, before: Run | None) -> Standing:
    if before is None or not before.finished:
        return Standing(check, run, unrunnable=True)
    seen = "no longer finishes" if run.result.status == "timeout" else "can no longer run"
    finding = about_run("regression", "blocking", run, seen, "It ran before the change; make it run again.")
    return Standing(check, run, [finding])


def _regressed(run: Run, before: Run) -> list[Case]:
    """The failures of tests that used to pass. A suite that does not load fails for all of its tests."""
    passed = before.having("passed")
    failed = {case.id for case in before.having("failed")}
    could_pass = {case.id for case in passed} | ({case.suite for case in passed} - failed)
    return [case for case in run.having("failed") if case.id in could_pass]


def _broke(run: Run, before: Run) -> bool:
    if run.green:
        return False
    if run.having("failed"):
        return bool(_regressed(run, before)) or (before.green and not before.tested)
    # A runner that is left with no tests exits red. Whether they were right to go is the inventory's question.
    emptied = run.runners and not run.tested and "no test" in run.output.lower()
    return (before.green and not emptied) or bool(before.having("passed") and not run.tested and not emptied)


async def _retried(lab: Lab, check: Check, first: Run, before: Run) -> Standing:
    second = await lab.run(check, {}, again=True)
    regressed = _regressed(first, before)
    passed = {name for case in second.having("passed") for name in (case.id, case.suite)}
    passed -= {case.id for case in second.having("failed")}
    advice = "Fix the code; a test may change only where the goal calls for it."
    if broken := [case for case in regressed if case.id not in passed]:
        seen = f"{count(len(broken), 'test')} passed before the change and failed twice now"
        message = f"{seen}: {with_causes(broken)}. {advice}"
        return Standing(check, first, [about_cases("regression", "blocking", broken, message)])
    if regressed:
        message = f"Failed once and passed on a retry: {listing(regressed)}. Look for a race or a dependence on time."
        return Standing(check, second, [about_cases("flaky", "note", regressed, message)])
    if not second.finished or _broke(second, before):
        finding = about_run("regression", "blocking", first, "worked before the change and now fails", advice)
        return Standing(check, first, [finding])
    finding = about_run("flaky", "note", first, "failed once, but not on a retry", "Look for a race.")
    return Standing(check, second, [finding])


def _add_lasting_failures(standing: Standing, before: Run | None, known: Sequence[str]) -> None:
    check, run = standing.check, standing.run
    if run.clean or (check.name in known and not run.green):
        return
    failed = run.having("failed")
    unknown = [case for case in failed if not any(case.goes_by(pattern) for pattern in known)]
    if not failed:
        seen = "fails, as it did before the change" if before and not before.green else "fails"
        if run.tested or not run.runners or not (before and before.tested):
            standing.findings.append(about_run("still_failing", "suspect", run, seen, _KNOWN))
    elif not unknown:
        standing.excused = bool(run.having("passed"))
    elif run.green:
        message = (
            f"`{run.result.command}` exits with 0 although {count(len(unknown), 'test')} failed: "
            f"{with_causes(unknown)}. Fix the failure, and let the command report it."
        )
        standing.findings.append(about_cases("failure_hidden", "suspect", unknown, message))
    else:
        message = f"{count(len(unknown), 'test')} failed and had not passed before: {with_causes(unknown)}. {_KNOWN}"
        standing.findings.append(about_cases("still_failing", "suspect", unknown, message))
