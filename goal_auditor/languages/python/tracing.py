"""Markers in Python. One goes before a simple statement on its line, and above a compound statement."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from goal_auditor.languages.syntax import end_of, field_text, parts, start_of
from goal_auditor.languages.tracing import (
    FOLDER,
    LOG,
    MARKER,
    Span,
    Spot,
    Tracer,
    nodes_of,
    parent_kind,
    span_of,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_COMPOUND = (
    "if_statement",
    "for_statement",
    "while_statement",
    "try_statement",
    "with_statement",
    "match_statement",
    "function_definition",
    "class_definition",
    "decorated_definition",
)

# The functions are bound at once, since tests replace them and the interpreter's end removes them.
_RECORDER = """\
def {name}(number, seen=set(), open=posix.open, write=posix.write, close=posix.close,
           flags=posix.O_WRONLY | posix.O_APPEND):
    if number not in seen:
        log = open({log!r}, flags)
        write(log, b"%d\\n" % number)
        close(log)
        seen.add(number)
"""


def _spots(root: "SgNode", text: str) -> Iterator[Spot]:
    for block in [root, *root.find_all(kind="block")]:
        for statement in _statements(block):
            yield Spot(*span_of(statement), _before(statement, text))
    for node in nodes_of(root, ("function_definition", "else_clause", "elif_clause", "except_clause")):
        if node.kind() == "function_definition":
            yield Spot(*span_of(node), _on_entry(node, text), function=_qualified_name(node))
            continue
        condition = parts(node)[0]
        if condition.kind() == "as_pattern":
            condition = parts(condition)[0]
        if condition.kind() == "block":
            yield Spot(*span_of(node), _on_entry(node, text))
        else:
            yield Spot(*span_of(node), (start_of(condition), f"({MARKER} or ("), (end_of(condition), "))"))


def _statements(block: "SgNode") -> list["SgNode"]:
    """Those before which another statement may be put."""
    statements = []
    for node in parts(block):
        fixed = node.kind() in ("future_import_statement", "case_clause", "line_continuation")
        if not fixed and not _is_docstring(node):
            statements.append(node)
    return statements


def _is_docstring(node: "SgNode") -> bool:
    if node.kind() != "expression_statement":
        return False
    kinds = [part.kind() for part in parts(node)]
    return kinds in (["string"], ["concatenated_string"]) and node.find(kind="interpolation") is None


def _before(statement: "SgNode", text: str, code: str = MARKER) -> tuple[int, str]:
    start = start_of(statement)
    if statement.kind() not in _COMPOUND:
        return start, f"{code}; "
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    return start, f"{code}\n{indent}"


def _on_entry(node: "SgNode", text: str) -> tuple[int, str]:
    body = parts(node)[-1]
    statements = _statements(body)
    if statements:
        return _before(statements[0], text)
    return end_of(parts(body)[-1]), f"; {MARKER}"


def _qualified_name(function: "SgNode") -> str:
    names = []
    for node in [function, *function.ancestors()]:
        if node.kind() in ("function_definition", "class_definition"):
            names.append(field_text(node, "name"))
    return ".".join(reversed(names))


def _not_code(root: "SgNode") -> Iterator[Span]:
    for node in nodes_of(root, ("comment", "type_alias_statement", "future_import_statement")):
        yield span_of(node)
    for node in root.find_all(kind="expression_statement", regex=r"^\w{0,2}[\"']"):
        if _is_docstring(node):
            yield span_of(node)
    for node in root.find_all(kind="import_from_statement", regex=r"^from typing(_extensions)? "):
        yield span_of(node)
    for node in root.find_all(kind="if_statement", regex=r"^if (\w+\.)?TYPE_CHECKING:"):
        if node.field("alternative") is None:
            yield span_of(node)
    for node in root.find_all(kind="type"):
        sign = node.prev()
        if sign and sign.text() in (":", "->") and not _is_read_at_run_time(node):
            yield start_of(sign), end_of(node)


def _is_read_at_run_time(annotation: "SgNode") -> bool:
    """A class's annotations make its fields, and a decorator such as `@app.get(...)` reads a function's."""
    for node in annotation.ancestors():
        if node.kind() == "class_definition":
            return True
        if node.kind() == "function_definition":
            if parent_kind(node) != "decorated_definition":
                return False
            return any("(" in decorator.text() for decorator in node.prev_all())
    return False


def _recorder(root: "SgNode", text: str, name: str, numbers: range) -> list[tuple[int, str]]:
    source = "import posix\n" + _RECORDER.format(name=name, log=LOG)
    code = f"{name} = {{}}; exec({source!r}, {name}); {name} = {name}[{name!r}]; {name}({numbers.start})"
    statements = _statements(root)
    if statements:
        return [_before(statements[0], text, code)]
    return [(len(text), f"\n{code}\n")]


PYTHON_TRACER = Tracer(
    name="python",
    spots=_spots,
    not_code=_not_code,
    string_kinds=("string",),
    recorder=_recorder,
    programs=r"(?:\S*/)?(?:python[\d.]*|pytest|coverage)(?:\s|$)",
    witness_files={"python/sitecustomize.py": "trace_witness.py"},
    witness_prelude=f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}{FOLDER}/python"',
)
