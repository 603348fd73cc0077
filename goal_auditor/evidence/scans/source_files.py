"""A parsed file, its functions, what the names in them stand for, and the limits on reading.

A `SourceFile` is parsed on first use, and divides into `CodeScope`s: its top level, and each function's
own statements. A scope resolves a name only if the name is given exactly one value. That is enough to
see through a constant or an alias, and needs no analysis of the flow of control.
"""

import re
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Tree
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.scan_syntax import FunctionNode, Lowering, Node, NodeKind, ScanRules

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_FILE_BYTES = 4_000_000
MAX_PARSED_CHARS = 12_000_000
MAX_READ_CHARS = 30_000_000
MAX_READ_FILES = 5_000
# In processor time, which a busy machine does not use up. Real changes need under a second.
MAX_SECONDS = 60.0

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*")
_SET_UP = re.compile(r"set_?[uU]p\w*|asyncSetUp|before(?:Each|All)?")
_RECEIVERS = frozenset({"self", "this", "cls"})


def _rules_by_suffix() -> dict[str, ScanRules]:
    found = {}
    for language in LANGUAGES:
        if language.scan_module:
            rules: ScanRules = import_module(language.scan_module).RULES
            found.update(dict.fromkeys(rules.grammars, rules))
    return found


RULES = _rules_by_suffix()
SUFFIXES = tuple(RULES)


def suffix_of(path: str) -> str:
    return "." + path.rpartition(".")[2]


class ScanBudget:
    def __init__(self) -> None:
        self._read = self._files = self._parsed = 0
        self.skipped: set[str] = set()

    def read(self, tree: Tree, path: str) -> str | None:
        """Unlike `Tree.text`, it takes a large file, and one with a stray NUL, which still runs."""
        if tree.entries[path].mode == "symlink":
            return None
        if not self._allow(path, self._read <= MAX_READ_CHARS and self._files < MAX_READ_FILES):
            return None
        data = tree.content(path).data
        self._files += 1
        is_text = data.count(0) <= len(data) / 4
        if not self._allow(path, is_text and len(data) <= MAX_FILE_BYTES):
            return None
        self._read += len(data)
        return data.decode("utf-8-sig", "replace").replace("\0", " ")

    def parse(self, path: str, text: str) -> bool:
        """Whether there is room to parse this file."""
        fits = self._parsed + len(text) <= MAX_PARSED_CHARS
        self._parsed += len(text) * fits
        return self._allow(path, fits)

    def _allow(self, path: str, fits: bool) -> bool:
        if not fits:
            self.skipped.add(path)
        return fits


def identifiers(text: str) -> frozenset[str]:
    return frozenset(_IDENTIFIER.findall(text))


def root_of(node: Node) -> Node:
    """`a` in `a.b[c].d()`."""
    while node.kind in ("member", "index", "call") and node.children:
        node = node.children[0]
    return node


def is_own(node: Node) -> bool:
    """Whether it is `self.name`."""
    return node.kind == "member" and node.children[0].name in _RECEIVERS


def bound_by(target: Node) -> list[str]:
    """The variables that an assignment to `target` sets."""
    if target.kind in ("member", "index"):
        return []
    parts = target.arguments if target.kind == "call" else (target,)
    return [node.name for part in parts for node in part.find("name")]


class SourceFile:
    def __init__(self, path: str, text: str, neighbours: Mapping[str, "SourceFile"]) -> None:
        self.path = path
        self.text = text
        self.neighbours = neighbours
        """The files that changed with this one, in which its imported names are looked up."""
        self.rules = RULES[suffix_of(path)]
        deadline = time.thread_time() + 2 * MAX_SECONDS  # Each side of the change has that long.
        self.lowering = Lowering(self.rules.grammars[suffix_of(path)], self.rules.lowering, deadline)

    @property
    def stem(self) -> str:
        """The name by which it is imported."""
        return self.path.removesuffix("/__init__.py").rpartition("/")[2].partition(".")[0]

    @cached_property
    def root(self) -> "SgNode":
        return self.lowering.parse(self.text)

    @cached_property
    def top(self) -> "CodeScope":
        return CodeScope(self, self.lowering(self.root))

    @cached_property
    def words(self) -> frozenset[str]:
        return identifiers(self.text)

    def scopes(self, wanted: Callable[[FunctionNode], bool]) -> Iterator["CodeScope"]:
        """The top level, and each wanted function that does not lie inside an unwanted one."""
        pending = [self.top]
        while pending:
            scope = pending.pop()
            yield scope
            pending += reversed([child for child in scope.children if wanted(child.function)])


