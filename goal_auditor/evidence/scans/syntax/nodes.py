"""One small syntax for every language, so that each question is written once."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cached_property
from typing import Literal


class Word(Enum):
    """Kept apart from Python's own values, among which True equals 1."""

    TRUE = "true"
    FALSE = "false"
    NULL = "null"


Value = str | int | float | Word

Kind = Literal[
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
        self, kind: Kind, line: int, children: Iterable["Node"] = (), name: str = "", value: Value = Word.NULL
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

    def find(self, *kinds: Kind) -> Iterator["Node"]:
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


class Function(Node):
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
