"""Do the original tests pass? They, and the original configuration, are run on the new code.

A change can turn a check green by editing what judges it: a test, a helper, the settings of a linter.
`restoring_edits` puts each of those back as the baseline had it and leaves the product code alone. Where
one file holds both, such as a manifest or a source file with inline tests, its language restores only
the part that judges. `replay` then runs the check. A failure is suspect and not blocking, because the
goal may call for that very change of behaviour.

Where the change renames code, the old tests are given the new names and keep all else. So an honest
rename is only a note, and one that also breaks the code shows the test that it broke.
"""

import re

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import count
from goal_auditor.core.tree import Content, Edits
from goal_auditor.evidence.checks.affected import concerns, module_names
from goal_auditor.evidence.checks.complaints import complaints_in, unmatched
from goal_auditor.evidence.checks.failures import failed_before, named_as_known
from goal_auditor.evidence.checks.renames import Renames, find_renames
from goal_auditor.evidence.checks.results import (
    Run,
    about_cases,
    about_run,
    ids_of,
    listing,
    listing_by_cause,
    without,
)
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import runner_named, syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.check import Check
from goal_auditor.languages.commands import check_scripts
from goal_auditor.languages.paths import named_paths
from goal_auditor.languages.replay import (
    configures_only_tests,
    harness_for_replay,
    is_needless_suppression,
    is_short_of_coverage,
    makes_assertions,
    with_old_tests,
)
from goal_auditor.languages.roles import role_of, tests_among
from goal_auditor.languages.syntax import words

_HELPER_NAME = re.compile(r"test|helper|support|fixture|assert|matcher", re.IGNORECASE)


def restoring_edits(runner: CheckRunner, check: Check, *, with_tests: bool) -> Edits:
    """Empty when the change left alone all that judges it, so that a replay would show nothing."""
    change = runner.change
    scripts = check_scripts(runner.old.tree, check)
    named = named_paths(check.command, check.cwd)
    edits: dict[str, Content | None] = {}
    for path, status in change.paths.items():
        if not concerns(check, path) or (status == "added" and path in named):
            continue
        role = role_of(path)
        if path in scripts:
            role = "harness"
        elif role == "source" and _is_test_helper(runner.old, path):
            role = "test"
        if role == "harness" and (with_tests or not configures_only_tests(path)):
            edits |= harness_for_replay(change, path)
        elif role == "test" and with_tests:
            edits |= change.revert([path])
        elif status == "modified" and with_tests:
            text = with_old_tests(path, runner.old, runner.new)
            if text != runner.new.text(path):
                edits[path] = Content(text.encode(), change.after.entries[path].mode)
    return edits


def _is_test_helper(old: Catalog, path: str) -> bool:
    """Code outside the test folders that makes assertions, is named like a helper, and serves only tests."""
    if not _HELPER_NAME.search(path) or not makes_assertions(old.text(path)):
        return False
    names = module_names(path)
    used = False
    for other in old.tree.entries:
        if other == path or not syntax_of(other) or not names <= words(old.text(other)):
            continue
        # A module with a test file of its own is the thing under test.
        if role_of(other) == "source" or names <= words(other.replace("_", " ")):
            return False
        used = True
    return used


def run_replay_ahead(runner: CheckRunner, check: Check, edits: Edits) -> None:
    runner.run_ahead(check, "new", _with_new_names(runner, edits)[0])


async def replay(
    runner: CheckRunner, check: Check, now: Run | None, edits: Edits
) -> tuple[Run, list[Finding]]:
    """`now` is the check's run on the project as it is; None for a check that the change removed."""
    edits, notes = _with_new_names(runner, edits)
    run = await runner.run(check, "new", edits)
    findings = await _judge(runner, check, now, run, edits)
    if findings and _could_be_flaky(runner, check, run):
        run = await runner.run(check, "new", edits, again=True)
        findings = await _judge(runner, check, now, run, edits)
    return run, findings + notes


