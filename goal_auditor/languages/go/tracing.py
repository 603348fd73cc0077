"""Markers in Go. Each stays on its statement's line, and each file brings its own recorder."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Tree
from goal_auditor.languages.syntax import end_of, field_text, parts, start_of
from goal_auditor.languages.tracing import LOG, MARKER, Span, Spot, Tracer, nodes_of, span_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_STARTS_PROGRAMS = re.compile(
    r'"os/exec"|"plugin"|\bStartProcess\(|\.(?:Fork)?Exec\(\w+, \w+, (?:os|env)|-exec\b'
)

# The flags are atomic so that `-race` has nothing to report. A marker that has run allocates nothing.
_RECORDER = """
var NAME_seen [SIZE]uint32

func NAME(number int) {
	flag := &NAME_seen[number-FIRST]
	if NAME_atomic.LoadUint32(flag) != 0 {
		return
	}
	if log, err := NAME_os.OpenFile("LOG", NAME_os.O_WRONLY|NAME_os.O_APPEND, 0); err == nil {
		log.WriteString(NAME_strconv.Itoa(number) + "\\n")
		log.Close()
		NAME_atomic.StoreUint32(flag, 1)
	}
}

func init() { NAME(FIRST) }
"""


def _spots(root: "SgNode", text: str) -> Iterator[Spot]:
    for node in nodes_of(root, ("function_declaration", "method_declaration", "func_literal")):
        body = node.field("body")
        if body:
            receiver = "".join(re.findall(r"(\w+)(?:\[.*\])?\)$", field_text(node, "receiver")))
            name = f"{receiver}.{field_text(node, 'name')}".strip(".")
            yield Spot(*span_of(node), (start_of(body) + 1, f"{MARKER};"), function=name)
    for block in root.find_all(kind="statement_list"):
        for statement in parts(block):
            yield Spot(*span_of(statement), (start_of(statement), f"{MARKER};"))
    for node in root.find_all(kind="if_statement"):
        other = node.field("alternative")
        if other is None:
            continue
        start = end_of(node.field("consequence") or node)
        if other.kind() == "block":
            yield Spot(start, end_of(other), (start_of(other) + 1, f"{MARKER};"))
        else:
            yield Spot(start, end_of(other), (start_of(other), f"{{{MARKER};"), (end_of(other), "}"))


def _not_code(root: "SgNode") -> Iterator[Span]:
    """A struct's fields and tags are code, since they decide what is stored and how it is encoded."""
    for node in nodes_of(root, ("comment", "package_clause")):
        if not node.text().startswith(("//go:embed", "//go:build")):
            yield span_of(node)
    for node in root.find_all(kind="import_declaration"):
        if node.find(kind="blank_identifier") is None:
            yield span_of(node)
    for node in root.find_all(kind="type_declaration", regex=r"^type \w+ interface\b"):
        yield span_of(node)


def _recorder(root: "SgNode", text: str, name: str, numbers: range) -> list[tuple[int, str]]:
    imports = f'; import ({name}_os "os"; {name}_strconv "strconv"; {name}_atomic "sync/atomic")'
    definition = _RECORDER.replace("NAME", name).replace("LOG", LOG)
    definition = definition.replace("FIRST", str(numbers.start)).replace("SIZE", str(len(numbers)))
    clause = root.find(kind="package_clause") or root
    return [(end_of(clause), imports), (len(text), definition)]


def _runs_only_source(tree: Tree, command: str) -> bool:
    """The go command compiles what it runs, so only a program that starts another can run something else."""
    texts = (tree.text(path) or "" for path in tree.entries if path.endswith(".go"))
    return not _STARTS_PROGRAMS.search(command) and not any(map(_STARTS_PROGRAMS.search, texts))


GO_TRACER = Tracer(
    name="go",
    spots=_spots,
    not_code=_not_code,
    string_kinds=("interpreted_string_literal", "raw_string_literal", "rune_literal"),
    recorder=_recorder,
    recorder_name="goalAuditorMark",
    programs=r"go (?:test|run)(?:\s|$)",
    needs_no_witness=_runs_only_source,
)
