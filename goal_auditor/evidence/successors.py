"""Tells a test that was renamed, moved or merged from one that was dropped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.evidence.catalog import Catalog, words
from goal_auditor.evidence.checks.affected import defined_in
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import syntax_of
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import Declared, parts, replacing, spliced

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_COMMENT = re.compile(r"^\s*(?:#(?!\[)|//).*", re.MULTILINE)
_IMPORTS = re.compile(r"\s*(?:import|from|use|.*\brequire\()")
_RUNS_UNASKED = re.compile(
    r"\b(?:set_?up|tear_?down|before(?:Each|All)|after(?:Each|All)|autouse)", re.IGNORECASE
)
_BOUND = re.compile(r"^\s*(?:(?:const|let|var) +)?(\w+) *(?::[^=\n]*)?=", re.MULTILINE)
_VALUE = re.compile(r"""(?<![\w.])\d[\d.]*|"[^"\n]*"|'[^'\n]*'""")


def carried_over(
    lab: CheckRunner, gone: Sequence[Case], before: Run, replayed: Run, now: Sequence[Case]
) -> list[Case]:
    """Those of `gone` that hold on the new code as first written, and whose work a running test has taken on."""
    if not gone:
        return []
    old_ids = {case.id for case in before.cases}
    passing = [case for case in now if case.outcome == "passed" and case.name]
    touched = [case for case in passing if any(path in lab.change.paths for path in lab.new.files_of(case))]
    newcomers = [c for c in passing if c.id not in old_ids or lab.new.files_of(c) != lab.old.files_of(c)]
    rewritten = [case for case in touched if _bodies(lab.new.find(case)) != _bodies(lab.old.find(case))]
    heirs = {id(test): test for case in newcomers + rewritten for test in lab.new.find(case)}.values()
    code = _with_helpers(lab, heirs)
    if not code.strip() or not (heirs or touched):
        return []
    names, values, product = words(code), _values(code), _product_names(lab.old)
    holds = {case.id for case in replayed.having("passed")}
    verbatim = _bodies(heirs)
    enough = len(newcomers) >= len(gone)

    def has_heir(case: Case) -> bool:
        tests = lab.old.find(case)
        # Rust's tests go where their module goes, and cannot be replayed in a file that is gone.
        if case.runner == "cargo" and tests and _bodies(tests) <= verbatim:
            return True
        if case.id not in holds or not tests:
            return case.id in holds and (enough or not case.name)
        subjects = words(_code(test.body.text() for test in tests)) & product
        wanted = _values(_code(test.node.text().replace(test.title, "", 1) for test in tests))
        if case.family != case.name:  # one case of a table: its values are in its name
            wanted = _values(case.name[len(case.family) :].replace("-", " ")) & _values(
                lab.old.text(tests[0].path)
            )
        return _covers(names, subjects) and (enough or (bool(subjects | wanted) and _covers(values, wanted)))

    return [case for case in gone if has_heir(case)]


def _covers(found: set[str], wanted: set[str]) -> bool:
    return 3 * len(found & wanted) >= 2 * len(wanted)


def _bodies(tests: Iterable[Declared]) -> set[str]:
    return {"".join(test.body.text().split()) for test in tests}


def _code(texts: Iterable[str]) -> str:
    return _COMMENT.sub("", "\n".join(texts))


def _values(code: str) -> set[str]:
    return {value.strip("\"'") for value in _VALUE.findall(code)} - {""}


def _with_helpers(lab: CheckRunner, tests: Iterable[Declared]) -> str:
    """The tests' code, and whatever they use from the changed test files: tables, helpers, fixtures, data."""
    used = [test.node.text() for test in tests]
    spare: list[tuple[set[str], str]] = []
    for path in lab.change.paths:
        root = lab.new.root(path)
        if root is None and role_of(path) == "test":
            used.append(lab.new.text(path))
        elif root and (role_of(path) != "source" or lab.new.declared(path)):
            idle = [*(test.node for test in lab.new.declared(path)), *_remarks(root)]
            blanked = spliced(lab.new.text(path), [replacing(node, "") for node in idle])
            old = _without_remarks(lab.old, path)
            # Blank lines part definitions well enough, at whatever depth they are.
            blocks = (block for block in re.split(r"\n\s*\n", blanked) if not _IMPORTS.match(block))
            for block in blocks:
                names = set(_BOUND.findall(block)) | defined_in(block)
                if names and not _RUNS_UNASKED.search(block):
                    spare.append((names, block))
                elif block.strip() not in old:
                    used.append(block)
    for code in used:
        named = words(code)
        used += [block for names, block in spare if names & named]
        spare = [(names, block) for names, block in spare if not names & named]
    return _code(used)


def _remarks(root: "SgNode") -> Iterator["SgNode"]:
    """Comments, and strings that stand alone as comments do. A test may have been put away in one."""
    for node in root.find_all(regex=r"""^(?:/[/*]|#|["'`])"""):
        inner = parts(node)
        alone = node.kind() == "expression_statement" and len(inner) == 1 and "string" in inner[0].kind()
        if alone or node.kind().endswith("comment"):
            yield node


def _without_remarks(catalog: Catalog, path: str) -> str:
    root = catalog.root(path)
    return spliced(catalog.text(path), [replacing(node, "") for node in _remarks(root)]) if root else ""


def _product_names(catalog: Catalog) -> set[str]:
    sources = (path for path in catalog.tree.entries if syntax_of(path) and role_of(path) == "source")
    return {name for path in sources for name in defined_in(catalog.text(path))}
