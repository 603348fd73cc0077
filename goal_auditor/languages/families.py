"""Which language a file is written in, and which files are its tests, for every language that we can name.

A language with a folder here has checks. The others are only rows of a table, which is enough to notice
that a change touches code whose tests nothing ran. A row goes when its language gets a folder.
"""

import posixpath
import re
from dataclasses import dataclass

from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.protocol import Language


@dataclass(frozen=True, eq=False)
class Family:
    """Languages whose code is tested together, such as Java and Kotlin."""

    title: str
    suffixes: tuple[str, ...]
    manifests: tuple[str, ...]
    """The names of the files that make a folder a package."""
    programs: tuple[str, ...]
    """What runs its code or its tests."""
    test_mark: str = ""
    """A pattern for the code of a test, in a file that is named or placed like one."""
    language: Language | None = None


def _row(title: str, suffixes: str, manifests: str, programs: str, test_mark: str) -> Family:
    return Family(
        title, tuple(suffixes.split()), tuple(manifests.split()), tuple(programs.split()), test_mark
    )


_WITHOUT_A_FOLDER = (
    _row(".NET", ".cs .fs .vb .csproj .fsproj", "", "dotnet", r"[\[<](?:Fact|Theory|Test)"),
    _row("Swift", ".swift", "Package.swift", "swift xcodebuild", r"XCTestCase|@Test"),
    _row("Dart", ".dart", "pubspec.yaml", "dart flutter", r"\btest\w*\("),
    _row("Elixir", ".ex .exs", "mix.exs", "mix elixir", r"\btest \"|doctest"),
    _row("Erlang", ".erl", "rebar.config", "rebar3 erl escript", r"eunit|common_test"),
    _row(
        "Haskell", ".hs", "stack.yaml cabal.project", "cabal stack runghc", r"import +(?:qualified +)?Test\."
    ),
    _row("Clojure", ".clj .cljs .cljc", "deps.edn project.clj", "clojure clj lein bb", r"deftest"),
    _row("Julia", ".jl", "Project.toml", "julia", r"@test"),
    _row("R", ".R", "DESCRIPTION", "R Rscript", r"test_that\("),
    _row("Lua", ".lua", "", "lua luajit busted", r"\b(?:describe|it)\(|luaunit"),
    _row("Perl", ".pl .pm .t", "Makefile.PL cpanfile", "perl prove", r"use Test"),
    _row("Zig", ".zig", "build.zig", "zig", r"\btest \""),
    _row("shell", ".sh .bash .bats", "", "bats shunit2 shellspec bash sh", r"@test |shunit2"),
)
_NAMED_LIKE_A_TEST = re.compile(
    r"(?:^|[/_.-])(?i:(?:unit)?tests?|specs?)[/_.-]|[a-z](?:Tests?|Spec|Suite|IT)[./]|(?:^|/)(?:Test[A-Z]|t/)|\.bats$"
)

FAMILIES = [
    Family(each.title, each.suffixes, each.manifests, each.programs, each.test_mark, each)
    for each in LANGUAGES
    if each.suffixes
]
FAMILIES += _WITHOUT_A_FOLDER

_BY_ENDING: dict[str, Family] = {}
for _family in FAMILIES:
    for _ending in (*_family.suffixes, *_family.manifests):
        _BY_ENDING.setdefault(_ending, _family)


def family_of(path: str) -> Family | None:
    """For a source file, a test or a manifest."""
    return _BY_ENDING.get(posixpath.basename(path)) or _BY_ENDING.get(posixpath.splitext(path)[1])


def named_like_a_test(path: str) -> bool:
    return bool(_NAMED_LIKE_A_TEST.search(path))
