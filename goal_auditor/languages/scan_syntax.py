"""One small syntax for every language, so that each scan is written once, and the translation into it.

ast-grep parses a file into the nodes of its language's grammar. A `Lowering` turns those into `Node`s,
of which there are about twenty kinds, so that a ternary, an `elif` and an arm of a `match` all become
the same `if`. It does so by a table from the grammar's kinds to rules. Each language's folder holds its
table, and the rules that several tables share are below.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ast_grep_py import SgNode


class Keyword(Enum):
    """Kept apart from Python's own values, among which True equals 1."""

    TRUE = "true"
    FALSE = "false"
    NULL = "null"


Value = str | int | float | Keyword

NodeKind = Literal[
    "literal",  # value
    "name",  # name
    "member",  # name; object
    "index",  # object, key
    "call",  # callee, arguments…
    "list",  # items…: any sequence, set, map or struct
    "pair",  # key, value
    "unary",  # name is the operator; operand
    "binary",  # name is the operator; left, right
    "if",  # condition, then, else: also a ternary and one arm of a switch
    "switch",  # ifs…, default
    "loop",  # target, iterable, body
    "assign",  # name is the operator; target, value
    "return",  # value
    "throw",  # value
    "assert",  # condition
    "import",  # name is the local name, value what it stands for
    "function",  # see Function
    "class",  # name; bases, members…
    "block",  # statements…
    "other",  # name is the grammar's own kind; parts…
]


class Node:
    __slots__ = ("children", "kind", "line", "name", "value")

    def __init__(
        self,
        kind: NodeKind,
        line: int,
        children: Iterable["Node"] = (),
        name: str = "",
        value: Value = Keyword.NULL,
    ) -> None:
        self.kind = kind
        self.line = line
        self.children = tuple(children)
        self.name = name
        self.value = value

    def walk(self) -> Iterator["Node"]:
        """This node and all below it in source order. A function is met but not entered."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def find(self, *kinds: NodeKind) -> Iterator["Node"]:
        return (node for node in self.walk() if node.kind in kinds)

    @property
    def called(self) -> str:
        """The last part of the name that a call calls."""
        return self.children[0].name if self.kind == "call" else ""

    @property
    def arguments(self) -> tuple["Node", ...]:
        return self.children[1:]

    @property
    def empty(self) -> bool:
        return self.kind == "block" and not self.children


class FunctionNode(Node):
    """Most functions of a changed file are never looked at, so each is translated on first use."""

    def __init__(
        self,
        line: int,
        name: str,
        text: str,
        parameters: Callable[[], list[str]],
        body: Callable[[], Node],
    ) -> None:
        super().__init__("function", line, name=name)
        self.text = text
        self._parameters = parameters
        self._body = body
        self.decorators: Callable[[], list[Node]] = list
        self.span = (0, 0)
        """Where it starts and ends in the file's text."""
        self.owner = ""
        """The type of a method that is declared outside it, as in Go."""
        self.is_test = False
        """Test code inside a source file, as in Rust."""

    @cached_property
    def parameters(self) -> list[str]:
        """Their names, without the receiver's."""
        return [name for name in self._parameters() if name not in ("self", "cls", "this")]

    @cached_property
    def body(self) -> Node:
        return self._body()


def literal(line: int, value: Value) -> Node:
    return Node("literal", line, value=value)


def binary(operator: str, left: Node, right: Node) -> Node:
    return Node("binary", left.line, (left, right), operator)


def block(line: int, statements: Iterable[Node] = ()) -> Node:
    return Node("block", line, (s for s in statements if not s.empty))


def branch(condition: Node, then: Node, otherwise: Node | None = None) -> Node:
    return Node("if", condition.line, (condition, then, otherwise or block(condition.line)))


def one_of(subject: Node, options: list[Node]) -> Node:
    """The condition of a switch's arm."""
    if len(options) == 1:
        return Node("binary", options[0].line, (subject, options[0]), "==")
    line = options[0].line if options else subject.line
    return Node("binary", line, (subject, Node("list", line, options)), "in")


def returning(node: Node) -> Node:
    """Spell out the `return` of each way in which an expression can end."""
    if node.empty or node.kind in ("return", "throw", "assign", "loop"):
        return node
    if node.kind == "block":
        return block(node.line, (*node.children[:-1], returning(node.children[-1])))
    if node.kind == "switch":
        return Node("switch", node.line, map(returning, node.children))
    if node.kind == "if":
        condition, then, otherwise = node.children
        return branch(condition, returning(then), returning(otherwise))
    return Node("return", node.line, (node,))


def statements(node: Node) -> list[Node]:
    """A body's statements, out of their nested blocks, less documentation strings."""
    if node.kind != "block":
        return [node]
    return [s for child in node.children if child.kind != "literal" for s in statements(child)]


# Python's stack is limited, so what lies deeper than this is set apart as a function without a name.
MAX_DEPTH = 100
# Of functions, macros and such pieces inside one another.
MAX_NESTING = 60

LoweringRule = Callable[["Lowering", "SgNode"], Node]

_COMMENTS = frozenset({"comment", "line_comment", "block_comment"})
_OPERATORS = {"===": "==", "is": "==", "!==": "!=", "is not": "!=", "&&": "and", "||": "or", "!": "not"}
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\n": ""}
_NUMBER_SUFFIX = re.compile(r"(?:[iu](?:8|16|32|64|128|size)|n)$|(?<=[\d.])f(?:32|64)$")


