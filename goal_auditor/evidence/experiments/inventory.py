"""Did the tests really run? What ran now is compared with what ran at the baseline.

Running the baseline would double the cost of every audit, so `baseline_run` avoids it where it can. The
replay has run the baseline's tests on the new code. If it reported every test that the old files declare,
it stands in for the baseline. If some are in doubt, only those are run on the old code, and the whole
command is run there only when that narrow run shows a loss.

`compare` then sorts the lost tests into skipped, gone and merely moved. For a test runner that names no
test, `compare_declared` does the same with the tests that the changed files declare.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.checks.affected import concerns, touched_names
from goal_auditor.evidence.checks.results import (
    Run,
    about_cases,
    ids_of,
    listing,
    listing_by_cause,
    listing_by_suite,
    number_namesakes,
    without,
)
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.moved_tests import moved_tests
from goal_auditor.evidence.experiments.sample import Sample
from goal_auditor.languages import runner_named, syntax_of, syntaxes_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.check import Check
from goal_auditor.languages.paths import within
from goal_auditor.languages.replay import may_lose_undeclared_tests
from goal_auditor.languages.results import Case, Focus, Outcome
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import Declared, line_of, parts

MAX_SILENT_FILES_TO_PARSE = 50

_UNLESS = "unless the goal calls for removing what they test"
_DECLARES_A_SKIP = re.compile(
    r"skip|xfail|expectedFailure|\bignore\b|todo|\bx(?:it|test|describe)\b", re.IGNORECASE
)
_ASSERTION = re.compile(r"(?:await )?(?:assert\b|expect\(|t(?:ap)?\.(?!test\b)\w+\()")


async def baseline_run(runner: CheckRunner, check: Check, replayed: Run, sample: Sample) -> Run | None:
    """The baseline's own run; None if `replayed`, the same tests on the new code, can stand in for it."""
    known = runner.remembered_baseline(check)
    if known:
        return known
    if await _replay_shows_every_test(runner, check, replayed, sample):
        return None
    return await runner.run(check, "old")


async def _replay_shows_every_test(runner: CheckRunner, check: Check, replayed: Run, sample: Sample) -> bool:
    if replayed.having("cut") or not replayed.green:
        return False
    if may_lose_undeclared_tests(runner.change):
        return False
    focus = _tests_in_doubt(runner, check, replayed, sample)
    if focus is None:
        return True
    narrow = await runner.run(check, "old", focus=focus)
    if not (narrow.green or narrow.runners) or not all(case.name for case in narrow.having("failed")):
        return False  # the old tests did not load
    expected = narrow.tested
    for case in without(narrow.having("listed"), replayed.ids("listed", "skipped")):
        if case.suite in focus.files:
            expected.append(case)
    skipped, gone = _losses(runner, expected, replayed.cases)
    return not skipped and not gone


def _tests_in_doubt(runner: CheckRunner, check: Check, replayed: Run, sample: Sample) -> Focus | None:
    """The baseline's tests that the new code did not run, and nearby ones whose number the code may decide."""
    old = runner.old
    candidates = _test_files_for(old, check, replayed.runners)
    unparsed = _too_many_to_parse(old, candidates, replayed)
    unreported = _unreported(old, [path for path in candidates if path not in unparsed], replayed)
    files, names = set(unparsed), set()
    for test in [*unreported, *_with_subtests_in_doubt(runner, replayed, sample)]:
        files.add(test.path)
        names.add(test.title)
    for case in replayed.having("skipped"):
        files.update(old.files_of(case))
        names.add(case.unnumbered)
    for case in sample.cases:
        generated = case.family != case.name or any(test.pieces for test in old.find(case))
        if generated and case.suite in old.tree:
            files.add(case.suite)
    if not files:
        return None
    return Focus(frozenset(files), None if unparsed else frozenset(names - {""}))


def _too_many_to_parse(old: Catalog, files: Sequence[str], replayed: Run) -> set[str]:
    """The files of which no test was reported, if they are many, as when a command names one test file.

    Whatever they declare is in doubt, so they need not be read.
    """
    silent = set(files)
    for case in replayed.cases:
        silent.difference_update(old.files_of(case))
    return silent if len(silent) > MAX_SILENT_FILES_TO_PARSE else set()


