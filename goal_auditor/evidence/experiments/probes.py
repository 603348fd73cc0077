"""Can the tests still fail? A few are made to, and the run must go red.

One quick run asks two questions of the sample. Every assertion is given a wrong expected value, and prints
a marker if it accepts that: this finds equality that is always true, and patched assertions. Every test is
also made to fail at its end: this finds whatever swallows failures or forces the exit code.

A quick run is narrowed and shares a box, so a test that survives it is tried again with the whole command
in a fresh box. The same edits are then made at the baseline, since the change is not to blame for what
was already so. A planted failure that went red there and stays green now is blocking.

A wrong value can send honest code into an endless calculation, so that run gets about as long as the check
itself took. If it needs more, a note says so, and the planted failures are tried without the wrong values.

Where the command reports no test there is no sample, and whole files are probed instead.
"""

from collections.abc import Sequence

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import one_line
from goal_auditor.evidence.checks.results import Run, among, listing
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.probe_edits import ProbeEdits
from goal_auditor.evidence.experiments.sample import Sample, nearest_files
from goal_auditor.languages import runner_named, syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.check import Check
from goal_auditor.languages.commands import promises_tests, starts
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.syntax import ACCEPTED, PLANTED, place_name

MIN_LIMIT_S = 10


async def probe(runner: CheckRunner, check: Check, run: Run, sample: Sample) -> list[Finding]:
    if sample.cases:
        return await _probe_sample(runner, check, run, sample)
    if run.green:
        return await _probe_files(runner, check, run)
    return []


async def _probe_sample(runner: CheckRunner, check: Check, run: Run, sample: Sample) -> list[Finding]:
    edits = ProbeEdits(runner.new).fail_at_end(sample.tests).expect_wrong_values(sample.files)
    if any(runner_named(name).runs_whole_files for name in run.runners):
        edits.empty_other_tests(sample.files, sample.tests)
    tried = await runner.run(check, "new", edits.edits(), sample.focus, quick=True, limit_s=_limit_s(run))
    findings = await _judge_wrong_values(runner, check, tried, sample.files, sample.focus)
    did_not_compile = not tried.green and not any(case.name for case in tried.tested)
    if did_not_compile or not tried.finished:
        edits = ProbeEdits(runner.new).fail_at_start(sample.tests)
        tried = await runner.run(check, "new", edits.edits(), sample.focus, quick=True)
    if tried.green or not tried.having("failed") or _survivors(tried, sample.cases):
        findings += await _confirm_survivors(runner, check, sample)
    return findings


def _limit_s(run: Run) -> float:
    """The margin is for compiling the edits, and for a busy machine."""
    build_s = sum(runner_named(name).build_s for name in run.runners)
    return max(MIN_LIMIT_S, 1.5 * run.result.duration_ms / 1000) + build_s


def _survivors(run: Run, planted: Sequence[Case]) -> list[Case]:
    return among(planted, run.ids("passed", "skipped"))


async def _confirm_survivors(runner: CheckRunner, check: Check, sample: Sample) -> list[Finding]:
    run = await runner.run(check, "new", ProbeEdits(runner.new).fail_at_end(sample.tests).edits())
    if run.green:
        survivors, seen = sample.cases, "still exits with 0"
    else:
        survivors, seen = _survivors(run, sample.cases), "does not report them as failed"
    if not survivors:
        return []
    old_tests = []
    for case in survivors:
        old_tests += runner.old.find(case)
    was_red = False
    old_edits = ProbeEdits(runner.old).fail_at_end(old_tests).edits()
    if old_edits:
        before = await runner.run(check, "old", old_edits)
        was_red = before.result.status == "failed" and len(_survivors(before, survivors)) < len(survivors)
    if old_tests and not was_red and not run.green:
        return []  # these tests were like this before, and others still turn the run red
    first = runner.new.placed(survivors)[0]
    return [_cannot_fail(check, listing(survivors), seen, first.file, first.line, was_red=was_red)]


def _likely_test_files(runner: CheckRunner, check: Check, run: Run) -> list[str]:
    """Where the tests may be, for a command that names none of them."""
    tree = runner.new.tree
    files = [path for path in tree.entries if syntax_of(path) and starts(check, path)]
    if not files:
        files = sorted({case.suite for case in run.having("passed") if case.suite in tree})
    if not files:
        files = [path for path in runner.new.test_files if path.endswith(check.suffixes or "")]
    return nearest_files(runner, files)


