"""Translate ast-grep's trees into our nodes, by a table of rules for each language."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from goal_auditor.evidence.scans.syntax.nodes import (
    Function,
    Kind,
    Node,
    Value,
    binary,
    block,
    branch,
    literal,
    returning,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_DEPTH = 100

Rule = Callable[["Lowering", "SgNode"], Node]

_COMMENTS = frozenset({"comment", "line_comment", "block_comment"})
_OPERATORS = {"===": "==", "is": "==", "!==": "!=", "is not": "!=", "&&": "and", "||": "or", "!": "not"}
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\n": ""}
_NUMBER_SUFFIX = re.compile(r"(?:[iu](?:8|16|32|64|128|size)|n)$|(?<=[\d.])f(?:32|64)$")


@dataclass
class Lowering:
    """One file's translation."""

    grammar: str
    rules: Mapping[str, Rule]
    first_line: int = 1
    depth: int = 0
    too_deep: list[int] = field(default_factory=list)
    """The lines at which nesting went past `MAX_DEPTH`, so that what lies below was not read."""

    def parse(self, text: str) -> "SgNode":
        from ast_grep_py import SgRoot

        return SgRoot(text, self.grammar).root()

    def line(self, source: "SgNode") -> int:
        return source.range().start.line + self.first_line

    def __call__(self, source: "SgNode | None") -> Node:
        if source is None:
            return block(0)
        if self.depth >= MAX_DEPTH:
            self.too_deep.append(self.line(source))
            return Node("other", self.line(source))
        self.depth += 1
        node = self.rules.get(source.kind(), other)(self, source)
        self.depth -= 1
        return node

    def field(self, source: "SgNode", name: str) -> Node:
        return self(source.field(name))

    def all(self, source: "SgNode | None") -> list[Node]:
        return [self(child) for child in parts(source)]

    def later(self) -> "Lowering":
        """A translation that goes on from here at another time."""
        return Lowering(self.grammar, self.rules, self.first_line, self.depth, self.too_deep)


def parts(source: "SgNode | None") -> list["SgNode"]:
    return [child for child in source.named_children() if child.kind() not in _COMMENTS] if source else []


def text_of(source: "SgNode", name: str) -> str:
    found = source.field(name)
    return found.text() if found else ""


def operator(text: str) -> str:
    return _OPERATORS.get(text, text)


def unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2] or match[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(match[4], match[4])

    return _ESCAPE.sub(character, text)


def concatenation(line: int, pieces: Iterable[Node]) -> Node:
    found = list(pieces)
    if all(piece.kind == "literal" for piece in found):
        return literal(line, "".join(str(piece.value) for piece in found))
    return Node("other", line, found, "template")


def other(lower: Lowering, source: "SgNode") -> Node:
    return Node("other", lower.line(source), lower.all(source), source.kind())


def nothing(lower: Lowering, source: "SgNode") -> Node:
    return block(lower.line(source))


def name(lower: Lowering, source: "SgNode") -> Node:
    return Node("name", lower.line(source), name=source.text())


def number(lower: Lowering, source: "SgNode") -> Node:
    text = source.text()[:100].replace("_", "").replace(" ", "")
    based = text.lstrip("-")[:2].lower() in ("0x", "0o", "0b")
    digits = text if based and "f" in text[-3:] else _NUMBER_SUFFIX.sub("", text)
    try:
        value = int(digits, 0) if based else int(digits) if digits.lstrip("-").isdigit() else float(digits)
    except ValueError:
        return other(lower, source)
    return literal(lower.line(source), value)


def quoted(lower: Lowering, source: "SgNode") -> Node:
    return literal(lower.line(source), unescape(source.text().lstrip("bc")[1:-1]))


def body(lower: Lowering, source: "SgNode") -> Node:
    return block(lower.line(source), lower.all(source))


def sequence(lower: Lowering, source: "SgNode") -> Node:
    return Node("list", lower.line(source), lower.all(source))


def inner(lower: Lowering, source: "SgNode") -> Node:
    """A wrapper that means what it holds: brackets, `await`, a list of one expression."""
    found = lower.all(source)
    return found[0] if len(found) == 1 else Node("list" if found else "block", lower.line(source), found)


def first(lower: Lowering, source: "SgNode") -> Node:
    return lower(next(iter(parts(source)), None))


def operation(lower: Lowering, source: "SgNode") -> Node:
    return binary(
        operator(text_of(source, "operator")), lower.field(source, "left"), lower.field(source, "right")
    )


def prefixed(lower: Lowering, source: "SgNode") -> Node:
    sign = operator(source.children()[0].text())
    operand = lower(next(reversed(parts(source)), None))
    if sign == "-" and operand.kind == "literal" and isinstance(operand.value, int | float):
        return literal(operand.line, -operand.value)
    return operand if sign in ("&", "*") else Node("unary", lower.line(source), (operand,), sign)


def conditional(lower: Lowering, source: "SgNode") -> Node:
    return branch(*(lower.field(source, part) for part in ("condition", "consequence", "alternative")))


def call(lower: Lowering, source: "SgNode") -> Node:
    callee = source.field("function") or source.field("constructor")
    return Node("call", lower.line(source), (lower(callee), *lower.all(source.field("arguments"))))


def returned(lower: Lowering, source: "SgNode") -> Node:
    value = inner(lower, source)
    return Node("return", lower.line(source), (value,)) if value.empty else returning(value)


def thrown(lower: Lowering, source: "SgNode") -> Node:
    return Node("throw", lower.line(source), (first(lower, source),))


def constant(value: Value) -> Rule:
    return lambda lower, source: literal(lower.line(source), value)


def only(part: str) -> Rule:
    return lambda lower, source: lower.field(source, part)


def shaped(kind: Kind, *fields: str) -> Rule:
    return lambda lower, source: Node(kind, lower.line(source), [lower.field(source, f) for f in fields])


def member(owner: str, attribute: str) -> Rule:
    return lambda lower, source: Node(
        "member", lower.line(source), (lower.field(source, owner),), text_of(source, attribute)
    )


def assignment(target: str, value: str) -> Rule:
    def rule(lower: Lowering, source: "SgNode") -> Node:
        left, right = lower.field(source, target), lower.field(source, value)
        if isinstance(right, Function) and left.name:
            right.name = left.name
        return Node("assign", lower.line(source), (left, right), text_of(source, "operator") or "=")

    return rule


def pair(lower: Lowering, source: "SgNode") -> Node:
    key, value = lower.field(source, "key"), lower.field(source, "value")
    if isinstance(value, Function):
        value.name = str(key.value)
    return Node("pair", key.line, (key, value))


def step(lower: Lowering, source: "SgNode") -> Node:
    """`x++` and `x--`."""
    line = lower.line(source)
    return Node(
        "assign", line, (first(lower, source), literal(line, 1)), "+=" if "++" in source.text() else "-="
    )


def function(lower: Lowering, source: "SgNode", *, yields_last: bool = False) -> Function:
    later = lower.later()

    def parameters() -> list[str]:
        declared = source.field("parameters") or source.field("parameter")
        return list(_declared_names(declared)) if declared else []

    def translated() -> Node:
        found = later.field(source, "body")
        return returning(found) if yields_last else found

    return Function(lower.line(source), text_of(source, "name"), source.text(), parameters, translated)


def _declared_names(parameters: "SgNode") -> Iterator[str]:
    """Without the names in types and defaults."""
    stack = [parameters]
    while stack:
        node = stack.pop()
        if node.kind() == "identifier":
            yield node.text()
        fields = ("key",) if node.kind() == "pair_pattern" else ("type", "value", "right")
        others = {found.range().start.index for name in fields if (found := node.field(name))}
        stack += [part for part in reversed(parts(node)) if part.range().start.index not in others]


def imported(line: int, local: str, target: str) -> Node:
    return Node("import", line, name=local, value=target)
