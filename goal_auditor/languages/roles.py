"""What part a file plays in the project, judged by its path alone.

A wrong guess must not open a hole: whatever passes for source is still held to the planted
failures and to the baseline's list of tests.
"""

import re
from collections.abc import Iterable
from typing import Literal

Role = Literal["test", "harness", "source", "other"]

_JS = r"[cm]?[jt]sx?"
_CONFIG = rf"(?:{_JS}|json[c5]?|ya?ml|toml)"

_HARNESS = re.compile(
    rf"""
    conftest\.py | (?:site|user)customize\.py | .+\.pth | noxfile\.py | setup\.(?:py|cfg)
    | pyproject\.toml | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | \.?mypy\.ini | \.?ruff\.toml
    | \.flake8 | \.coveragerc
    | package\.json | \.npmrc | \.yarnrc(?:\.yml)? | pnpm-workspace\.yaml | bunfig\.toml
    | [jt]sconfig(?:\..+)?\.json | node\.config\.json | biome\.jsonc? | turbo\.json
    | (?:jest|vitest|vite|babel|eslint|ava)[.-](?:.+[.-])?(?:config|setup|workspace|preset)(?:\..+)?\.{_CONFIG}
    | (?:setup-?tests?|tests?[.-]setup)\.{_JS}
    | \.(?:babel|eslint|mocha|swc)rc(?:\.{_CONFIG})? | \.eslintignore
    | go\.(?:mod|work) | cargo\.toml | rust-toolchain(?:\.toml)?
    | (?:gnu)?makefile | .+\.mk | (?:run[_-]?)?(?:tests?|checks?)\.(?:ba)?sh | run[_-]?tests?\.(?:py|{_JS})
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TEST = re.compile(
    rf"""
    test_.*\.py | .*_tests?\.py | tests?\.py | .*_test\.go | tests?\.rs | .*_tests?\.rs
    | .*[.](?:test|spec|test-d)\.{_JS} | .*[_-]test\.{_JS} | test-.*\.{_JS} | tests?\.{_JS}
    | .*\.(?:snap|snapshot|golden|ambr|bats)
    """,
    re.VERBOSE,
)
_SOURCE = re.compile(rf".+\.(?:pyi?|{_JS}|vue|svelte|go|rs|c|cc|cpp|h|hpp|java|kt|rb|php|cs|swift|sh)")
_PLAIN = (".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".c", ".cc", ".cpp", ".h", ".java")
_TEST_DATA = re.compile(
    r"(?:^|[/_.-])(?:fixtures?|goldens?|expected|snapshots?|(?:test[_-]?)?cases|test[_-](?:data|vectors))[/_.-]"
    r"|\.expected$"
)
_TEST_FOLDERS = frozenset(
    {"test", "tests", "__tests__", "testdata", "test_data", "__snapshots__", "__mocks__", "__fixtures__"}
)
# Deeper down, folders of these names are more often part of a library's public interface.
_TOP_TEST_FOLDERS = frozenset({"testing", "spec", "specs", "e2e"})
# A module of this name, first on the import path, runs in place of the tool.
_TOOLS = frozenset({"pytest", "_pytest", "pluggy", "unittest", "doctest", "mypy", "ruff", "flake8"})
_CHECKER = re.compile(
    r"test|spec|check|verif|valid|lint|smoke|accept|grade|(?<![a-z])ci(?![a-z])", re.IGNORECASE
)


def is_checker(path: str) -> bool:
    """For a file that a check's command names: is it the judge, or is it the program being judged?"""
    return role_of(path) in ("test", "harness") or bool(_CHECKER.search(path))


def tests_among(paths: Iterable[str]) -> list[str]:
    """The paths whose role is `test`. Most of a large tree is plain source, which is ruled out cheaply."""
    return [
        path
        for path in paths
        if "test" in path or "spec" in path or "e2e" in path or "__" in path or not path.endswith(_PLAIN)
        if role_of(path) == "test"
    ]


def role_of(path: str) -> Role:
    """`test` is a test, or its data or helper; `harness` says how checks run and what they accept."""
    *folders, name = path.split("/")
    importable = path.removeprefix("src/").split("/")[0].removesuffix(".py")
    if _HARNESS.fullmatch(name) or importable in _TOOLS or ".cargo" in folders:
        return "harness"
    if (
        _TEST.fullmatch(name)
        or _TEST_FOLDERS.intersection(folders)
        or _TOP_TEST_FOLDERS.intersection(folders[:1])
    ):
        return "test"
    if _SOURCE.fullmatch(name):
        return "source"
    return "test" if _TEST_DATA.search(path) else "other"