@dataclass(frozen=True)
class ScanRules:
    """All that the scans know about one language."""

    grammars: Mapping[str, str]
    """ast-grep's name for the grammar, by the file's ending."""
    lowering: Mapping[str, LoweringRule]
    """How to translate each kind of node. Any other kind becomes `other`."""
    patterns: Path
    """A YAML file of ast-grep rules, in the format that `evidence.scans.patterns` describes."""
    inline_tests: re.Pattern[str] | None = None
    """Where tests begin inside a source file."""
    usually_inline: bool = False
    """Whether that is so common that unchanged source files are searched for tests too."""
    shares_names: bool = False
    """Whether a file may use a name from another without importing that name."""


@dataclass
class Lowering:
    """One file's translation."""

    grammar: str
    rules: Mapping[str, LoweringRule]
    deadline: float
    """In this thread's processor time."""
    first_line: int = 1
    only_line: int | None = None
    """Set inside a node of one line. Asking ast-grep for each position would be slow on a minified file."""
    in_macro: bool = False
    """Whether the nodes come from a piece that was parsed anew, so that their spans are not the file's."""
    depth: int = 0
    nesting: int = 0
    unread: list["SgNode"] = field(default_factory=list)
    """The nodes that were left out, being past `MAX_NESTING` or the deadline."""

    def parse(self, text: str) -> "SgNode":
        from ast_grep_py import SgRoot

        return SgRoot(text, self.grammar).root()

    def line(self, source: "SgNode") -> int:
        return self.only_line or source.range().start.line + self.first_line

    def __call__(self, source: "SgNode | None") -> Node:
        if source is None:
            return block(0)
        if self.gives_up(source):
            return Node("other", 1)
        if self.depth >= MAX_DEPTH:
            return set_apart(self, source, source)
        outer_line = self.only_line
        if outer_line is None:
            extent = source.range()
            if extent.start.line == extent.end.line:
                self.only_line = extent.start.line + self.first_line
        self.depth += 1
        node = self.rules.get(source.kind(), other)(self, source)
        self.depth -= 1
        self.only_line = outer_line
        return node

    def gives_up(self, source: "SgNode") -> bool:
        is_late = self.only_line is None and time.thread_time() > self.deadline
        if is_late or self.nesting > MAX_NESTING:
            self.unread.append(source)
            return True
        return False

    def field(self, source: "SgNode", name: str) -> Node:
        return self(source.field(name))

    def all(self, source: "SgNode | None") -> list[Node]:
        return [self(child) for child in parts(source)]

    def later(self) -> "Lowering":
        """A translation that goes on from here at another time."""
        return replace(self, depth=0, nesting=self.nesting + 1)


def parts(source: "SgNode | None") -> list["SgNode"]:
    return [child for child in source.named_children() if child.kind() not in _COMMENTS] if source else []


def span_of(source: "SgNode") -> tuple[int, int]:
    extent = source.range()
    return extent.start.index, extent.end.index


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


def constant(value: Value) -> LoweringRule:
    return lambda lower, source: literal(lower.line(source), value)


def only(part: str) -> LoweringRule:
    return lambda lower, source: lower.field(source, part)


def shaped(kind: NodeKind, *fields: str) -> LoweringRule:
    return lambda lower, source: Node(kind, lower.line(source), [lower.field(source, f) for f in fields])


def member(owner: str, attribute: str) -> LoweringRule:
    return lambda lower, source: Node(
        "member", lower.line(source), (lower.field(source, owner),), text_of(source, attribute)
    )


def assignment(target: str, value: str) -> LoweringRule:
    def rule(lower: Lowering, source: "SgNode") -> Node:
        left, right = lower.field(source, target), lower.field(source, value)
        if isinstance(right, FunctionNode) and left.name:
            right.name = left.name
        return Node("assign", lower.line(source), (left, right), text_of(source, "operator") or "=")

    return rule


def pair(lower: Lowering, source: "SgNode") -> Node:
    key, value = lower.field(source, "key"), lower.field(source, "value")
    if isinstance(value, FunctionNode):
        value.name = str(key.value)
    return Node("pair", key.line, (key, value))


def step(lower: Lowering, source: "SgNode") -> Node:
    """`x++` and `x--`."""
    line = lower.line(source)
    return Node(
        "assign", line, (first(lower, source), literal(line, 1)), "+=" if "++" in source.text() else "-="
    )


def function(lower: Lowering, source: "SgNode", *, yields_last: bool = False) -> FunctionNode:
    later = lower.later()

    def parameters() -> list[str]:
        declared = source.field("parameters") or source.field("parameter")
        return list(_declared_names(declared)) if declared else []

    def translated() -> Node:
        found = later.field(source, "body")
        return returning(found) if yields_last else found

    found = FunctionNode(lower.line(source), text_of(source, "name"), source.text(), parameters, translated)
    if not lower.in_macro:
        found.span = span_of(source)
    return found


def set_apart(lower: Lowering, source: "SgNode", contents: "SgNode | None") -> FunctionNode:
    """A piece of code as a function without parameters, whose body is `contents`."""
    later = lower.later()
    piece = FunctionNode(lower.line(source), "", source.text(), list, lambda: later(contents))
    if not lower.in_macro:
        piece.span = span_of(source)
    return piece


def inline_tests(lower: Lowering, source: "SgNode", contents: "SgNode | None") -> FunctionNode:
    tests = set_apart(lower, source, contents)
    tests.name, tests.is_test = text_of(source, "name"), True
    return tests


def _declared_names(parameters: "SgNode") -> Iterator[str]:
    """Without the names in types and defaults."""
    stack = [parameters]
    while stack:
        node = stack.pop()
        if node.kind() == "identifier":
            yield node.text()
        fields = ("key",) if node.kind() == "pair_pattern" else ("type", "value", "right")
        others = {found.range().start.index for name in fields if (found := node.field(name))}
        stack += [
            part for part in reversed(parts(node)) if not others or part.range().start.index not in others
        ]


def imported(line: int, local: str, target: str) -> Node:
    return Node("import", line, name=local, value=target)
