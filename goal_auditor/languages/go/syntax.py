"""Tests and assertions in Go."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from goal_auditor.languages.paths import folder_of, join
from goal_auditor.languages.results import hook_text
from goal_auditor.languages.syntax import (
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
    accepted_pieces,
    field_text,
    inserting,
    parts,
    replacing,
    rewritten,
    start_of,
    words,
    wrong_scalar,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_TEST = re.compile(r"Test(?!Main$)(?:[^a-z]\w*)?")
_REPORTS = re.compile(r"\{\s*\w+\.(?:Error|Fatal|Fail)")
_EQUALS = re.compile(r"\.(?:Deep)?Eq(?:uals?)?$|^(?:[Dd]eep)?[Ee]quals?$")
_SETS_FLAGS = re.compile(r"\bos\.Args\b|\bflag\.")
_RANGE = re.compile(r"\brange ([\w.]+)")
_LIBRARY = re.compile(r"(?:assert|require)\.(?:Equal|EqualValues|Exactly|DeepEqual)")


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    for node in parts(root):
        name, body = field_text(node, "name"), node.field("body")
        if body and node.kind() == "function_declaration" and _TEST.fullmatch(name):
            yield Declared(path, name, node, body)


def _plant(test: Declared) -> Splice:
    return inserting(start_of(test.body) + 1, f" if true {{ {_failure(test, 'Fatal')} }};")


def _doom(test: Declared) -> Iterator[Splice]:
    yield inserting(start_of(test.body) + 1, f" defer {_failure(test, 'Error')};")


def _failure(test: Declared, method: str) -> str:
    # A panic ends the other tests too, so it is for a test that has no name for its `t`.
    parameter = re.match(r"\(\s*([A-Za-z]\w*)\s", field_text(test.node, "parameters"))
    return f"{parameter[1]}.{method}({PLANTED_PIECES})" if parameter else f"panic({PLANTED_PIECES})"


def _assertions(node: "SgNode") -> Iterator["SgNode"]:
    for statement in node.find_all(kind="if_statement"):
        if _REPORTS.match(field_text(statement, "consequence")):
            yield statement
    yield from node.find_all(kind="call_expression", regex=r"^(?:assert|require)\w*[.(]")


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    for statement in root.find_all(kind="if_statement"):
        condition = statement.field("condition")
        expected = condition and _REPORTS.match(field_text(statement, "consequence")) and _expected(condition)
        if condition and expected:
            accepted = f"!({rewritten(condition, [_wrong_value(expected)])})"
            yield replacing(
                condition, f"func() bool {{ {_trial(path, expected, accepted)}; return false }}()"
            )
    for call in root.find_all(kind="call_expression", regex=r"^(?:assert|require)\."):
        arguments, parent = parts(call.field("arguments")), call.parent()
        alone = parent is not None and parent.kind() == "expression_statement"
        if alone and _LIBRARY.fullmatch(field_text(call, "function")) and len(arguments) >= 3:
            expected = arguments[2] if _is_literal(arguments[2]) else arguments[1]
            attempt = rewritten(call, [replacing(arguments[0], "probeT"), _wrong_value(expected)])
            accepted = f"func() bool {{ _ = {arguments[0].text()}; probeT := &goalAuditorT{{}}; {attempt}; "
            if expected.text() != "nil":
                yield replacing(call, _trial(path, expected, accepted + "return !probeT.failed }()"))


def _expected(condition: "SgNode") -> "SgNode | None":
    """In `got != 5` and in `!got.Equal(want)`. A comparison of two variables with `!=` cannot be tricked."""
    operands = parts(condition)
    if field_text(condition, "operator") == "!=":
        return next((operand for operand in reversed(operands) if _is_literal(operand)), None)
    if field_text(condition, "operator") == "!" and _EQUALS.search(field_text(operands[0], "function")):
        arguments = parts(operands[0].field("arguments"))
        if 1 <= len(arguments) <= 2 and arguments[-1].text() != "nil":
            return arguments[-1]
    return None


def _is_literal(node: "SgNode") -> bool:
    return node.kind() != "rune_literal" and not parts(node)[1:] and wrong_scalar(node.text()) is not None


def _wrong_value(expected: "SgNode") -> Splice:
    return replacing(expected, (_is_literal(expected) and wrong_scalar(expected.text())) or "probeWant")


def _trial(path: str, expected: "SgNode", accepted: str) -> str:
    spoil = (
        "" if _is_literal(expected) else f"probeWant := ({expected.text()}); goalAuditorSpoil(&probeWant) && "
    )
    return f"if {spoil}({accepted}) {{ panic({accepted_pieces(path, expected)}) }}"


def _helpers(path: str, root: "SgNode") -> Mapping[str, str]:
    clause = root.find(kind="package_identifier")
    package = clause.text() if clause else "main"
    source = hook_text("go", "wrong_values.go").replace("PACKAGE", package)
    return {join(folder_of(path), f"goal_auditor_{package}_probe_test.go"): source}


GO = Syntax(
    grammars={".go": "go"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=_assertions,
    helpers=_helpers,
    function_name=re.compile(r"\bfunc\s+(\w+)"),
    subtest_sources=lambda test: words(" ".join(_RANGE.findall(test.body.text()))),
    may_select_tests=lambda text: bool(_SETS_FLAGS.search(text)),
)
