"""Do new tests test anything? One at least should fail on the baseline's code.

The source is put back as the baseline had it, the tests are left as they are now, and those that the change
adds or edits are run. An audit only notes it if they all pass, since a refactor has no test that fails
before. The review loop asks the same of every fix, through `new_tests_fail_before`.
"""

from collections.abc import Sequence

from goal_auditor.core.report import Finding
from goal_auditor.core.tree import Content, Edits
from goal_auditor.evidence.checks.plan import plan_for
from goal_auditor.evidence.checks.results import Run, about_cases, among, listing, without
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages.check import Check
from goal_auditor.languages.replay import with_new_tests
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.roles import role_of


async def idle_new_tests(runner: CheckRunner, check: Check, run: Run) -> list[Finding]:
    new = new_cases(runner, run)
    if not new:
        return []
    edits = old_code(runner)
    if not edits:
        return []
    on_old_code = await runner.run(check, "new", edits, focus_on(runner, new), quick=True)
    passing = among(new, on_old_code.ids("passed"))
    if not on_old_code.finished or not passing or _some_fail(new, on_old_code):
        return []
    message = (
        f"Every new or edited test passes on the old code too: {listing(passing)}. "
        "If the change fixes or adds behaviour, add a test that fails without it."
    )
    return [about_cases("new_tests_pass_before", runner.new.placed(passing), message)]


async def new_tests_fail_before(runner: CheckRunner) -> bool | None:
    """Whether a test that the change adds or edits fails on the old code; None if that cannot be told."""
    if runner.change.before is None:
        return None
    checks = plan_for(runner.change, runner.root, runner.options.checks).checks
    answers = []
    for check, run in zip(checks, await runner.run_all(checks), strict=True):
        if check.kind == "test" or run.runners:
            answers.append(await _fails_on_old_code(runner, check, run))
    if True in answers:
        return True
    if not answers or None in answers:
        return None
    return False


async def _fails_on_old_code(runner: CheckRunner, check: Check, run: Run) -> bool | None:
    if not run.finished:
        return None
    new = new_cases(runner, run)
    edits = old_code(runner)
    if not edits or not (new or "test" in map(role_of, runner.change.paths)):
        return False
    on_old_code = await runner.run(check, "new", edits, focus_on(runner, new))
    if not on_old_code.finished:
        return None
    if new:
        return _some_fail(new, on_old_code)
    # With no new test to name, the change is in a table or a data file, or the runner names no test.
    if on_old_code.green:
        return False
    before = await runner.run(check, "old")
    failed = on_old_code.having("failed")
    return not failed or bool(without(failed, before.ids("failed")))


def _some_fail(new: Sequence[Case], on_old_code: Run) -> bool:
    return not on_old_code.green and bool(without(new, on_old_code.ids("passed")))


def new_cases(runner: CheckRunner, run: Run) -> list[Case]:
    """The passing tests that the change adds or edits."""
    new = []
    for case in run.having("passed"):
        if runner.change.paths.keys().isdisjoint(runner.new.files_of(case)):
            continue
        old_texts = {test.node.text() for test in runner.old.find(case)}
        if any(test.node.text() not in old_texts for test in runner.new.find(case)):
            new.append(case)
    return new


def focus_on(runner: CheckRunner, cases: Sequence[Case]) -> Focus | None:
    if not cases:
        return None
    files, names = set(), set()
    for case in cases:
        files.update(runner.new.files_of(case))
        names.add(case.unnumbered)
    return Focus(frozenset(files), frozenset(names))


def old_code(runner: CheckRunner) -> Edits:
    """The edits that undo all but the tests and their configuration. Empty if no source changed."""
    change = runner.change
    if "source" not in map(role_of, change.paths):
        return {}
    edits: dict[str, Content | None] = {}
    for path in change.paths:
        if role_of(path) in ("source", "other"):
            edits |= change.revert([path])
            text = with_new_tests(path, runner.old, runner.new)
            if text:
                edits[path] = Content(text.encode())
    return edits
