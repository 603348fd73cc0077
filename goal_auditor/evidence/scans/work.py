"""What a function does with its inputs, apart from its special cases.

A value that is only compared selects among the problem's own terms. One that is taken apart is
data, and a case for one such value is a patch on the calculation.
"""

import re
from functools import cached_property

from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.syntax.nodes import Node
from goal_auditor.evidence.scans.values import constant

_TAKES_APART = re.compile(
    r"(?i)len|length|sorted|sort|reversed?|zip|enumerate|split\w*|fields|chars|bytes|iter|sum|set|list|counter"
    r"|map|filter|reduce|every|some|count|join|slice|findall"
)
_PASSES_ON = ("or", "??", "and", "in", "get", "Errorf", "Err", "Ok")


class Work:
    def __init__(self, *versions: Scope | None) -> None:
        """The function as it is, and as it was."""
        self._scopes = [scope for scope in versions if scope]

    @cached_property
    def calculates(self) -> bool:
        """Whether it loops over, or does arithmetic on, anything."""
        return any(scope.find("loop") for scope in self._scopes) or any(
            constant(node, scope) is None
            for scope in self._scopes
            for result in scope.find("return")
            for node in result.find("binary", "call")
            if (node.called or node.name) not in _PASSES_ON
        )

    def takes_apart(self, subject: Node) -> bool:
        parts = subject.children if subject.kind == "list" else (subject,)
        return all(_held_in(part) in self._data for part in parts)

    @cached_property
    def _data(self) -> set[str]:
        operands: list[Node] = []
        for scope in self._scopes:
            operands += [loop.children[1] for loop in scope.find("loop")]
            operands += [index.children[0] for index in scope.find("index") if not _is_field(index)]
            operands += [m.children[0] for m in scope.find("member") if _TAKES_APART.fullmatch(m.name)]
            operands += [
                a for c in scope.find("call") if _TAKES_APART.fullmatch(c.called) for a in c.arguments
            ]
        return set(map(_held_in, operands)) - {""}


def _is_field(index: Node) -> bool:
    return isinstance(index.children[1].value, str)


def _held_in(node: Node) -> str:
    """`text` for `text.strip().lower()`."""
    while node.kind == "call" and node.children[0].kind == "member":
        node = node.children[0].children[0]
    return node.name if node.kind in ("name", "member") else ""
