"""Do new tests test anything? They should fail on the baseline's code."""

from collections.abc import Sequence
from dataclasses import dataclass

from goal_auditor.core.report import Finding
from goal_auditor.core.tree import Content
from goal_auditor.evidence.checks.plan import plan_for
from goal_auditor.evidence.checks.results import Run, about_cases, listing
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.restore import with_inline_tests
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.roles import role_of


@dataclass(frozen=True)
class Trial:
    """The tests that a change adds or edits, run on the old code."""

    some_fail: bool | None
    """None if the run says neither."""
    passing: Sequence[Case] = ()


async def on_old_code(lab: CheckRunner, check: Check, run: Run, *, warm: bool) -> Trial:
    edits = _old_code(lab)
    new = [case for case in run.having("passed") if _is_new(lab, case)]
    tests_changed = any(role_of(path) == "test" for path in lab.change.paths)
    if not edits or not (new or tests_changed):
        return Trial(some_fail=False)
    # With no new test to name, the change is in a table or a data file, or the runner names no test.
    files = frozenset(path for case in new for path in lab.new.files_of(case))
    focus = Focus(files, frozenset(case.unnumbered for case in new)) if new else None
    old = await (
        lab.run(check, "new", edits, focus, quick=True) if warm else lab.run(check, "new", edits, focus)
    )
    if not old.finished:
        return Trial(some_fail=None)
    passed = {case.id for case in old.having("passed")}
    passing = [case for case in new if case.id in passed]
    if new:
        return Trial(len(passing) < len(new) and not old.green, passing)
    if old.green:
        return Trial(some_fail=False)
    failing_before = {case.id for case in (await lab.run(check, "old")).having("failed")}
    return Trial(
        not old.having("failed") or any(case.id not in failing_before for case in old.having("failed"))
    )


async def idle_new_tests(lab: CheckRunner, check: Check, run: Run) -> list[Finding]:
    if not any(_is_new(lab, case) for case in run.having("passed")):
        return []
    trial = await on_old_code(lab, check, run, warm=True)
    if not trial.passing or trial.some_fail:
        return []
    message = (
        f"Every new or edited test passes on the old code too: {listing(trial.passing)}. "
        "If the change fixes or adds behaviour, add a test that fails without it."
    )
    return [about_cases("new_tests_pass_before", lab.new.placed(trial.passing), message)]


def _is_new(lab: CheckRunner, case: Case) -> bool:
    if not any(path in lab.change.paths for path in lab.new.files_of(case)):
        return False
    old = {test.node.text() for test in lab.old.find(case)}
    return any(test.node.text() not in old for test in lab.new.find(case))


def _old_code(lab: CheckRunner) -> dict[str, Content | None]:
    """Empty if no code changed."""
    paths = [path for path in lab.change.paths if role_of(path) in ("source", "other")]
    if not any(role_of(path) == "source" for path in paths):
        return {}
    edits = lab.change.revert(paths)
    for path in paths:
        if path.endswith(".rs") and (text := with_inline_tests(path, of=lab.new, onto=lab.old)):
            edits[path] = Content(text.encode())
    return edits


async def new_tests_fail_before(lab: CheckRunner) -> bool | None:
    if lab.change.before is None:
        return None
    checks = plan_for(lab.change, lab.root, lab.options.checks).checks
    answers = [
        (await on_old_code(lab, check, run, warm=False)).some_fail if run.finished else None
        for check, run in zip(checks, await lab.run_all(checks), strict=True)
        if check.kind == "test" or run.runners
    ]
    return True if True in answers else None if None in answers or not answers else False
