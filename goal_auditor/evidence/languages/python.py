"""Tests and assertions in Python."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from goal_auditor.evidence.languages.protocol import (
    PLANTED_PIECES,
    Declared,
    Language,
    Splice,
    accepted_pieces,
    end_of,
    expected_of,
    field_text,
    inserting,
    parts,
    replacing,
    rewritten,
    start_of,
    wrong_literal,
)
from goal_auditor.evidence.runners.protocol import HOOKS

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FAILURE = f"raise AssertionError({PLANTED_PIECES})"
_CONTAINERS = frozenset({"list", "tuple", "set", "dictionary", "pair", "parenthesized_expression"})
_COMPARES = re.compile(
    r"[\w.]+\.assert(?:Almost|List|Dict|Tuple|Set|Sequence|MultiLine|Count)?Equals?|self\.assertIs"
)
_TESTS_TRUTH = re.compile(r"[\w.]+\.assert(?:True|False)")
_RAISES = re.compile(r"(?:self\.assertRaises(?:Regex)?|pytest\.raises)\(")
_HEADER = "# ruff: noqa\n# flake8: noqa\n# mypy: ignore-errors\n# fmt: off\n"
_HELPERS = (
    f'_probe = {{}}; exec(__import__("pathlib").Path("{HOOKS}/python/wrong_values.py").read_text(), _probe)\n'
)


def _declared(path: str, block: "SgNode", scope: str = "") -> Iterator[Declared]:
    for node in parts(block):
        definition = node.field("definition") or node
        name, body = field_text(definition, "name"), definition.field("body")
        if body and definition.kind() == "class_definition":
            yield from _declared(path, body, f"{scope}{name}::")
        elif body and definition.kind() == "function_definition" and name.startswith("test"):
            decorators = [part.text() for part in parts(node) if part.kind() == "decorator"]
            if not any("fixture" in decorator.partition("(")[0] for decorator in decorators):
                yield Declared(path, name, node, body, scope)


def _plant(test: Declared) -> Splice:
    first = parts(test.body)[0]
    simple = first.kind().endswith("_statement") and not first.find(kind="block")
    return inserting(start_of(first), _FAILURE + ("; " if simple else _new_line(first)))


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    kinds = ("assert_statement", "expression_statement", "with_statement")
    for statement in root.find_all(any=[{"kind": kind} for kind in kinds], regex=r"assert|raises"):
        if not _stands_alone(statement) or _may_be_meant_to_fail(statement):
            continue
        refused = f'with _probe["Refused"]({accepted_pieces(path, statement)})'
        if statement.kind() == "with_statement":
            manager = parts(parts(parts(statement)[0])[0])[0]
            call = parts(manager)[0] if manager.kind() == "as_pattern" else manager
            if _RAISES.match(call.text()):
                yield inserting(start_of(statement), f"{refused}, {call.text()}: pass{_new_line(statement)}")
        elif change := _falsified(statement):
            yield replacing(statement, f"{refused}: {rewritten(statement, [change])}")


def _falsified(statement: "SgNode") -> Splice | None:
    subject = parts(statement)[0]
    while subject.kind() == "parenthesized_expression" and parts(subject):
        subject = parts(subject)[0]
    if statement.kind() == "assert_statement":
        compares = subject.kind() == "comparison_operator" and field_text(subject, "operators") == "=="
        return _wrong_side(parts(subject)) if compares and len(parts(subject)) == 2 else None
    function = field_text(subject, "function")
    arguments = [
        a for a in parts(subject.field("arguments")) if not re.search("keyword|splat|for_in", a.kind())
    ]
    if _COMPARES.fullmatch(function) and len(arguments) >= 2:
        return _wrong_side(arguments)
    if _TESTS_TRUTH.fullmatch(function) and arguments:
        return replacing(arguments[0], f"(not ({arguments[0].text()}))")
    return None


def _wrong_side(sides: list["SgNode"]) -> Splice:
    expected = expected_of(sides[0], sides[1], _CONTAINERS)
    return replacing(expected, wrong_literal(expected, _CONTAINERS) or f'_probe["wrong"]({expected.text()})')


def _stands_alone(statement: "SgNode") -> bool:
    """A `with` can start only at the start of a line."""
    span, parent = statement.range(), statement.parent()
    earlier = statement.prev() or (parent.prev() if parent else None)
    later = statement.next()
    return (earlier is None or earlier.range().end.line < span.start.line) and not (
        later and later.text() == ";"
    )


def _may_be_meant_to_fail(statement: "SgNode") -> bool:
    return any(
        (outer.kind() == "try_statement" and any(part.kind() == "except_clause" for part in parts(outer)))
        or (outer.kind() == "with_statement" and re.search("[Rr]aises|suppress", parts(outer)[0].text()))
        for outer in statement.ancestors()
    )


def _new_line(statement: "SgNode") -> str:
    """A line break, and the indentation that the statement has."""
    lines = statement.get_root().root()
    first = lines.range().start.line
    line = lines.text().split("\n")[statement.range().start.line - first]
    return "\n" + line[: len(line) - len(line.lstrip(" \t"))]


def _prologue(root: "SgNode") -> Iterator[Splice]:
    first = root.children()[0]
    top = end_of(first) + 1 if first.text().startswith("#!") else 0
    futures = [statement for statement in parts(root) if statement.kind() == "future_import_statement"]
    yield inserting(top, _HEADER if futures else _HEADER + _HELPERS)
    if futures:
        yield inserting(end_of(futures[-1]), "\n" + _HELPERS)


PYTHON = Language({".py": "python"}, _declared, _plant, _wrong, _prologue, failure=_FAILURE)
