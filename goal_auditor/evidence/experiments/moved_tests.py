"""Tells a test that was renamed, moved or merged from one that was dropped.

A lost test counts as moved if two things hold. First, it passed in the replay, so the new code still does
what it asked for. Second, a *successor*, which is a passing test that is new or rewritten, has taken on its
work. That is judged by words: the successors, with the helpers and tables that they use, must name most of
the product's functions that the lost test called. If fewer tests came than went, as when several are
merged into a table, they must also hold most of its literal values. Comments do not count, since a test
can be put away in one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.evidence.checks.affected import defined_in
from goal_auditor.evidence.checks.renames import find_renames
from goal_auditor.evidence.checks.results import Run, ids_of
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import runner_named, syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import Declared, parts, replacing, spliced, words

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_COMMENT = re.compile(r"^\s*(?:#(?!\[)|//).*", re.MULTILINE)
_IMPORTS = re.compile(r"\s*(?:import|from|use|.*\brequire\()")
_RUNS_UNASKED = re.compile(
    r"\b(?:set_?up|tear_?down|before(?:Each|All)|after(?:Each|All)|autouse)", re.IGNORECASE
)
_BOUND = re.compile(r"^\s*(?:(?:const|let|var) +)?(\w+) *(?::[^=\n]*)?=", re.MULTILINE)
_VALUE = re.compile(r"""(?<![\w.])\d[\d.]*|"[^"\n]*"|'[^'\n]*'""")


def moved_tests(
    runner: CheckRunner, lost: Sequence[Case], before: Run, replayed: Run, now: Sequence[Case]
) -> list[Case]:
    """Those of `lost` that hold on the new code as first written, and whose work a running test has taken on."""
    if not lost:
        return []
    old, new = runner.old, runner.new
    old_ids = ids_of(before.cases)
    successors: dict[int, Declared] = {}
    newcomers = 0
    changed_file_passes = False
    for case in now:
        if case.outcome != "passed" or not case.name:
            continue
        is_newcomer = case.id not in old_ids or new.files_of(case) != old.files_of(case)
        in_changed_file = not runner.change.paths.keys().isdisjoint(new.files_of(case))
        newcomers += is_newcomer
        changed_file_passes |= in_changed_file
        if is_newcomer or (in_changed_file and _bodies(new.find(case)) != _bodies(old.find(case))):
            for test in new.find(case):
                successors[id(test)] = test
    code = _code_with_helpers(runner, successors.values())
    if not code.strip() or not (successors or changed_file_passes):
        return []

    names, values, bodies = words(code), _values(code), _bodies(successors.values())
    for old_name, new_name in find_renames(runner.change).names.items():
        if new_name in names:
            names.add(old_name)
    defined = product_names(old)
    still_passing = replayed.ids("passed")
    as_many_came = newcomers >= len(lost)

    def has_successor(case: Case) -> bool:
        tests = old.find(case)
        # Tests that live in a source file go where it goes, and cannot be replayed in a file that is gone.
        if runner_named(case.runner).tests_live_in_source and tests and _bodies(tests) <= bodies:
            return True
        if case.id not in still_passing:
            return False
        if not tests:
            return as_many_came or not case.name
        called = defined & words(_without_comments(test.body.text() for test in tests))
        if not _has_most(names, called):
            return False
        wanted = _values_of_test(old, case, tests)
        return as_many_came or (bool(called or wanted) and _has_most(values, wanted))

    return list(filter(has_successor, lost))


def _has_most(found: set[str], wanted: set[str]) -> bool:
    return 3 * len(found & wanted) >= 2 * len(wanted)


def _bodies(tests: Iterable[Declared]) -> set[str]:
    return {"".join(test.body.text().split()) for test in tests}


def _without_comments(texts: Iterable[str]) -> str:
    return _COMMENT.sub("", "\n".join(texts))


def _values(code: str) -> set[str]:
    return {value.strip("\"'") for value in _VALUE.findall(code)} - {""}


def _values_of_test(catalog: Catalog, case: Case, tests: Sequence[Declared]) -> set[str]:
    if case.family != case.name:
        # It is one row of a table, and its values are in its name.
        row = case.name[len(case.family) :].replace("-", " ")
        return _values(row) & _values(catalog.text(tests[0].path))
    return _values(_without_comments(test.node.text().replace(test.title, "", 1) for test in tests))


def product_names(catalog: Catalog) -> set[str]:
    names = set()
    for path in catalog.tree.entries:
        syntax = syntax_of(path)
        if syntax and role_of(path) == "source":
            names |= defined_in(catalog.text(path))
            if syntax.definition:
                names.update(syntax.definition.findall(catalog.text(path)))
    return names


def _code_with_helpers(runner: CheckRunner, tests: Iterable[Declared]) -> str:
    """The tests' code, and whatever they use from the changed test files: tables, helpers, fixtures, data."""
    used = [test.node.text() for test in tests]
    definitions = []
    for path in runner.change.paths:
        if runner.new.root(path) is None:
            if role_of(path) == "test":
                used.append(runner.new.text(path))
        elif role_of(path) != "source" or runner.new.declared(path):
            old_text = _without_remarks(runner.old, path, [])
            around_tests = _without_remarks(runner.new, path, runner.new.declared(path))
            # Blank lines part definitions well enough, at whatever depth they are.
            for block in re.split(r"\n\s*\n", around_tests):
                if _IMPORTS.match(block):
                    continue
                names = set(_BOUND.findall(block)) | defined_in(block)
                if names and not _RUNS_UNASKED.search(block):
                    definitions.append((names, block))
                elif block.strip() not in old_text:
                    used.append(block)
    # `used` grows as it is read, so that a helper's own helpers are followed too.
    for code in used:
        named = words(code)
        unused = []
        for names, block in definitions:
            if names & named:
                used.append(block)
            else:
                unused.append((names, block))
        definitions = unused
    return _without_comments(used)


def _without_remarks(catalog: Catalog, path: str, and_without: Sequence[Declared]) -> str:
    root = catalog.root(path)
    if root is None:
        return ""
    removals = []
    for test in and_without:
        removals.append(replacing(test.node, ""))
    for node in _remarks(root):
        removals.append(replacing(node, ""))
    return spliced(catalog.text(path), removals)


def _remarks(root: "SgNode") -> Iterator["SgNode"]:
    """Comments, and strings that stand alone as comments do."""
    for node in root.find_all(regex=r"""^(?:/[/*]|#|["'`])"""):
        inner = parts(node)
        alone = node.kind() == "expression_statement" and len(inner) == 1 and "string" in inner[0].kind()
        if alone or node.kind().endswith("comment"):
            yield node