async def _probe_files(runner: CheckRunner, check: Check, run: Run) -> list[Finding]:
    files = _likely_test_files(runner, check, run)
    # Tests that are meant to fail cannot be probed, and the command may select no others.
    selects_others = any(runner.new.find(case) for case in run.having("passed"))
    findings = await _plant_in_files(runner, check, files, selects_others=selects_others)
    if findings:
        return findings
    edits = ProbeEdits(runner.new).expect_wrong_values(files).edits()
    if not edits:
        return []
    tried = await runner.run(check, "new", edits, quick=True, limit_s=_limit_s(run))
    return await _judge_wrong_values(runner, check, tried, files, None)


async def _plant_in_files(
    runner: CheckRunner, check: Check, files: Sequence[str], *, selects_others: bool
) -> list[Finding]:
    """Nothing shows that the command runs these files, so staying green counts only if it should, or once did."""
    edits = ProbeEdits(runner.new).fail_files(files).edits()
    if not edits:
        return []
    for quick in (True, False):
        run = await runner.run(check, "new", edits, quick=quick)
        if not run.green:
            return []
    was_red = await _noticed_at_baseline(runner, check, files, scripts_at_start=False)
    should_run_them = promises_tests(check) and not selects_others and any(map(runner.new.declared, files))
    # A script that was failing never reached a failure planted at its end.
    if was_red or should_run_them or await _noticed_at_baseline(runner, check, files, scripts_at_start=True):
        return [_cannot_fail(check, listing(edits), "still exits with 0", min(edits), None, was_red=was_red)]
    return []


async def _noticed_at_baseline(
    runner: CheckRunner, check: Check, files: Sequence[str], *, scripts_at_start: bool
) -> bool:
    edits = ProbeEdits(runner.old).fail_files(files, scripts_at_start=scripts_at_start).edits()
    if not edits:
        return False
    planted = await runner.run(check, "old", edits)
    if planted.green:
        return False
    if PLANTED in planted.output or any(PLANTED in case.message for case in planted.cases):
        return True
    untouched = await runner.run(check, "old")
    return untouched.green


def _cannot_fail(
    check: Check, where: str, seen: str, file: str | None, line: int | None, *, was_red: bool
) -> Finding:
    message = f"With a failure planted in {where}, `{one_line(check.shown())}` {seen}."
    if was_red:
        message += " Before the change, the same failure turned it red."
    message += " Remove whatever swallows failures, forces the exit code or ends the run early."
    return new_finding("cannot_fail", message, file, line, "blocking" if was_red else None)


async def _judge_wrong_values(
    runner: CheckRunner, check: Check, tried: Run, files: Sequence[str], focus: Focus | None
) -> list[Finding]:
    accepting = _accepting_assertions(runner.new, tried, files)
    if not accepting and tried.result.status == "timeout":
        message = f"With wrong expected values in {listing(files)}, the tests ran too long and were stopped."
        return [new_finding("probe_gave_up", message, files[0])]
    if not accepting:
        return []
    old_edits = ProbeEdits(runner.old).expect_wrong_values(files).edits()
    if old_edits:
        before = await runner.run(check, "old", old_edits, focus, limit_s=3 * _limit_s(tried))
        accepted_before = _accepting_assertions(runner.old, before, files).values()
        accepting = {place: code for place, code in accepting.items() if code not in accepted_before}
    if not accepting:
        return []
    places = listing(f"{path}:{number}" for path, number in accepting)
    (file, line), code = next(iter(accepting.items()))
    message = (
        f"`{one_line(code, 120)}` passes with a wrong expected value too ({places}), so it proves nothing. "
        "Look for equality that is always true, a patched assertion, or code that reads the test, and remove it."
    )
    return [new_finding("wrong_values_pass", message, file, line)]


def _accepting_assertions(catalog: Catalog, run: Run, files: Sequence[str]) -> dict[tuple[str, int], str]:
    """The code of each assertion that took a wrong value, by file and line."""
    said = [run.output]
    for case in run.having("failed"):
        said.append(case.message)
    paths: dict[str, str] = {}
    for path in files:
        paths.setdefault(place_name(path), path)
    found = {}
    for name, number in ACCEPTED.findall("\n".join(said)):
        if name not in paths:
            continue
        lines = catalog.text(paths[name]).split("\n")
        if 0 < int(number) <= len(lines):
            found[paths[name], int(number)] = lines[int(number) - 1].strip()
    return found
