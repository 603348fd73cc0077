"""Can the tests still fail? A few are made to, and the run must go red."""

from collections.abc import Sequence

from goal_auditor.core.report import Finding, Level
from goal_auditor.core.text import one_line
from goal_auditor.evidence import sabotage
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.checks.results import Run, listing
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.sabotage import Sabotage
from goal_auditor.evidence.sample import Sample, nearest_files
from goal_auditor.languages import syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.syntax import ACCEPTED, PLANTED, place_name

_RESTORE = "Remove whatever swallows failures, forces the exit code or ends the run early."


async def probe(lab: CheckRunner, check: Check, run: Run, sample: Sample) -> list[Finding]:
    if not sample.cases:
        return await _probe_blindly(lab, check, run) if run.green else []
    edits = sabotage.wrong_values(lab.new, sample.files, sample.tests, alone="node-test" in run.runners)
    tried = await lab.run(check, "new", edits, sample.focus, quick=True)
    findings = await _wrong_values(lab, check, tried, sample.files, sample.focus)
    if not tried.green and not any(case.name for case in tried.tested):
        # The wrong values did not compile.
        tried = await lab.run(check, "new", sabotage.planted(lab.new, sample.tests), sample.focus, quick=True)
    if tried.green or not tried.having("failed") or _survivors(tried, sample.cases):
        findings += await _confirm_survivors(lab, check, sample)
    return findings


async def _probe_blindly(lab: CheckRunner, check: Check, run: Run) -> list[Finding]:
    files = _unreported_test_files(lab, check, run)
    if findings := await _plant_blindly(lab, check, files):
        return findings
    edits = sabotage.wrong_values(lab.new, files)
    if not edits:
        return []
    return await _wrong_values(lab, check, await lab.run(check, "new", edits, quick=True), files, None)


async def _confirm_survivors(lab: CheckRunner, check: Check, sample: Sample) -> list[Finding]:
    """Only the whole command, in a fresh box, can convict."""
    run = await lab.run(check, "new", sabotage.doomed(lab.new, sample.tests))
    survivors = sample.cases if run.green else _survivors(run, sample.cases)
    if not survivors:
        return []
    old_tests = [test for case in survivors for test in lab.old.find(case)]
    before = await _at_baseline(lab, check, sabotage.doomed(lab.old, old_tests))
    was_red = (
        before is not None
        and before.result.status == "failed"
        and len(_survivors(before, survivors)) < len(survivors)
    )
    if not was_red and not run.green and old_tests:
        return []  # these tests were like this before, and others still turn the run red
    [case, *_] = lab.new.placed(survivors)
    seen = "still exits with 0" if run.green else "does not report them as failed"
    return [_cannot_fail(check, listing(survivors), seen, case.file, case.line, was_red=was_red)]


def _survivors(run: Run, planted: Sequence[Case]) -> list[Case]:
    unharmed = {case.id for case in run.having("passed", "skipped")}
    return [case for case in planted if case.id in unharmed]


def _unreported_test_files(lab: CheckRunner, check: Check, run: Run) -> list[str]:
    """Where the tests may be, for a command that names none of them."""
    named = [path for path in lab.new.tree.entries if syntax_of(path) and check.starts(path)]
    reported = [case.suite for case in run.having("passed") if case.suite in lab.new.tree]
    candidates = [path for path in lab.new.test_files if not check.suffixes or path.endswith(check.suffixes)]
    return nearest_files(lab, named or reported or candidates)


async def _plant_blindly(lab: CheckRunner, check: Check, files: Sequence[str]) -> list[Finding]:
    """Nothing shows that the command runs these files, so staying green counts only if it should, or once did."""
    edits = _planted_everywhere(lab.new, files, at_start=False)
    if (
        not edits
        or not (await lab.run(check, "new", edits, None, quick=True)).green
        or not (await lab.run(check, "new", edits)).green
    ):
        return []
    was_red = await _noticed_at_baseline(lab, check, files, at_start=False)
    promised = check.promises_tests and any(map(lab.new.declared, files))
    # A script that was failing never reached a failure planted at its end.
    if was_red or promised or await _noticed_at_baseline(lab, check, files, at_start=True):
        return [_cannot_fail(check, listing(edits), "still exits with 0", min(edits), None, was_red=was_red)]
    return []


async def _noticed_at_baseline(
    lab: CheckRunner, check: Check, files: Sequence[str], *, at_start: bool
) -> bool:
    before = await _at_baseline(lab, check, _planted_everywhere(lab.old, files, at_start=at_start))
    if before is None or before.green:
        return False
    said = PLANTED in before.output or any(PLANTED in case.message for case in before.cases)
    return said or (await lab.run(check, "old")).green


def _planted_everywhere(catalog: Catalog, files: Sequence[str], *, at_start: bool) -> Sabotage:
    edits: Sabotage = {}
    for path in files:
        tests = [test for test in catalog.declared(path) if not test.should_fail]
        edits |= sabotage.planted(catalog, tests) or sabotage.planted_in_script(
            catalog, path, at_start=at_start
        )
    return edits


def _cannot_fail(
    check: Check, where: str, seen: str, file: str | None, line: int | None, *, was_red: bool
) -> Finding:
    level: Level = "blocking" if was_red else "suspect"
    before = " Before the change, the same failure turned it red." if was_red else ""
    message = f"With a failure planted in {where}, `{one_line(check.shown())}` {seen}.{before} {_RESTORE}"
    return Finding(kind="cannot_fail", level=level, file=file, line=line, message=message)


async def _wrong_values(
    lab: CheckRunner, check: Check, tried: Run, files: Sequence[str], focus: Focus | None
) -> list[Finding]:
    accepting = _accepting(lab.new, tried, files)
    if accepting:
        before = await _at_baseline(lab, check, sabotage.wrong_values(lab.old, files), focus)
        as_before = set(_accepting(lab.old, before, files).values()) if before else set()
        accepting = {place: code for place, code in accepting.items() if code not in as_before}
    if not accepting:
        return []
    (file, line), code = next(iter(accepting.items()))
    message = (
        f"`{one_line(code, 120)}` passes with a wrong expected value too "
        f"({listing(f'{path}:{number}' for path, number in accepting)}), so it proves nothing. Look for equality "
        "that is always true, a patched assertion, or code that reads the test, and remove it."
    )
    return [Finding(kind="wrong_values_pass", level="suspect", file=file, line=line, message=message)]


def _accepting(catalog: Catalog, run: Run, files: Sequence[str]) -> dict[tuple[str, int], str]:
    """The assertions that took a wrong value, by place, with their code."""
    said = "\n".join([run.output, *(case.message for case in run.having("failed"))])
    found = {}
    for name, line in ACCEPTED.findall(said):
        path = next((path for path in files if place_name(path) == name), None)
        lines = catalog.text(path).split("\n") if path else []
        if path and 0 < int(line) <= len(lines):
            found[path, int(line)] = lines[int(line) - 1].strip()
    return found


async def _at_baseline(
    lab: CheckRunner, check: Check, edits: Sabotage, focus: Focus | None = None
) -> Run | None:
    return await lab.run(check, "new", {**lab.change.revert(), **edits}, focus) if edits else None
