"""What part a file plays in the project, judged by its path alone.

A wrong guess must not open a hole: whatever passes for source is still held to the planted
failures and to the baseline's list of tests.
"""

import re
from collections.abc import Iterable
from typing import Literal

from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.paths import in_test_folder, looks_like_test_data

Role = Literal["test", "harness", "source", "other"]

_harness_files = [r"(?:run[_-]?)?(?:tests?|checks?)\.(?:ba)?sh"]
_harness_paths = []
_test_files = [r".*\.(?:snap|snapshot|golden|bats)"]
# These are source too, although no language here checks them.
_suffixes = [".cs", ".swift", ".sh"]
for _language in LANGUAGES:
    _harness_files.append(_language.harness_files)
    _harness_paths.append(_language.harness_paths)
    _test_files.append(_language.test_files)
    _suffixes += _language.suffixes

_HARNESS_FILE = re.compile("|".join(_harness_files), re.IGNORECASE)
_HARNESS_PATH = re.compile("|".join(_harness_paths))
_TEST_FILE = re.compile("|".join(_test_files))
SOURCE_SUFFIXES = tuple(_suffixes)
_CHECKER = re.compile(
    r"test|spec|check|verif|valid|lint|smoke|accept|grade|(?<![a-z])ci(?![a-z])", re.IGNORECASE
)


def role_of(path: str) -> Role:
    """`test` is a test, or its data or helper; `harness` says how checks run and what they accept."""
    name = path.rpartition("/")[2]
    if _HARNESS_FILE.fullmatch(name) or _HARNESS_PATH.match(path):
        return "harness"
    if _TEST_FILE.fullmatch(name) or in_test_folder(path):
        return "test"
    if name[1:].endswith(SOURCE_SUFFIXES):
        return "source"
    if looks_like_test_data(path):
        return "test"
    return "other"


def is_checker(path: str) -> bool:
    """For a file that a check's command names: is it the judge, or is it the program being judged?"""
    return role_of(path) in ("test", "harness") or bool(_CHECKER.search(path))


def tests_among(paths: Iterable[str]) -> list[str]:
    """The paths whose role is `test`. Most of a large tree is plain source, which is ruled out cheaply."""
    plain = tuple(suffix for suffix in SOURCE_SUFFIXES if role_of(f"a{suffix}") == "source")
    tests = []
    for path in paths:
        lower = path.lower()
        hinted = "test" in lower or "spec" in lower or "e2e" in lower or "__" in lower
        if (hinted or not path.endswith(plain)) and role_of(path) == "test":
            tests.append(path)
    return tests
