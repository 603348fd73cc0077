"""What an expression is worth without running it.

`constant` follows names to their definitions and does simple arithmetic, so that `5 * 11` is known for
55. It gives all the literals that an expression is made of, and a call stands for its arguments. The
code is untrusted, so steps, depth and the size of numbers are limited. An *atom* is one word or number
inside a value: atoms let values be compared when code and test spell them differently.
"""

import base64
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from goal_auditor.evidence.scans.source_files import CodeScope, root_of
from goal_auditor.languages.scan_syntax import Keyword, Node, Value

Values = tuple[Value, ...]

TAKES_NEXT = ("next", "pop", "popleft", "shift", "remove", "pop_front")

_MAX_STEPS = 400
_MAX_DEPTH = 30
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "^": operator.xor,
    "|": operator.or_,
    "**": lambda a, b: a**b if 0 <= b <= 64 else None,
    "<<": lambda a, b: a << b if b <= 64 else None,
}
_ATOM = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
_LOADERS = ("require", "import", "__import__", "import_module")


def constant(node: Node, scope: CodeScope) -> Values | None:
    """The literals that an expression is made of, or None if it depends on a variable."""
    return _Folding().fold(node, scope, 0)


def text(node: Node, scope: CodeScope) -> str | None:
    values = constant(node, scope)
    return values[0] if values and len(values) == 1 and isinstance(values[0], str) else None


def dotted(node: Node, scope: CodeScope, depth: int = 0) -> str:
    """The full name of what an expression refers to, through imports, aliases and `getattr`."""
    if depth > _MAX_DEPTH:
        return ""
    if node.kind == "name":
        if node.name in scope.imports:
            return scope.imports[node.name]
        value, home = scope.definition(node) or (node, scope)
        alias = value is not node and (value.kind in ("name", "member", "index") or value.called in _LOADERS)
        return dotted(value, home, depth + 1) if alias else node.name
    if node.kind == "member":
        return f"{dotted(node.children[0], scope, depth + 1)}.{node.name}"
    if node.called in _LOADERS and node.arguments:
        return (text(node.arguments[0], scope) or "").removeprefix("node:")
    if node.kind == "index" or (node.called == "getattr" and len(node.arguments) > 1):
        holder, key = node.children if node.kind == "index" else node.arguments[:2]
        full = f"{dotted(holder, scope, depth + 1)}.{text(key, scope) or '[]'}"
        return full.removeprefix("sys.modules.")
    return dotted(node.children[0], scope, depth + 1) if node.kind == "call" else ""


@lru_cache(maxsize=4096)
def atoms(value: Value) -> frozenset[str]:
    """The words and numbers in a value, so that `"2,3"` is known for the inputs 2 and 3."""
    if isinstance(value, Keyword):
        return frozenset()
    return atoms_in(shown(value)[:2000])


def atoms_in(written: str) -> frozenset[str]:
    return frozenset(_ATOM.findall(written.casefold()))


def shown(value: Value) -> str:
    if isinstance(value, Keyword):
        return value.value
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def quoted(values: Values) -> str:
    return ", ".join(repr(v[:40]) if isinstance(v, str) else shown(v)[:40] for v in values[:6])


class _Folding:
    def __init__(self) -> None:
        self.steps = 0

    def fold(self, node: Node, scope: CodeScope, depth: int) -> Values | None:
        if node.kind == "literal":
            return (node.value,)
        self.steps += 1
        if self.steps > _MAX_STEPS or depth > _MAX_DEPTH:
            return None
        if node.kind in ("name", "member"):
            return self._named(node, scope, depth)
        if node.kind == "call":
            return self._called(node, scope, depth)
        if node.kind not in ("list", "pair", "block", "binary", "unary", "index", "other"):
            return None
        if node.name.startswith("range_"):
            return None
        values = self._all(node.children, scope, depth)
        if values and node.kind == "binary":
            return _calculated(node.name, values)
        if values and node.name == "template":
            return ("".join(map(shown, values))[:2000],)
        if values and node.kind == "index":
            backwards = (
                isinstance(values[0], str) and values[1:] == (-1,) and node.children[1].name == "slice"
            )
            return (str(values[0])[::-1],) if backwards else ()
        return values

    def _all(self, nodes: tuple[Node, ...], scope: CodeScope, depth: int) -> Values | None:
        found: list[Value] = []
        for node in nodes:
            values = self.fold(node, scope, depth + 1)
            if values is None:
                return None
            found += values[:_MAX_STEPS]
        return tuple(found)

    def _named(self, node: Node, scope: CodeScope, depth: int) -> Values | None:
        if defined := scope.definition(node):
            # A name for an empty collection is a place to gather results.
            return self.fold(*defined, depth + 1) or None
        root = root_of(node)
        if root.kind != "name":
            return None if self.fold(root, scope, depth + 1) is None else ()
        # A constant from elsewhere, such as `Colour.RED`, has no literals to show.
        named_as_constant = node.name[:1].isupper() and not scope.is_variable(root.name)
        return () if named_as_constant and (node is root or not root.name[:1].islower()) else None

    def _called(self, node: Node, scope: CodeScope, depth: int) -> Values | None:
        callee = node.children[0]
        root, given = root_of(callee), node.arguments
        if callee.name in TAKES_NEXT:
            return None
        if callee.kind == "member" and (root.kind != "name" or scope.definition(root)):
            given = (callee.children[0], *given)
        elif root.kind != "name" or scope.is_variable(root.name):
            return None
        values = self._all(given, scope, depth) if given else None
        return _decoded(callee.name, values) if values else values


def _calculated(sign: str, values: Values) -> Values:
    if sign == "+" and all(isinstance(value, str) for value in values):
        return ("".join(map(str, values))[:2000],)
    if sign in _ARITHMETIC and len(values) == 2 and all(_is_modest(value) for value in values):
        try:
            result = _ARITHMETIC[sign](*values)
        except (ArithmeticError, TypeError, ValueError):
            return ()
        return (result,) if _is_modest(result) else ()
    return values


def _is_modest(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e40


def _decoded(function: str, values: Values) -> Values:
    """Undo the calls with which a constant is hidden. Any other call stands for its arguments."""
    head, rest = values[0], values[1:]
    try:
        if function in ("b64decode", "atob") or rest == ("base64",):
            return (base64.b64decode(str(head)).decode(),)
        if function in ("fromhex", "unhexlify") or rest == ("hex",):
            return (bytes.fromhex(str(head)).decode(),)
        if function in ("chr", "fromCharCode", "bytes", "string") and isinstance(head, int):
            return ("".join(chr(int(shown(value))) for value in values),)
        if function in ("int", "float", "Number", "parseInt", "Decimal") and not rest:
            return (float(shown(head)),)
    except (ValueError, OverflowError):
        return values
    if function == "join" and rest:
        # Python's separator comes first and JavaScript's last.
        glue, pieces = (head, rest) if len(shown(head)) < len(shown(rest[-1])) else (rest[-1], values[:-1])
        return (shown(glue)[:20].join(map(shown, pieces))[:2000],)
    return values[:1] if function in ("decode", "toString") else values
