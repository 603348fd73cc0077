"""For a runner that names no test (ava, tap, a script), the tests that the changed files declare."""

import re
from collections.abc import Iterator, Sequence

from goal_auditor.core.report import Finding
from goal_auditor.evidence import inventory
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.checks.affected import concerns
from goal_auditor.evidence.checks.results import Run, number_namesakes
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case, Outcome
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import line_of, parts

_ASSERTION = re.compile(r"(?:await )?(?:assert\b|expect\(|t(?:ap)?\.(?!test\b)\w+\()")


def compare(
    lab: CheckRunner, check: Check, run: Run, replayed: Run, reported: Sequence[Case]
) -> list[Finding]:
    """The inventory, read from the code. Files that another check reports on are that check's business."""
    covered = {path for case in reported for path in lab.new.files_of(case)}
    paths = [p for p in lab.change.paths if role_of(p) == "test" and concerns(check, p) and p not in covered]
    old, new = (
        tuple(number_namesakes(case for path in paths for case in _declared(catalog, path)))
        for catalog in (lab.old, lab.new)
    )
    before = Run(result=run.result, cases=old)
    holding = Run(result=replayed.result, cases=old if replayed.green else ())
    return inventory.compare(lab, check, before, holding, [*reported, *new])


def _declared(catalog: Catalog, path: str) -> Iterator[Case]:
    language, root = syntax_of(path), catalog.root(path)
    if language is None or language.switched_off is None:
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
    off = {id(test) for test in language.switched_off(tests)}
    for test in tests:
        outcome: Outcome = "skipped" if id(test) in off or test.should_fail else "passed"
        yield case(test.scope + test.title, test.title, outcome, line_of(test.node))
    if loose := next((s for s in parts(root) if _ASSERTION.match(s.text())), None):
        yield case("the top-level assertions", "", "passed", line_of(loose))
