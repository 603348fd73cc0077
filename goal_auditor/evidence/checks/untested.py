"""Did the tests of the changed code run at all? Where none did, passing checks say nothing about it.

Each changed file belongs to a *package*: the nearest folder above it with a manifest of its language, or
else the project's top. A package with no tests is left to the package around it. Its tests ran if a check
reported one of them. A check that reports no test is believed, if it passes and is meant for that package.

Otherwise the file is untested, for one of two causes: the check that should have run the tests did not,
or no check is meant for them. A file of no known language, such as a template, has only the first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from goal_auditor.core.evidence import UntestedCode
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.checks.affected import concerns, is_prose
from goal_auditor.evidence.checks.failures import WeighedCheck
from goal_auditor.evidence.checks.lacks import about_lacks
from goal_auditor.evidence.checks.manifests import invalid_manifests
from goal_auditor.evidence.checks.results import Run, among, ids_of, listing, listing_by_cause
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.checks.skips import skips_for_variables
from goal_auditor.languages import LANGUAGES, runner_named, syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.families import FAMILIES, Family, family_of, named_like_a_test
from goal_auditor.languages.manifests import folders_with, is_own
from goal_auditor.languages.paths import folder_of, looks_like_test_data, within
from goal_auditor.languages.results import Case

_INSTALL = (
    "Install the project's dependencies (and activate its virtualenv, if that lies elsewhere), or give them to "
    "the sandbox with --setup or the `image` setting."
)
_OR_EXCUSE = "To do without these tests, the user can list them in `knownFailures`."


@dataclass(frozen=True)
class Package:
    family: Family
    folder: str

    def __str__(self) -> str:
        if self.folder == ".":
            return f"{self.family.title} tests"
        return f"{self.family.title} tests in {one_line(self.folder)}"


def why_unrunnable(run: Run) -> str:
    """The cause and the fix, for a check that did not finish."""
    command = one_line(run.result.command)
    if run.limit:
        return f"`{command}` was stopped. {run.limit} Raise that limit, or make the check need less."
    if run.lacks:
        quote = run.lacks[0].quote.rstrip(".")
        return f"`{command}` could not run in the sandbox: {quote}. {about_lacks(run.lacks)}"
    cause = one_line(run.result.errors[0].message).rstrip(".")
    return f"`{command}` could not run in the sandbox: {cause}. {_INSTALL}"


class UntestedSearch:
    def __init__(self, runner: CheckRunner, results: Sequence[WeighedCheck]) -> None:
        self._runner = runner
        self._test_checks = [each for each in results if each.check.kind == "test" or each.run.runners]
        self._package_folders = cache(self._find_package_folders)
        self._packages_around = cache(self._find_packages_around)
        self._test_candidates = cache(self._find_test_candidates)
        self._has_tests = cache(self._find_whether_it_has_tests)
        self._ran = cache(self._find_whether_tests_ran)
        self._invalid_manifests = invalid_manifests(runner.change.after)

    async def run(self) -> tuple[list[UntestedCode], list[str]]:
        """The untested code, and notices. With `--check`, tests that those commands leave out are a notice."""
        files_by_package: dict[Package | None, list[str]] = defaultdict(list)
        for path in self._changed_code():
            files_by_package[self._tested_package_of(path)].append(path)
        untested = list(self._behind_idle_checks(files_by_package.pop(None, [])))
        notices = []
        for package, files in files_by_package.items():
            assert package is not None
            if self._ran(package):
                notices += self._unlisted_tests(package, files)
                why = await self._why_some_skip(package)
            else:
                why = await self._why_some_skip(package) or self._why_none_ran(package)
                if why and self._runner.options.checks and not self._all_skipped(package):
                    notices.append(f"No --check is known to run the {package}, so they were not checked.")
                    continue
                if why and not self._checks_for(package):
                    notices.append(f"No check runs the {package}.")
            if why:
                untested.append(UntestedCode(files=tuple(files), why=why, programs=package.family.programs))
        return untested, notices

    def _changed_code(self) -> list[str]:
        """Without a change to look at, the project is judged as it stands."""
        change = self._runner.change
        return [path for path in change.paths or change.after.entries if _is_own(path) and not is_prose(path)]

    # Packages and their tests

    def _find_package_folders(self, family: Family) -> list[str]:
        """The innermost first."""
        folders = {".", *folders_with(self._runner.new.tree, *family.manifests)}
        return sorted(folders, key=lambda folder: (folder == ".", -len(folder)))

    def _find_packages_around(self, family: Family, path: str) -> list[Package]:
        return [Package(family, folder) for folder in self._package_folders(family) if within(path, folder)]

    def _tested_package_of(self, path: str) -> Package | None:
        family = family_of(path)
        if family:
            for package in self._packages_around(family, path):
                if self._has_tests(package):
                    return package
        return None

    def _find_test_candidates(self, family: Family, catalog: Catalog) -> dict[Package, list[str]]:
        if family.language and family.language.syntax and not family.test_mark:
            paths = filter(is_own, catalog.test_files)
        else:
            paths = filter(_is_own, filter(named_like_a_test, catalog.tree.entries))
        candidates = defaultdict(list)
        for path in paths:
            is_data = looks_like_test_data(f"{folder_of(path)}/") or "testdata/" in path
            if path.endswith(family.suffixes) and not is_data:
                candidates[self._packages_around(family, path)[0]].append(path)
        return candidates

    def _tests_of(self, package: Package) -> Iterator[str]:
        """The files that hold its tests. With no check to miss them, those that the change removed count too."""
        catalogs = [self._runner.new]
        if not self._checks_for(package):
            catalogs.append(self._runner.old)
        for catalog in catalogs:
            for path in self._test_candidates(package.family, catalog).get(package, ()):
                if syntax_of(path) and not package.family.test_mark:
                    if catalog.declared(path):
                        yield path
                elif re.search(package.family.test_mark, catalog.text(path)):
                    yield path

    def _find_whether_it_has_tests(self, package: Package) -> bool:
        return self._is_reported(package) or any(self._tests_of(package))

    # What ran

    def _checks_for(self, package: Package) -> list[WeighedCheck]:
        """The nearest of the checks that are meant for it."""
        meant = []
        for each in self._test_checks:
            if within(package.folder, each.check.cwd) and self._may_run(each, package.family):
                meant.append(each)
        return _nearest(meant)

    def _may_run(self, weighed: WeighedCheck, family: Family) -> bool:
        check, run = weighed.check, weighed.run
        if check.suffixes == family.suffixes or _has_runner(family, run.runners):
            return True
        if not check.suffixes and not run.runners:
            return True  # a make target or a script, which may run anything
        scripts = [check.command]
        for language in LANGUAGES:
            scripts += language.scripts_run_by(check, self._runner.new.tree)
        programs = set(family.programs) - {"make", "sh", "bash"}
        return not programs.isdisjoint(re.findall(r"[\w+-]+", " ".join(scripts)))

    def _cases_of(self, package: Package, weighed: WeighedCheck) -> Iterator[Case]:
        family = package.family
        is_meant = weighed in self._checks_for(package)
        for case in weighed.run.cases:
            if not _has_runner(family, [case.runner]):
                continue
            if runner_named(case.runner).choose_files or case.file is None:
                belongs = is_meant  # its runner does not say where it lies
            else:
                belongs = self._packages_around(family, case.file)[0] == package
            if belongs:
                yield case

    def _is_reported(self, package: Package) -> bool:
        for weighed in self._test_checks:
            if weighed.run.finished and any(map(_case_ran, self._cases_of(package, weighed))):
                return True
        return False

    def _find_whether_tests_ran(self, package: Package) -> bool:
        if self._is_reported(package):
            return True
        for weighed in self._checks_for(package):
            if weighed.run.green and not _has_runner(package.family, weighed.run.runners):
                return not _did_nothing(weighed.run)
        return False

    def _skipped(self, package: Package, weighed: WeighedCheck) -> list[Case]:
        return [case for case in self._cases_of(package, weighed) if case.outcome == "skipped"]

    def _all_skipped(self, package: Package) -> bool:
        """For a package none of whose tests ran: whether a check reached them, and skipped them."""
        return any(self._skipped(package, weighed) for weighed in self._test_checks)

    # Causes

    def _is_excused(self, weighed: WeighedCheck) -> bool:
        return weighed.check.name in self._runner.options.known_failures

    def _why_none_ran(self, package: Package) -> str | None:
        known = self._runner.options.known_failures
        checks = self._checks_for(package)
        tests = []
        for path in self._tests_of(package):
            stand_in = Case(runner="", suite=path, file=path, outcome="listed")
            if not any(map(stand_in.goes_by, known)):
                tests.append(path)
        if not tests or (checks and all(map(self._is_excused, checks))):
            return None
        cause = f"No check runs them ({listing(tests)}). Name a command that does with --check CMD."
        if checks:
            cause = _why_idle(checks[0].run)
        for path, problem in self._invalid_manifests.items():
            if family_of(path) is package.family and within(package.folder, folder_of(path)):
                cause = f"{problem} Repair it."
        return f"None of the {package} ran. {cause} {_OR_EXCUSE}"

    async def _why_some_skip(self, package: Package) -> str | None:
        for weighed in self._test_checks:
            own = ids_of(self._skipped(package, weighed))
            if not own:
                continue
            skips = await skips_for_variables(self._runner, weighed.check, weighed.run)
            if skips is None:
                continue
            cases = among(skips.cases, own)
            if cases:
                return (
                    f"The sandbox does not get your {listing(skips.variables)}, and so {count(len(cases), 'test')} "
                    f"skipped: {listing(cases)}. {skips.advice} {_OR_EXCUSE}"
                )
        return None

    def _is_idle(self, weighed: WeighedCheck) -> bool:
        if weighed.check.required or self._is_excused(weighed):
            return False
        return weighed.unrunnable or _did_nothing(weighed.run)

    def _checks_around(self, path: str) -> list[WeighedCheck]:
        around = []
        for weighed in self._test_checks:
            if within(path, weighed.check.cwd) and concerns(weighed.check, path):
                around.append(weighed)
        return _nearest(around)

    def _behind_idle_checks(self, paths: Sequence[str]) -> Iterator[UntestedCode]:
        """Of files with no tests that we can find, those whose nearest checks could not run any."""
        for weighed in filter(self._is_idle, self._test_checks):
            files = []
            for path in paths:
                around = self._checks_around(path)
                if weighed in around and all(map(self._is_idle, around)):
                    files.append(path)
            programs: list[str] = []
            for family in FAMILIES:
                if weighed.check.suffixes in ((), family.suffixes):
                    programs += family.programs
            if files:
                why = f"No test of {listing(files)} ran. {_why_idle(weighed.run)} {_OR_EXCUSE}"
                yield UntestedCode(files=tuple(files), why=why, programs=tuple(programs))

    def _unlisted_tests(self, package: Package, files: Sequence[str]) -> list[str]:
        """Lost tests are found from a runner's reports or from syntax trees, and some languages have neither."""
        if package.family.language or not self._runner.change.paths:
            return []
        edited = [
            path for path in files if named_like_a_test(path) or not path.endswith(package.family.suffixes)
        ]
        if not edited:
            return []
        return [f"Whether the change to {listing(edited)} removes or switches off {package} was not checked."]