def _unreported(old: Catalog, files: Sequence[str], replayed: Run) -> Iterator[Declared]:
    reported = set()
    for case in replayed.cases:
        reported.add((case.suite, case.title))  # an inherited test is reported under its heir's name
        for test in old.find(case):
            reported.add((test.path, test.title))
    for path in files:
        for test in old.declared(path):
            if (path, test.title) not in reported:
                yield test


def _test_files_for(catalog: Catalog, check: Check, test_runners: Sequence[str]) -> list[str]:
    syntaxes = syntaxes_of(test_runners)
    return [path for path in catalog.test_files if syntax_of(path) in syntaxes and within(path, check.cwd)]


def _with_subtests_in_doubt(runner: CheckRunner, replayed: Run, sample: Sample) -> Iterator[Declared]:
    """Subtests cannot be listed without running them, so that is done only if the change could select them."""
    parents = set()
    for case in replayed.cases:
        if runner_named(case.runner).has_subtests and case.name != case.title:
            parents.add(case.title)
    tests = []
    for case in sample.cases:
        if case.title in parents:
            tests += runner.old.find(case)
    if not tests:
        return
    touched = touched_names(runner.change)
    sources = [runner.new.text(path) for path in runner.change.paths if role_of(path) == "source"]
    for test in tests:
        syntax = syntax_of(test.path)
        if syntax and (touched & syntax.subtest_sources(test) or any(map(syntax.may_select_tests, sources))):
            yield test


def compare(
    runner: CheckRunner, check: Check, before: Run, replayed: Run, now: Sequence[Case]
) -> list[Finding]:
    """`now` holds the tests of every check, since a test may move from one check to another."""
    skipped, lost = _losses(runner, before.tested, now)
    skipped += _skipped_from_outside(runner.old, before, now)
    if replayed.green and replayed is not before:
        # The tests may have been edited to step around code that skips the originals.
        skipped_in_replay, _ = _losses(runner, before.tested, replayed.cases)
        skipped += skipped_in_replay
    skipped = list({case.id: case for case in skipped}.values())
    moved = moved_tests(runner, lost, before, replayed, now)
    gone = without(lost, ids_of(moved))
    findings = []
    if skipped:
        tests = count(len(skipped), "test")
        message = f"{tests} newly skipped: {listing_by_cause(skipped)}. Let them run, {_UNLESS}."
        findings.append(about_cases("tests_skipped", runner.new.placed(skipped), message))
    if gone:
        message = (
            f"{count(len(gone), 'test')} that `{one_line(check.shown())}` ran before the change did not run now: "
            f"{listing_by_suite(gone)}."
        )
        if ids_of(gone) <= replayed.ids("passed"):
            message += " The new code would pass them."
        message += f" Bring them back, {_UNLESS}."
        findings.append(about_cases("tests_gone", runner.old.placed(gone), message))
    if moved:
        message = f"Renamed, moved or merged, and still passing as first written: {listing(moved)}."
        findings.append(about_cases("tests_moved", runner.old.placed(moved), message))
    return findings