@dataclass(eq=False)
class CodeScope:
    """One function's own statements, or those at a file's top level."""

    module: SourceFile
    node: Node
    parent: "CodeScope | None" = None
    owner: Node | None = None
    """The class of a method."""
    given_to: Node | None = None
    """The call that this function is an argument of."""

    @cached_property
    def function(self) -> FunctionNode:
        """At the top level, the whole file as a function without a name."""
        node = self.node
        return (
            node
            if isinstance(node, FunctionNode)
            else FunctionNode(1, "", self.module.text, list, lambda: node)
        )

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def owner_name(self) -> str:
        return self.owner.name if self.owner else self.function.owner

    @property
    def label(self) -> str:
        """How a finding refers to it."""
        if self.parent is None:
            return "the top level"
        return f"`{self.name}`" if self.name else self.parent.label

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.function.body.walk())

    @cached_property
    def _by_kind(self) -> Mapping[NodeKind, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            found[node.kind].append(node)
        return found

    def find(self, *kinds: NodeKind) -> list[Node]:
        return [node for kind in kinds for node in self._by_kind.get(kind, ())]

    @cached_property
    def unconditional(self) -> frozenset[int]:
        """The ids of the nodes that lie under no `if`."""
        guarded = {id(node) for choice in self.find("if") for node in choice.walk()}
        return frozenset(map(id, self.nodes)) - guarded

    @cached_property
    def strings(self) -> list[str]:
        return [node.value for node in self.find("literal") if isinstance(node.value, str)]

    @cached_property
    def children(self) -> list["CodeScope"]:
        owners = {id(member): found for found in self.find("class") for member in found.find("function")}
        calls = {id(argument): call for call in self.find("call") for argument in call.arguments}
        return [
            CodeScope(self.module, node, self, owners.get(id(node)), calls.get(id(node)))
            for node in self.find("function")
        ]

    @cached_property
    def _in_order(self) -> list["CodeScope"]:
        return sorted(self.children, key=lambda child: child.function.span)

    def child_at(self, position: int) -> "CodeScope | None":
        """The function that holds this place in the file's text."""
        after = bisect_right(self._in_order, position, key=lambda child: child.function.span[0])
        if after and position < self._in_order[after - 1].function.span[1]:
            return self._in_order[after - 1]
        return None

    @cached_property
    def set_ups(self) -> list["CodeScope"]:
        """In a test file, the functions that run before each test here."""
        named = ((child, child.given_to.called if child.given_to else child.name) for child in self.children)
        return [child for child, name in named if _SET_UP.fullmatch(name)][:20]

    def outward(self) -> Iterator["CodeScope"]:
        scope: CodeScope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @cached_property
    def bindings(self) -> Mapping[str, list[Node | None]]:
        """All that each name is set to here. None stands for a value that cannot be told."""
        found: dict[str, list[Node | None]] = defaultdict(list)
        for name in self.function.parameters:
            found[name].append(None)
        for node in self.find("assign", "loop"):
            target, value = node.children[:2]
            plain = node.kind == "assign" and node.name == "=" and not value.empty
            if target.kind == "literal":
                found[str(target.value)].append(value)
            for name in bound_by(target):
                found[name].append(value if plain and target.kind == "name" else None)
        for node in self.find("function"):
            if node.name and node.name not in found:
                found[node.name].append(node)
        return dict(found)

    @cached_property
    def assigned(self) -> frozenset[str]:
        """The variables and fields that are assigned to."""
        return frozenset(node.children[0].name for node in self.find("assign"))

    @cached_property
    def stored(self) -> Mapping[str, list[Node]]:
        """The assignments to `name[key]`, by that name."""
        found = defaultdict(list)
        for node in self.find("assign"):
            target = node.children[0]
            if target.kind == "index":
                found[target.children[0].name].append(node)
        return found

    @cached_property
    def stepped(self) -> Mapping[str, int]:
        """The parameters that a loop's body sets anew, each with the line of the first such loop."""
        return {
            name: loop.line
            for loop in reversed(self.find("loop"))
            for step in loop.children[2].find("assign")
            for name in bound_by(step.children[0])
            if name in self.function.parameters
        }

    @cached_property
    def imports(self) -> Mapping[str, str]:
        own = {node.name: str(node.value).removeprefix("node:") for node in self.find("import")}
        return {**self.parent.imports, **own} if self.parent and own else own or self._inherited_imports

    @property
    def _inherited_imports(self) -> Mapping[str, str]:
        return self.parent.imports if self.parent else {}

    def home_of(self, name: str) -> "CodeScope | None":
        """The scope that sets a name: this one, one around it, or the top of a neighbouring file."""
        for scope in self.outward():
            if name in scope.bindings:
                return scope
        if name in self.imports or self.module.rules.shares_names:
            return self._neighbour_with(name)
        return None

    def _neighbour_with(self, name: str) -> "CodeScope | None":
        others = (m for m in self.module.neighbours.values() if m is not self.module and name in m.words)
        return next((module.top for module in others if name in module.top.bindings), None)

    def definition(self, node: Node) -> "tuple[Node, CodeScope] | None":
        """The one value that a name, `module.name` or `self.name` is ever given, and where."""
        home = None
        if node.kind == "name":
            home = self.home_of(node.name)
        elif node.kind == "member" and (holder := node.children[0]).kind == "name":
            if holder.name in self.imports:
                home = self._neighbour_with(node.name)
            elif holder.name in ("Self", self.owner_name) or (
                holder.name in _RECEIVERS and node.name.isupper()
            ):
                home = self.module.top
        values = home.bindings.get(node.name, []) if home else []
        return (values[0], home) if home and len(values) == 1 and values[0] is not None else None

    def attribute(self, node: Node) -> "tuple[Node, CodeScope] | None":
        """What `self.name` starts out as: the class's member, or the first value that a method gives it."""
        method = next((scope for scope in self.outward() if scope.owner), None)
        if not (is_own(node) and method and method.parent):
            return None
        if declared := method.parent.bindings.get(node.name):
            return (declared[0], method.parent) if declared[0] else None
        for other in method.parent.children:
            sets = other.owner is method.owner and f".{node.name} =" in other.function.text
            for target, value in (step.children for step in other.find("assign")) if sets else ():
                if target.name == node.name and is_own(target):
                    return value, other
        return None

    def is_variable(self, name: str) -> bool:
        return name in _RECEIVERS or any(name in scope.bindings for scope in self.outward() if scope.parent)
