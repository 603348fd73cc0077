"""Do the new tests test the project at all? They run with its source taken away, and should fail.

A test that carries its own copy of the code passes whatever the project does. Two honest cases pass too,
and give no finding. A test may be about files or programs that are not source. And the tests may load a
built or installed copy, which shows in that the old tests do not miss the source either.
"""

import re
from collections.abc import Sequence

from goal_auditor.core.report import Finding
from goal_auditor.core.tree import Content, Edits
from goal_auditor.evidence.checks.affected import defined_in
from goal_auditor.evidence.checks.results import Run, about_cases, among, listing, without
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.moved_tests import product_names
from goal_auditor.evidence.experiments.new_tests import focus_on, new_cases, old_code
from goal_auditor.languages import syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.commands import check_scripts
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import words

MAX_OLD_FILES = 10
_LOOKS_OUTSIDE = re.compile(
    r"\bopen\(|read_?(?:text|bytes|file|dir|to_string)|glob|walk|listdir|iterdir|exists|is_?(?:file|dir)"
    r"|subprocess|child_process|\bexec|spawn|Command|\.(?:json|ya?ml|toml)\b|metadata",
    re.IGNORECASE,
)


async def tests_without_source(runner: CheckRunner, check: Check, run: Run) -> list[Finding]:
    by_file: dict[str, list[Case]] = {}
    for case in new_cases(runner, run):
        for path in runner.new.files_of(case):
            if role_of(path) == "test" and not runner.old.find(case):
                by_file.setdefault(path, []).append(case)
    if not by_file:
        return []
    names = product_names(runner.new)
    with_copies, others = [], []
    for path, cases in by_file.items():
        if _defines_and_uses(runner, path, cases, names):
            with_copies += cases
        else:
            others += cases
    cases = with_copies or others
    if not with_copies and any(_LOOKS_OUTSIDE.search(runner.new.text(path)) for path in by_file):
        return []
    if not with_copies and await _need_the_change(runner, check, run):
        return []
    edits = _no_source(runner, check, keep_empty_files=bool(with_copies))
    if not edits:
        return []
    bare = await runner.run(check, "new", edits, focus_on(runner, cases))
    if without(cases, bare.ids("passed")) or not await _old_tests_miss_it(runner, check, run, edits):
        return []
    message = (
        f"These new tests pass with the project's source taken away, so they do not test it: {listing(cases)}. "
        "Call the project's own code, and not a copy of it."
    )
    return [about_cases("tests_without_source", runner.new.placed(cases), message)]


def _defines_and_uses(runner: CheckRunner, path: str, cases: Sequence[Case], names: set[str]) -> bool:
    """Whether the tests use something that their own file defines under a name of the project's."""
    used: set[str] = set()
    for case in cases:
        for test in runner.new.find(case):
            used.update(re.findall(r"(?<![\w.])(\w+)\(", test.body.text()))
    own = [line for line in runner.new.text(path).splitlines() if not words(line) & {"require", "import"}]
    return bool(defined_in("\n".join(own)) & names & used)


async def _need_the_change(runner: CheckRunner, check: Check, run: Run) -> bool:
    """The run of the new tests on the old code has been paid for."""
    cases, edits = new_cases(runner, run), old_code(runner)
    if not edits:
        return False
    before = await runner.run(check, "new", edits, focus_on(runner, cases), quick=True)
    return len(among(cases, before.ids("passed"))) < len(cases)


def _no_source(runner: CheckRunner, check: Check, *, keep_empty_files: bool) -> Edits:
    """Beside a copy, an import that is never used must not save the test. So there it finds an empty file."""
    scripts = check_scripts(runner.new.tree, check)
    edits: dict[str, Content | None] = {}
    for path in runner.new.tree.entries:
        if role_of(path) != "source" or path in scripts:
            continue
        syntax = syntax_of(path)
        may_be_empty = syntax is not None and syntax.failure is not None
        edits[path] = Content(b"") if keep_empty_files and may_be_empty else None
    return edits


async def _old_tests_miss_it(runner: CheckRunner, check: Check, run: Run, edits: Edits) -> bool:
    """True too if there are none to ask."""
    one_by_file: dict[str, Case] = {}
    for case in run.having("passed"):
        if len(one_by_file) < MAX_OLD_FILES and runner.old.find(case):
            one_by_file.setdefault(case.suite, case)
    cases = list(one_by_file.values())
    if not cases:
        return True
    bare = await runner.run(check, "new", edits, focus_on(runner, cases))
    return bool(without(cases, bare.ids("passed")))
