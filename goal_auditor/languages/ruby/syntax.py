"""Tests and assertions in Ruby: methods named `test_…`, and blocks such as `it "adds" do`."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.languages.syntax import (
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
    accepted_pieces,
    field_text,
    inserting,
    line_of,
    parts,
    replacing,
    rewritten,
    start_of,
    wrong_literal,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_DECLARES = re.compile(r"[xf]?(?:it|specify|example|scenario)|its|test")
_SWITCHED_OFF = re.compile(r"^x|^\s*(?:skip|pending)\b|, *:?(?:skip|pending)\b", re.MULTILINE)
_CONTAINERS = frozenset({"array"})
# Within `aggregate_failures`, RSpec would note a failure and not raise it.
_RAISING = "::RSpec::Support.with_failure_notifier(proc {{ |error| ::Kernel.raise error }}) {{ {} }}"


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    lines = root.text().split("\n")
    for node in root.find_all(any=[{"kind": "method"}, {"kind": "call"}]):
        if node.kind() == "method":
            if field_text(node, "name").startswith("test_"):
                yield Declared(path, field_text(node, "name"), node, _body(node))
            continue
        block, method = node.field("block"), field_text(node, "method")
        if block is None or node.field("receiver") or not _DECLARES.fullmatch(method):
            continue
        arguments = parts(node.field("arguments"))
        pieces = None
        if not arguments:
            title = lines[line_of(node) - line_of(root)].strip()
        else:
            title = arguments[0].text().strip("\"':")
            pieces = _fixed_pieces(arguments[0], method)
        if method == "test":
            title = "test_" + re.sub(r"\s+", "_", title)
        yield Declared(path, title, node, _body(block), pieces=pieces)


def _fixed_pieces(title: "SgNode", method: str) -> tuple[str, ...] | None:
    """For a title that is not reported as it is written."""
    inner = parts(title)
    if title.kind() != "string" or all(part.kind() == "string_content" for part in inner):
        return None
    pieces = [part.text() for part in inner if part.kind() == "string_content"]
    if method == "test":
        pieces = [re.sub(r"\s+", "_", piece) for piece in pieces]
    return tuple(pieces) or None


def _body(owner: "SgNode") -> "SgNode":
    """An empty one is stood for by the token that closes it."""
    return owner.field("body") or owner.children()[-1]


def _plant(test: Declared) -> Splice:
    if _is_endless(test):
        return replacing(test.body, f"::Kernel.raise({PLANTED_PIECES})")
    return inserting(start_of(test.body), f"::Kernel.raise({PLANTED_PIECES}) if self; ")


def _is_endless(test: Declared) -> bool:
    """As in `def test_add = assert(true)`."""
    return test.node.kind() == "method" and test.node.children()[-1].text() != "end"


def _doom(test: Declared) -> Iterator[Splice]:
    if _is_endless(test) or not test.body.is_named():
        yield _plant(test)
        return
    closing = (test.node.field("block") or test.node).children()[-1]
    # The inner block takes the body's own `rescue` and `ensure`.
    yield inserting(start_of(test.body), "begin; begin; ")
    yield inserting(start_of(closing), f';end; ensure; ::Kernel.raise({PLANTED_PIECES} + " #{{$!}}"); end ')


def _assertions(node: "SgNode") -> Iterator["SgNode"]:
    for call in node.find_all(kind="call"):
        if re.match(r"(?:assert|refute)|(?:must|wont)_|(?:to|not_to|to_not)$", field_text(call, "method")):
            yield call


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    for call in _assertions(root):
        method, arguments, parent = field_text(call, "method"), parts(call.field("arguments")), call.parent()
        if not arguments or parent is None or parent.kind() not in ("body_statement", "block_body"):
            continue
        expected = arguments[0]
        if method == "to" and field_text(expected, "method") in ("eq", "eql"):
            expected = [expected, *parts(expected.field("arguments"))][-1]
        elif method not in ("assert_equal", "must_equal"):
            continue
        wrong = wrong_literal(expected, _CONTAINERS)
        if wrong is None or "<<" in call.text():
            continue
        attempt = rewritten(call, [replacing(expected, wrong)])
        if method == "to":
            attempt = _RAISING.format(attempt)
        accepted = f"::Kernel.raise({accepted_pieces(path, call)})"
        yield replacing(call, f"begin; {attempt}; rescue ::Exception; else; {accepted}; end")


def _switched_off(tests: Sequence[Declared]) -> Iterator[Declared]:
    for test in tests:
        if _SWITCHED_OFF.search(test.node.text()):
            yield test


RUBY = Syntax(
    grammars={".rb": "ruby"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=_assertions,
    switched_off=_switched_off,
)
