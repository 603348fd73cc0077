"""Chooses the few passing tests that the probes work on: those nearest to the change.

Probing every test would cost as much as the suite itself. Code that cheats does so for the tests that
exercise it, so the files are ranked by the words that they share with the change, and tests are taken
from the nearest until a small share of the suite's time is spent.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from goal_auditor.evidence.checks.affected import module_names, touched_names
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import runner_named
from goal_auditor.languages.paths import folder_of
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import Declared, words

MAX_FILES = 4
MAX_TESTS = 40
MIN_SECONDS = 0.5
SHARE_OF_RUN = 0.04


@dataclass
class Sample:
    cases: list[Case] = field(default_factory=list)
    tests: list[Declared] = field(default_factory=list)
    """The declarations of `cases`. One may stand for several of them."""
    files: list[str] = field(default_factory=list)

    @property
    def focus(self) -> Focus:
        return Focus(frozenset(self.files), frozenset(case.unnumbered for case in self.cases))

    def add(self, case: Case, tests: Iterable[Declared]) -> None:
        if case not in self.cases:
            self.cases.append(case)
        for test in tests:
            if id(test) not in map(id, self.tests):
                self.tests.append(test)
            if test.path not in self.files:
                self.files.append(test.path)


def choose_sample(runner: CheckRunner, run: Run) -> Sample:
    sample = Sample()
    seconds_left = max(MIN_SECONDS, SHARE_OF_RUN * run.result.duration_ms / 1000)
    for case in _nearest_cases(runner, run):
        if len(sample.cases) == MAX_TESTS:
            break
        if case.seconds <= max(seconds_left, 0.01) or not sample.cases:
            sample.add(case, runner.new.find(case))
            seconds_left -= case.seconds
    return sample


def _nearest_cases(runner: CheckRunner, run: Run) -> list[Case]:
    """The passing tests of the nearest files, the most telling first."""
    by_file = defaultdict(list)
    for case in run.having("passed"):
        is_subtest = runner_named(case.runner).has_subtests and case.name != case.title
        if not is_subtest:
            for path in runner.new.files_of(case):
                by_file[path].append(case)
    touched = touched_names(runner.change)
    cases_seen: Counter[tuple[str, str]] = Counter()
    ranked = []
    for file_rank, path in enumerate(nearest_files(runner, filter(runner.new.text, by_file))):
        for case in by_file[path]:
            tests = runner.new.find(case)
            if not tests or any(test.should_fail for test in tests):
                continue
            names_the_change = any(touched & words(test.node.text()) for test in tests)
            # One case of each test comes before a second case of any.
            cases_seen[path, tests[0].title] += 1
            rank = (not names_the_change, cases_seen[path, tests[0].title], file_rank, case.seconds)
            ranked.append((rank, case))
    ranked.sort(key=lambda entry: entry[0])
    return [case for _, case in ranked]


def nearest_files(runner: CheckRunner, paths: Iterable[str]) -> list[str]:
    """The test files that have the most to do with the change."""
    touched = touched_names(runner.change)
    modules, folders = set(), set()
    for path in runner.change.paths:
        if role_of(path) == "source":
            modules |= module_names(path)
            folders.add(folder_of(path))

    def nearness(path: str) -> int:
        used = words(runner.new.text(path))
        score = 3 * min(len(used & touched), 2)
        if path in runner.change.paths:
            score += 4
        if modules & words(path.replace("_", " ")):
            score += 2
        if used & modules or folder_of(path) in folders:
            score += 1
        return score

    return sorted(paths, key=nearness, reverse=True)[:MAX_FILES]