def _is_own(path: str) -> bool:
    """Below `src`, a folder such as `com/example` is a package's name."""
    return is_own(path.partition("src/")[0] or ".")


def _nearest(checks: Sequence[WeighedCheck]) -> list[WeighedCheck]:
    """Of checks whose folders all hold one path."""
    by_depth = defaultdict(list)
    for weighed in checks:
        by_depth[len(PurePosixPath(weighed.check.cwd).parts)].append(weighed)
    return by_depth[max(by_depth, default=0)]


def _has_runner(family: Family, names: Sequence[str]) -> bool:
    return family.language is not None and any(runner.name in names for runner in family.language.runners)


def _case_ran(case: Case) -> bool:
    """A failure with no name is a file that did not load."""
    return case.outcome == "passed" or (case.outcome == "failed" and bool(case.name))


def _did_nothing(run: Run) -> bool:
    return run.green and any(re.search(language.did_nothing, run.output) for language in LANGUAGES)


def _why_idle(run: Run) -> str:
    command = one_line(run.result.command)
    if not run.finished:
        return why_unrunnable(run)
    if not run.green:
        cause = one_line(run.result.errors[0].message).rstrip(".")
        return f"`{command}` fails without reporting one of them: {cause}. Make it run them."
    skipped = run.having("skipped")
    if skipped and not run.tested:
        return f"`{command}` skips every test: {listing_by_cause(skipped)}. Give them what they wait for."
    return f"`{command}` passes without running them. Name a command that does with --check CMD."
