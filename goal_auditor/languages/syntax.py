"""How a language's tests are found in the code, and edited so that they must fail.

Files are parsed with ast-grep. An edit is a `Splice` of the file's text, so that all else stays as it was
written. The edited files exist only in a box's throwaway layer.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# A probe's code builds these from pieces, so that a tool which quotes the code does not print them.
PLANTED = "goal-auditor planted this failure"
PLANTED_PIECES = '"goal-auditor " + "planted this failure"'
ACCEPTED = re.compile(r"goal-auditor: a wrong value passed at (\S+?):(\d{1,9});")
BRACED_FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch|when|foreach|main)\b)(\w+) ?\([^(){};]{0,500}\)[^(){};]{0,100}\{"
)


def place_name(path: str) -> str:
    """A path that is safe inside any language's string."""
    return re.sub(r"[^A-Za-z0-9_./-]", "?", path)


def accepted_pieces(path: str, node: "SgNode") -> str:
    return f'"goal-auditor: " + "a wrong value passed at {place_name(path)}:{line_of(node)};"'


class Splice(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Declared:
    """A test as it is written."""

    path: str
    title: str
    node: "SgNode"
    body: "SgNode"
    scope: str = ""
    pieces: tuple[str, ...] | None = None
    """Where titles are made at run time, the fixed text that they all hold."""
    should_fail: bool = False


@dataclass(frozen=True)
class Syntax:
    grammars: Mapping[str, str]
    """By file suffix."""
    declared: Callable[[str, "SgNode"], Iterator[Declared]]
    plant: Callable[[Declared], Splice]
    """Makes a test fail at once."""
    doom: Callable[[Declared], Iterator[Splice]]
    """Makes a test fail when it has run, and with it whatever the code under test does to the runner."""
    wrong: Callable[[str, "SgNode"], Iterator[Splice]] = lambda path, root: iter(())
    """Gives each assertion a wrong expected value. The test goes on if that is refused, and says so if not."""
    prologue: Callable[["SgNode"], Iterator[Splice]] = lambda root: iter(())
    """What an edited file needs besides: helpers, and silence from its linters."""
    helpers: Callable[[str, "SgNode"], Mapping[str, str]] = lambda path, root: {}
    """New files that `wrong` relies on, by path."""
    assertions: Callable[["SgNode"], Iterable["SgNode"]] = lambda node: ()
    """The assertions within a test or a test file."""
    failure: str | None = None
    """A top-level statement that fails, in languages whose tests may be plain scripts."""
    switched_off: Callable[[Sequence[Declared]], Iterator[Declared]] | None = None
    """Those of a file's tests that are marked not to run, in languages with runners that may not say so."""
    header_kinds: tuple[str, ...] = ()
    """The kinds of node that must stay at the top of a file."""
    leave: Callable[[Declared], Splice | None] = lambda test: None
    """Makes a test return at once, for a runner that runs whole files."""
    function_name: re.Pattern[str] | None = None
    """Finds the names of a file's functions, for a runner that reports no file."""
    definition: re.Pattern[str] | None = None
    """Finds the names of a source file's functions, where no keyword such as `def` comes first."""
    subtest_sources: Callable[[Declared], set[str]] = lambda test: set()
    """The names of the collections from which a test makes its subtests."""
    may_select_tests: Callable[[str], bool] = lambda text: False
    """Whether a source file's text could change which subtests the runner runs."""
    doctest_lines: Callable[[Sequence[str]], Iterator[int]] = lambda lines: iter(())
    """The indexes of the lines of a source file that belong to doctests."""
    test_mark: re.Pattern[str] | None = None
    """Finds a test in a file's text, in languages whose tests may lie in any source file."""
    with_tests_of: Callable[["SgNode", str, "SgNode"], str | None] | None = None
    """Given another version's tree, and a file's text and tree: that text with the other's tests in place
    of its own. None if they have the same."""

    def statements(self, root: "SgNode | None") -> list["SgNode"]:
        """A file's top-level statements, before any of which another may be put."""
        return [node for node in parts(root) if node.kind() not in self.header_kinds]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Apply the splices. One that lies within an earlier one is dropped."""
    pieces, position = [], 0
    for start, end, new in sorted(dict.fromkeys(splices), key=lambda splice: splice[:2]):
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:]])


def start_of(node: "SgNode") -> int:
    return node.range().start.index


def end_of(node: "SgNode") -> int:
    return node.range().end.index


def line_of(node: "SgNode") -> int:
    return node.range().start.line + 1


def replacing(node: "SgNode", text: str) -> Splice:
    return Splice(start_of(node), end_of(node), text)


def inserting(position: int, text: str) -> Splice:
    return Splice(position, position, text)


def rewritten(node: "SgNode", splices: Iterable[Splice]) -> str:
    """The node's text with splices of its parts applied."""
    offset = start_of(node)
    return spliced(node.text(), (Splice(start - offset, end - offset, text) for start, end, text in splices))


def parts(node: "SgNode | None") -> list["SgNode"]:
    return [c for c in node.children() if c.is_named() and "comment" not in c.kind()] if node else []


def field_text(node: "SgNode", name: str) -> str:
    field = node.field(name)
    return field.text() if field else ""


def wrong_scalar(text: str, nudge: int = 2) -> str | None:
    """Another literal of the same type. Integers stay near, so that they still fit their type."""
    flipped = {"true": "false", "false": "true", "True": "False", "False": "True"}
    if text in flipped:
        return flipped[text]
    if match := re.fullmatch(r"(0|[1-9][\d_]{0,30})([iu]\d+|[iu]size|n)?", text):
        number = int(match[1].replace("_", ""))
        return f"{number + nudge if number < 100 else number - nudge}{match[2] or ''}"
    if match := re.fullmatch(r"(\d{1,15}\.\d+)(f32|f64)?", text):
        return f"{float(match[1]) * 3 + 7919}{match[2] or ''}"
    if match := re.fullmatch(r"""([brRuB]{0,2}#*)(\"{3}|'{3}|["'`])(.*)\2(#*)""", text, re.DOTALL):
        return f"{match[1]}{match[2]}{match[3]}~wrong{match[2]}{match[4]}"
    return None


def wrong_literal(node: "SgNode", containers: frozenset[str]) -> str | None:
    """A dynamic language's literal with every value changed and its shape kept; None for anything else."""
    splices, waiting = [], [node]
    while waiting:
        current = waiting.pop()
        kind, text = current.kind(), current.text()
        if kind in containers:
            waiting += parts(current)[1:] if kind == "pair" else parts(current)
        elif re.fullmatch(r"-?(?:0|[1-9]\d{0,30})", text):
            splices.append(replacing(current, str(int(text) * 3 + 7919)))  # beyond any honest tolerance
        elif kind in ("string", "float", "number", "true", "false") and (wrong := wrong_scalar(text)):
            splices.append(replacing(current, wrong))
        else:
            return None
    return rewritten(node, splices) if splices else None


def expected_of(left: "SgNode", right: "SgNode", containers: frozenset[str]) -> "SgNode":
    """The side of a comparison to make wrong. A wildcard would rightly accept anything on the other side."""
    if wrong_literal(right, containers):
        return left if _is_constant(left) else right
    named = re.fullmatch(r"[\w.]*(?:ANY|expected\w*|want\w*)", left.text())
    return left if (named or _is_constant(left)) and not _is_constant(right) else right


def _is_constant(node: "SgNode") -> bool:
    """Made of literals, constants and classes, with no variable, function or operator."""
    code = re.sub(r"""\"[^"]*"|'[^']*'|\b(?:true|false|null|new)\b""", "", node.text())
    return not re.search(r"(?<!\w)[a-z_]|[+*/%<>&|]", code)
