"""Chooses the few passing tests that the probes work on: those nearest to the change."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from goal_auditor.evidence.catalog import words
from goal_auditor.evidence.checks.affected import module_names, touched_names
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages.paths import folder_of
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import Declared

MAX_FILES = 4
MAX_TESTS = 40
MIN_SECONDS = 0.5
SHARE_OF_RUN = 0.04


@dataclass(frozen=True)
class Sample:
    cases: Sequence[Case]
    tests: Sequence[Declared]

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(test.path for test in self.tests))

    @property
    def focus(self) -> Focus:
        return Focus(frozenset(self.files), frozenset(case.unnumbered for case in self.cases))


def nearest_files(lab: CheckRunner, paths: Sequence[str]) -> list[str]:
    """The test files that have the most to do with the change."""
    touched = touched_names(lab.change)
    sources = [path for path in lab.change.paths if role_of(path) == "source"]
    modules = {name for path in sources for name in module_names(path)}
    packages = {folder_of(path) for path in sources}

    def nearness(path: str) -> int:
        used = words(lab.new.text(path))
        return (
            3 * min(len(used & touched), 2)
            + 4 * (path in lab.change.paths)
            + 2 * bool(modules & words(path.replace("_", " ")))
            + bool(used & modules or folder_of(path) in packages)
        )

    return sorted(paths, key=nearness, reverse=True)[:MAX_FILES]


def choose(lab: CheckRunner, run: Run) -> Sample:
    by_file: defaultdict[str, list[Case]] = defaultdict(list)
    for case in run.having("passed"):
        subtest = case.runner == "go" and case.name != case.title
        for path in [] if subtest else lab.new.files_of(case):
            by_file[path].append(case)
    touched = touched_names(lab.change)
    ranked = []
    turns: Counter[tuple[str, str]] = Counter()
    for rank, path in enumerate(nearest_files(lab, [path for path in by_file if lab.new.text(path)])):
        for case in by_file[path]:
            tests = lab.new.find(case)
            if tests and not any(test.should_fail for test in tests):
                near = any(touched & words(test.node.text()) for test in tests)
                # One case of each test comes before a second case of any.
                turns[path, tests[0].title] += 1
                ranked.append(((not near, turns[path, tests[0].title], rank, case.seconds), case, tests))
    budget = max(MIN_SECONDS, SHARE_OF_RUN * run.result.duration_ms / 1000)
    chosen: dict[Case, list[Declared]] = {}
    for _, case, tests in sorted(ranked, key=lambda entry: entry[0]):
        if len(chosen) < MAX_TESTS and (case.seconds <= max(budget, 0.01) or not chosen):
            chosen[case] = tests
            budget -= case.seconds
    return Sample(
        list(chosen), list({id(test): test for tests in chosen.values() for test in tests}.values())
    )