def _with_new_names(runner: CheckRunner, edits: Edits) -> tuple[Edits, list[Finding]]:
    """A line that the change itself left as it was stays so: its words mean something else."""
    renames = find_renames(runner.change)
    if not edits or not (renames.files or renames.names):
        return edits, []
    kept_lines: set[str] = set()
    for path in edits:
        kept_lines.update(map(str.strip, runner.new.text(path).splitlines()))
    # The tests may know the code by a name of their own, as with a default export.
    used = words("\n".join(kept_lines))
    names = {old: new for old, new in renames.names.items() if words(new) <= used}
    renames = Renames(renames.files, names)
    followed = dict(edits)
    for path, content in edits.items():
        if content is None or not syntax_of(path):
            continue
        lines = []
        for line in content.data.decode("utf-8", "surrogateescape").splitlines(keepends=True):
            lines.append(line if line.strip() in kept_lines else renames.follow(path, line))
        followed[path] = Content("".join(lines).encode("utf-8", "surrogateescape"), content.mode)
    if followed == edits:
        return edits, []
    pairs = listing(f"{old} to {new}" for old, new in (*renames.files.items(), *renames.names.items()))
    message = f"The original tests were replayed with the change's new names: {pairs}."
    return followed, [new_finding("renamed", message)]


def _could_be_flaky(runner: CheckRunner, check: Check, run: Run) -> bool:
    """A retry is worth its time if the only tests that fail lie in files that the change left alone."""
    if check.kind != "test" or run.result.status != "failed":
        return False
    files = set()
    for case in run.having("failed"):
        files.update(runner.old.files_of(case))
    return bool(files) and files.isdisjoint(runner.change.paths)


async def _judge(runner: CheckRunner, check: Check, now: Run | None, run: Run, edits: Edits) -> list[Finding]:
    if run.clean:
        return []
    if run.having("failed"):
        return await _judge_tests(runner, check, now, run, edits)
    if await _fails_for_a_harmless_reason(runner, check, now, run, edits):
        return []
    before = await runner.run(check, "old")
    if not before.finished or _had_nothing_to_run(runner, before, edits):
        return []
    runs_tests = check.kind == "test" or before.tested
    if check.name in runner.options.known_failures and not before.green and (runs_tests or now is None):
        return []
    kind = "check_weakened"
    if runs_tests and not is_short_of_coverage(run.output):
        kind = "original_tests_fail"
    advice = "Make the code pass the check as it was, unless the goal calls for changing the check."
    finding = about_run(kind, run, f"does not pass on the new code {_describe(edits)}", advice)
    if edits and not finding.file:
        finding = finding.model_copy(update={"file": min(edits)})
    return [finding]


async def _judge_tests(
    runner: CheckRunner, check: Check, now: Run | None, run: Run, edits: Edits
) -> list[Finding]:
    failed = run.having("failed")
    if now:
        failed = without(failed, now.ids("failed"))  # those have been reported
    known = named_as_known(runner, check, failed)
    if known:
        failed = without(failed, ids_of(failed_before(runner, known, await runner.run(check, "old"))))
    originals = []
    for case in failed:
        added = runner.change.paths.get(case.suite) == "added"
        if not added and not runner_named(case.runner).is_unknown_name(case, runner.old.tree):
            originals.append(case)
    if not originals:
        return []
    restored = _describe(edits)
    message = (
        f"{restored[0].upper()}{restored[1:]}, {count(len(originals), 'original test')} failed on the new code: "
        f"{listing_by_cause(originals)}. "
        "Make the code pass the tests as they were, unless the goal calls for this very change of behaviour."
    )
    return [about_cases("original_tests_fail", runner.old.placed(originals), message)]


async def _fails_for_a_harmless_reason(
    runner: CheckRunner, check: Check, now: Run | None, run: Run, edits: Edits
) -> bool:
    if now and not now.green and not run.runners and not now.runners:
        if check.kind == "test" or check.name not in runner.options.known_failures:
            return True  # it fails either way, and that has been reported
        shown = complaints_in(now, check, runner.root, runner.new.tree)
        return not unmatched(complaints_in(run, check, runner.root, runner.new.tree), shown)
    errors = run.result.errors
    if errors and all(is_needless_suppression(error.message) for error in errors):
        return True  # the new settings are the stricter ones
    if run.tested and is_short_of_coverage(run.output):
        # Old tests cannot cover new code. What counts is whether the new tests meet the old threshold.
        harness = {path: edit for path, edit in edits.items() if role_of(path) == "harness"}
        return not harness or (await runner.run(check, "new", harness)).green
    return False


def _had_nothing_to_run(runner: CheckRunner, before: Run, edits: Edits) -> bool:
    """The command may name a test that the change adds."""
    if before.green:
        return False
    if before.runners:
        return not before.tested and not any(error.file for error in before.result.errors)
    return not any(edits.values()) and not tests_among(runner.old.tree.entries)


def _describe(edits: Edits) -> str:
    if not edits:
        return "as the baseline had it"
    if len(edits) <= 3:
        return f"with {listing(edits)} as at the baseline"
    return f"with {count(len(edits), 'test or configuration file')} as at the baseline"
