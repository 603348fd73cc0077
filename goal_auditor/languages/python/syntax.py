"""Tests and assertions in Python."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.languages.results import HOOKS
from goal_auditor.languages.syntax import (
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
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

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FAILURE = f"raise AssertionError({PLANTED_PIECES})"
_CONTAINERS = frozenset({"list", "tuple", "set", "dictionary", "pair", "parenthesized_expression"})
_COMPARES = re.compile(
    r"[\w.]+\.assert(?:Almost|List|Dict|Tuple|Set|Sequence|MultiLine|Count)?Equals?|self\.assertIs"
)
_TESTS_TRUTH = re.compile(r"[\w.]+\.assert(?:True|False)")
_RAISES = re.compile(r"(?:self\.assertRaises(?:Regex)?|pytest\.raises)\(")
_SKIPS = re.compile(r"@[\w.]*(?:skip|expectedFailure)|self\.skipTest\(|pytest\.skip\(|raise [\w.]*SkipTest")
_HEADER = "# ruff: noqa\n# flake8: noqa\n# mypy: ignore-errors\n# fmt: off\n"
_HELPERS = (
    f'_probe = {{}}; exec(__import__("pathlib").Path("{HOOKS}/python/wrong_values.py").read_text(), _probe)\n'
)


def _declared(path: str, block: "SgNode", scope: str = "", marked: bool = False) -> Iterator[Declared]:
    """`marked` says that a class or module around the block expects its tests to fail."""
    for node in parts(block):
        if node.text().startswith("pytestmark") and _expects_failure(node):
            marked = True
    for node in parts(block):
        definition = node.field("definition") or node
        name, body = field_text(definition, "name"), definition.field("body")
        if body and definition.kind() == "class_definition":
            decorated = any(_expects_failure(part) for part in parts(node) if part.kind() == "decorator")
            yield from _declared(path, body, f"{scope}{name}::", marked or decorated)
        elif body and definition.kind() == "function_definition" and name.startswith("test"):
            decorators = [part.text() for part in parts(node) if part.kind() == "decorator"]
            if not any("fixture" in decorator.partition("(")[0] for decorator in decorators):
                yield Declared(path, name, node, body, scope, should_fail=marked or _expects_failure(node))


def _expects_failure(node: "SgNode") -> bool:
    """Only code counts: not a comment, a string or the test's own name."""
    if "xfail" not in node.text().lower():
        return False
    for name in node.find_all(kind="identifier", regex="(?i)xfail"):
        parent = name.parent()
        if name.text() == "xfail" or (parent and parent.kind() == "decorator"):
            return True
    return False


def _switched_off(tests: Sequence[Declared]) -> Iterator[Declared]:
    for test in tests:
        decorated = [n for n in (test.node, *test.node.ancestors()) if n.kind() == "decorated_definition"]
        marks = [part.text() for node in decorated for part in parts(node) if part.kind() == "decorator"]
        if any(map(_SKIPS.match, [*marks, *(statement.text() for statement in parts(test.body))])):
            yield test


def _plant(test: Declared) -> Splice:
    first = parts(test.body)[0]
    simple = first.kind().endswith("_statement") and not first.find(kind="block")
    return inserting(start_of(first), _FAILURE + ("; " if simple else _new_line(first)))


def _doom(test: Declared) -> Iterator[Splice]:
    statements = parts(test.body)
    for leaving in test.body.find_all(kind="return_statement"):
        function = _function_of(leaving)
        if function and end_of(function) == end_of(test.node) and start_of(function) < start_of(test.body):
            yield replacing(leaving, _FAILURE)
    gap = _new_line(statements[0]) if _starts_its_line(statements[0]) else "; "
    yield inserting(end_of(statements[-1]), gap + _FAILURE)


def _function_of(node: "SgNode") -> "SgNode | None":
    return next((outer for outer in node.ancestors() if outer.kind() == "function_definition"), None)


def _assertions(node: "SgNode") -> list["SgNode"]:
    call = r"^(?:[\w.()]*\.)?(?:assert\w*|raises|warns)\("
    return node.find_all(any=[{"kind": "assert_statement"}, {"kind": "call", "regex": call}])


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
            within = change.start > start_of(statement)
            yield replacing(statement, f"{refused}: {rewritten(statement, [change] if within else [])}")
            yield from [] if within else [change]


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
    approximated = (
        parts(expected.field("arguments")) if field_text(expected, "function").endswith("approx") else []
    )
    if approximated and approximated[0].kind() != "keyword_argument":
        expected = approximated[0]
    return _wrong_from_the_start(expected) or _wrong_here(expected)


def _wrong_here(value: "SgNode") -> Splice:
    return replacing(value, wrong_literal(value, _CONTAINERS) or f'_probe["wrong"]({value.text()})')


def _wrong_from_the_start(expected: "SgNode") -> Splice | None:
    """Spoil a variable that nothing else uses, so that code which reads its caller's frame finds it wrong too."""
    function, name = _function_of(expected), expected.text()
    body = function and function.field("body")
    if function is None or body is None or expected.kind() != "identifier":
        return None
    uses = function.find_all(kind="identifier", regex=f"^{name}$")
    binding, first = uses[0].parent(), parts(body)[0]
    if len(uses) != 2 or binding is None or not _starts_its_line(first):
        return None
    if start_of(uses[0]) < start_of(body) and binding.kind() in ("parameters", "typed_parameter"):
        return inserting(start_of(first), f'{name} = _probe["wrong"]({name}){_new_line(first)}')
    value = (
        binding.field("right")
        if binding.kind() == "assignment" and field_text(binding, "left") == name
        else None
    )
    return (
        _wrong_here(value)
        if value and value.kind() != "expression_list" and end_of(value) < start_of(expected)
        else None
    )


def _starts_its_line(statement: "SgNode") -> bool:
    parent = statement.parent()
    earlier = statement.prev() or (parent.prev() if parent else None)
    return earlier is None or earlier.range().end.line < statement.range().start.line


def _stands_alone(statement: "SgNode") -> bool:
    """A `with` needs the line to itself."""
    later = statement.next()
    return _starts_its_line(statement) and not (later and later.text() == ";")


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


def _doctest_lines(lines: Sequence[str]) -> Iterator[int]:
    inside = False
    for index, line in enumerate(map(str.strip, lines)):
        if line.startswith(">>> "):
            inside = True
        elif not line or line.endswith(('"""', "'''")):
            inside = False
        if inside:
            yield index


PYTHON = Syntax(
    grammars={".py": "python"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=_assertions,
    prologue=_prologue,
    failure=_FAILURE,
    switched_off=_switched_off,
    header_kinds=("future_import_statement",),
    doctest_lines=_doctest_lines,
)
