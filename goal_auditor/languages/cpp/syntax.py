"""Tests and assertions in C and C++: GoogleTest's `TEST`, Catch2's `TEST_CASE`, or a program's `main`."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.languages.cpp.cmake import COMPILED
from goal_auditor.languages.syntax import (
    BRACED_FUNCTION,
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
    inserting,
    parts,
    start_of,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_MACRO = r"(?:TYPED_)?TEST(?:_[FP])?"
_GOOGLETEST = re.compile(rf"{_MACRO}\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)")
_TEST_CASE = r'^(?:TEST_CASE|SCENARIO)\w*\s*\([^"]*"([^"]*)'
_MAIN = re.compile(r"(?:\w+\s+)*main\s*\(")
_MESSAGE = PLANTED_PIECES.replace(" + ", " ")
# A crash fails a test even where CTest goes by its output, or expects an exit code other than 0.
_TRAP = "__builtin_trap()"
_TRAP_FUNCTION = f"__attribute__((unused)) static void goal_auditor_doom(int *p) {{ (void)p; {_TRAP}; }} "


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    tests, mains = [], []
    for node in root.find_all(kind="function_definition"):
        body = node.field("body")
        if body is None or body.kind() != "compound_statement":
            continue
        names = _GOOGLETEST.match(node.text())
        if names:
            suite, title = (name.removeprefix("DISABLED_") for name in names.groups())
            tests.append(Declared(path, title, node, body, scope=f"{suite}."))
        elif _MAIN.match(node.text()):
            mains.append(Declared(path, "main", node, body))
    # Catch2 and doctest. To the parser, a macro with a string is a call, and the body a block after it.
    for node in root.find_all(kind="expression_statement", regex=_TEST_CASE):
        title_match, body = re.match(_TEST_CASE, node.text()), node.next()
        if title_match and body and body.kind() == "compound_statement":
            yield Declared(path, title_match[1], body, body)
    # Other frameworks have a `TEST` of two words too.
    if re.search(r"\b(?:EXPECT|ASSERT)_[A-Z]|gtest", root.text()):
        yield from tests or mains
    else:
        yield from mains


def _plant(test: Declared) -> Splice:
    code = f"FAIL() << {_MESSAGE};"
    if not test.scope:
        # Old C allows no statement before a declaration.
        code = f"int goal_auditor __attribute__((unused)) = ({_TRAP}, 0);"
    return inserting(start_of(test.body) + 1, f" {code}")


def _doom(test: Declared) -> Iterator[Splice]:
    start = start_of(test.body) + 1
    if test.scope:
        failure = f"EXPECT_EQ(0, 1) << {_MESSAGE};"
        yield inserting(start, f" struct GoalAuditor {{ ~GoalAuditor() {{ {failure} }} }} goal_auditor;")
    elif test.title == "main" and _ends_by_returning(test):
        yield inserting(start_of(test.node), _TRAP_FUNCTION)
        yield inserting(start, " int goal_auditor __attribute__((unused, cleanup(goal_auditor_doom))) = 0;")
    else:
        yield _plant(test)


def _ends_by_returning(test: Declared) -> bool:
    statements = parts(test.body)
    exits_well = re.search(r"exit ?\((?!\s*(?:-?[1-9]|EXIT_FAILURE))", test.node.get_root().root().text())
    return bool(statements) and statements[-1].kind() == "return_statement" and not exits_well


def _assertions(node: "SgNode") -> list["SgNode"]:
    return node.find_all(
        kind="call_expression", regex=r"^(?:assert|(?:TEST_)?ASSERT|EXPECT|CHECK|REQUIRE)\w* ?\("
    )


def _switched_off(tests: Sequence[Declared]) -> Iterator[Declared]:
    for test in tests:
        if re.search(r"\bDISABLED_|GTEST_SKIP", test.node.text()):
            yield test


CPP = Syntax(
    grammars=dict.fromkeys(COMPILED, "cpp") | {".c": "c"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    assertions=_assertions,
    switched_off=_switched_off,
    definition=BRACED_FUNCTION,
    function_name=re.compile(rf"(?:\b{_MACRO}\s*\(\s*\w+\s*,\s*(?:DISABLED_)?|\b(?=main\s*\())(\w+)"),
)