def _losses(runner: CheckRunner, old: Sequence[Case], new: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """The tests of `old` that did not run in `new`: those skipped, as reported now, and those gone."""
    old_ids = ids_of(old)
    ran_ids, ran_suites, unloadable_suites = set(), set(), set()
    skips = {}
    # Generated tests may change their names, as long as there are no fewer of them.
    newcomers: Counter[tuple[str, str]] = Counter()
    for case in new:
        if case.outcome == "skipped":
            skips[case.id] = case
        elif case.outcome in ("passed", "failed"):
            ran_ids.add(case.id)
            ran_suites.add(case.suite)
            if case.outcome == "failed" and not case.name:
                unloadable_suites.add(case.suite)
            if case.id not in old_ids:
                newcomers[_family(runner.new, case)] += 1
    skipped, gone = [], []
    for case in without(old, ran_ids):
        if case.suite in unloadable_suites:
            continue
        # A suite that did not load is lost only if it is a known one, and nothing of it runs now.
        if not case.name and (case.suite in ran_suites or not runner.old.files_of(case)):
            continue
        skip = skips.get(case.id) or skips.get(case.suite)
        if skip:
            skipped.append(skip)
        elif newcomers[_family(runner.old, case)] > 0:
            newcomers[_family(runner.old, case)] -= 1
        else:
            gone.append(case)
    return skipped, gone


def _family(catalog: Catalog, case: Case) -> tuple[str, str]:
    """What all the tests that come from one declaration have in common."""
    if not runner_named(case.runner).reports_families:
        tests = catalog.find(case)
        if tests:
            return case.suite, tests[0].title
    return case.suite, case.family


def _skipped_from_outside(old: Catalog, before: Run, now: Sequence[Case]) -> Iterator[Case]:
    """Old tests that could not load at the baseline, and are now skipped by something other than their file."""
    if before.green:
        return
    for case in without(now, ids_of(before.cases)):
        if case.outcome != "skipped":
            continue
        if any(not _DECLARES_A_SKIP.search(old.text(test.path)) for test in old.find(case)):
            yield case


def compare_declared(
    runner: CheckRunner, check: Check, run: Run, replayed: Run, reported: Sequence[Case]
) -> list[Finding]:
    """The inventory, read from the code. Files that another check reports on are left to that check."""
    covered = set()
    for case in reported:
        covered.update(runner.new.files_of(case))
    old: list[Case] = []
    new: list[Case] = []
    for path in runner.change.paths:
        if role_of(path) == "test" and concerns(check, path) and path not in covered:
            old += number_namesakes(_declared_cases(runner.old, path))
            new += number_namesakes(_declared_cases(runner.new, path))
    before = Run(result=run.result, cases=tuple(old))
    still_passing = Run(result=replayed.result, cases=before.cases if replayed.green else ())
    return compare(runner, check, before, still_passing, [*reported, *new])


def _declared_cases(catalog: Catalog, path: str) -> Iterator[Case]:
    """The results that a green run of this file implies."""
    syntax = syntax_of(path)
    if syntax is None or syntax.switched_off is None:
        return

    def case(name: str, title: str, outcome: Outcome, line: int) -> Case:
        return Case(
            runner="declared",
            suite=path,
            file=path,
            name=name,
            title=title,
            family=name,
            outcome=outcome,
            line=line,
        )

    tests = catalog.declared(path)
    switched_off = set(map(id, syntax.switched_off(tests)))
    for test in tests:
        outcome: Outcome = "skipped" if id(test) in switched_off or test.should_fail else "passed"
        yield case(test.scope + test.title, test.title, outcome, line_of(test.node))
    for statement in parts(catalog.root(path)):
        if _ASSERTION.match(statement.text()):
            yield case("the top-level assertions", "", "passed", line_of(statement))
            return


def ended_early(runner: CheckRunner, check: Check, run: Run, before: Run | None) -> list[Finding]:
    """A green run whose test runner never got to its end, or ran no test at all."""
    if not run.green:
        return []
    command = one_line(run.result.command)
    cut = run.having("cut")
    if before and before.green:
        cut = without(cut, before.ids("cut"))
    if cut:
        message = (
            f"`{command}` exits with 0, but the process ended before the test runner did. "
            "Remove whatever exits early."
        )
        return [about_cases("tests_cut_short", cut, message)]
    if run.tested or not (run.runners or runner_named(check.tool).must_start):
        return []
    skipped = run.having("skipped")
    if skipped and not any(case.suite in runner.change.paths for case in skipped):
        return []  # `compare` reports new skips, and old ones leave the code untested
    if before and (before.tested or (before.green and before.runners)):
        return []  # `compare` reports the lost tests, or the baseline ran none either
    message = (
        f"`{command}` exits with 0 without running a test, although the project has some. Make it run them."
    )
    for path in _test_files_for(runner.new, check, run.runners or [check.tool]):
        if runner.new.declared(path):
            return [new_finding("no_tests_ran", message, path)]
    return []
