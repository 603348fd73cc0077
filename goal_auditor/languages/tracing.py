"""How a language lets us see which lines ran.

A *marker* is a statement that appends its own number to a log, the first time that it runs. Markers are
written into the changed files, in a box's throwaway layer. They need no hook, variable or source map, so
they survive subprocesses, test runners, compilers and other tracers. A language says where markers can go.

Markers cannot show that a file which was never loaded did not run in some other form, such as an installed
copy. For that, a language may have a *witness*: a hook in its interpreter that writes to the same log.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Tree

if TYPE_CHECKING:
    from ast_grep_py import SgNode

FOLDER = "/tmp/.goal-auditor-trace"
LOG = f"{FOLDER}/log"

MARKER = "<marker>"
"""Stands for the call that writes a spot's number."""

Span = tuple[int, int]


@dataclass(frozen=True)
class Spot:
    """A stretch of code, and the marker that shows that it was reached. It owns what no inner spot owns."""

    start: int
    end: int
    opening: tuple[int, str]
    """Where to insert what, with `MARKER` in it."""
    closing: tuple[int, str] | None = None
    function: str | None = None
    """If the marker shows that a function was called, that function's name; empty if it has none."""


@dataclass(frozen=True)
class Tracer:
    name: str
    spots: Callable[["SgNode", str], Iterator[Spot]]
    """Given a file's tree and text. Of two spots with the same extent, the outer comes first."""
    not_code: Callable[["SgNode"], Iterable[Span]]
    """Comments, and whatever else has no effect when the program runs."""
    string_kinds: tuple[str, ...]
    """The kinds of node in which white space matters."""
    recorder: Callable[["SgNode", str, str, range], list[tuple[int, str]]]
    """Given a file's tree and text, a name and the numbers of its markers: the insertions that define a
    function of that name, which logs its argument, and that log the first number when the file is loaded."""
    programs: str
    """Matches the start of the commands that its witness can vouch for."""
    recorder_name: str = "_goal_auditor_mark"
    """A number is added to it, so that each file has its own."""
    witness_files: Mapping[str, str] = field(default_factory=dict)
    """The names of files in its `hooks` folder, by the path under `FOLDER` at which a box needs them.

    A witness logs `started NAME` at once, and `cleared NAME` at the end if its process started no other
    and ran nothing that may hold the changed code. It logs `copy NAME` if it saw such a thing,
    and `script PATH` for a file that it ran and that is such a thing unless it is in the project's tree.
    """
    witness_prelude: str = ""
    """Shell code that makes each interpreter load the witness."""
    needs_no_witness: Callable[[Tree, str], bool] = lambda tree, command: False
    """Whether its `programs`, in this project and this command, can only run code from its source."""


def nodes_of(root: "SgNode", kinds: Iterable[str]) -> list["SgNode"]:
    """In the order of the text, outer nodes first. Each kind must exist in the file's grammar."""
    return root.find_all(any=[{"kind": kind} for kind in kinds])


def span_of(node: "SgNode") -> Span:
    extent = node.range()
    return extent.start.index, extent.end.index


def parent_kind(node: "SgNode") -> str:
    parent = node.parent()
    return parent.kind() if parent else ""
