"""Markers in JavaScript and TypeScript. Each stays on its statement's line.

The recorder names no module, so that the same text is valid in CommonJS, in an ES module and to a bundler.
Where it cannot reach Node's file system, as in a browser, it does nothing, and the file counts as unknown.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from goal_auditor.languages.syntax import end_of, field_text, parts, start_of
from goal_auditor.languages.tracing import FOLDER, LOG, MARKER, Span, Spot, Tracer, parent_kind, span_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FUNCTIONS = {
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "generator_function",
    "arrow_function",
    "method_definition",
}
_LISTS = {"program", "statement_block", "switch_case", "switch_default"}
_LOOPS = {"for_statement", "for_in_statement", "while_statement", "do_statement"}
# These take effect when their scope is entered. A statement between two overloads would not compile.
_HOISTED = {"import_statement", "function_declaration", "generator_function_declaration", "hash_bang_line"}
_TYPE_STATEMENTS = {
    "interface_declaration",
    "type_alias_declaration",
    "ambient_declaration",
    "function_signature",
}
_NOT_CODE = _TYPE_STATEMENTS | {
    "comment",
    "type_annotation",
    "type_predicate_annotation",
    "asserts_annotation",
    "type_parameters",
    "type_arguments",
    "implements_clause",
    "accessibility_modifier",
    "method_signature",
    "abstract_method_signature",
    "index_signature",
}
_TYPE_IMPORT = re.compile(r"(?:import|export) type (?!from\b)")
# The nodes that do no more than give a function a name, and the fields that hold the name.
_NAMERS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}
_WRAPPERS = {"lexical_declaration", "variable_declaration", "expression_statement", "export_statement"}

# One line, so that one comment keeps the compiler quiet. The log is opened once, before a test can mock `fs`.
_RECORDER = (
    "\n// @ts-ignore\n"
    "function NAME(number) { try { var own = NAME; if (!own.seen) { var host = globalThis['process'];"
    " var load = host.goalAuditorRequire || host.getBuiltinModule;"
    " var fs = load ? load('fs') : host.mainModule.require('fs');"
    f" own.write = fs.writeSync; own.log = fs.openSync('{LOG}', 'a'); own.seen = {{}}; }}"
    " if (!own.seen[number]) { own.write(own.log, number + '\\n'); own.seen[number] = true; }"
    " } catch (error) {} } // eslint-disable-line\n"
)


def _walk(root: "SgNode") -> Iterator["SgNode"]:
    """Outer nodes first. The three grammars differ in their kinds, so no one query fits them all."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if node.kind() not in _NOT_CODE:
            waiting += [child for child in reversed(node.children()) if child.is_named()]


def _spots(root: "SgNode", text: str) -> Iterator[Spot]:
    for node in _walk(root):
        kind = node.kind()
        if kind in _LISTS:
            for statement in filter(_takes_a_marker, _statements(node)):
                yield Spot(*span_of(statement), (start_of(statement), f"{MARKER};"))
        elif kind in _FUNCTIONS:
            yield _function(node)
        elif kind == "if_statement":
            yield from _branch(node, node.field("consequence"))
        elif kind in _LOOPS:
            yield from _branch(node, node.field("body"))
        elif kind == "catch_clause":
            yield Spot(*span_of(node), _on_entry(parts(node)[-1]))
        elif kind == "else_clause":
            body = parts(node)[0]
            if body.kind() == "statement_block":
                yield Spot(*span_of(node), _on_entry(body))
            yield from _branch(node, body)


def _statements(block: "SgNode") -> list["SgNode"]:
    return parts(block)[1:] if block.kind() == "switch_case" else parts(block)


def _takes_a_marker(statement: "SgNode") -> bool:
    declared = statement
    if statement.kind() == "export_statement":
        declared = statement.field("declaration") or statement
    return declared.kind() not in _HOISTED | _TYPE_STATEMENTS and not _is_directive(statement)


def _is_directive(statement: "SgNode") -> bool:
    return statement.kind() == "expression_statement" and parts(statement)[0].kind() == "string"


def _branch(parent: "SgNode", body: "SgNode | None") -> Iterator[Spot]:
    """A body without braces gets them."""
    if body and body.kind() != "statement_block":
        start = start_of(parent if parent.kind() == "else_clause" else body)
        yield Spot(start, end_of(body), (start_of(body), f"{{{MARKER};"), (end_of(body), "}"))


def _on_entry(block: "SgNode") -> tuple[int, str]:
    position = start_of(block) + 1
    for statement in parts(block):
        if not _is_directive(statement):
            break
        position = end_of(statement)
    return position, f";{MARKER};"


def _function(node: "SgNode") -> Spot:
    """It extends over the code that only names it, since `const f = () => 1` is no call of `f`."""
    name, whole = field_text(node, "name"), node
    for outer in node.ancestors():
        if outer.kind() in _NAMERS and not name:
            name = field_text(outer, _NAMERS[outer.kind()])
        elif outer.kind() not in _WRAPPERS or len(parts(outer)) > 1:
            break
        whole = outer
    start, end = span_of(whole)
    for part in parts(whole):
        if part.kind() == "decorator":
            start = end_of(part)
    if parent_kind(whole) == "class_body":
        name = f"{field_text(whole.ancestors()[1], 'name')}.{name}"

    body = parts(node)[-1]
    if body.kind() == "statement_block":
        return Spot(start, end, _on_entry(body), function=name)
    return Spot(start, end, (start_of(body), f"({MARKER}, "), (end_of(body), ")"), function=name)


def _not_code(root: "SgNode") -> Iterator[Span]:
    for node in _walk(root):
        kind = node.kind()
        if kind in _NOT_CODE:
            is_exported = kind in _TYPE_STATEMENTS and parent_kind(node) == "export_statement"
            yield span_of(node.ancestors()[0] if is_exported else node)
        elif kind in ("import_statement", "export_statement") and _TYPE_IMPORT.match(node.text()):
            yield span_of(node)
        elif kind in ("as_expression", "satisfies_expression", "non_null_expression"):
            yield end_of(parts(node)[0]), end_of(node)


def _recorder(root: "SgNode", text: str, name: str, numbers: range) -> list[tuple[int, str]]:
    call = f"{name}({numbers.start})"
    definition = _RECORDER.replace("NAME", name)
    for statement in parts(root):
        if statement.kind() != "hash_bang_line" and not _is_directive(statement):
            return [(start_of(statement), f"{call};"), (len(text), definition)]
    return [(len(text), f"\n{call};{definition}")]


JAVASCRIPT_TRACER = Tracer(
    name="javascript",
    spots=_spots,
    not_code=_not_code,
    string_kinds=("string", "template_string", "regex"),
    recorder=_recorder,
    # Jest lets the factory of a mock use an outer name only if that starts with "mock".
    recorder_name="mockGoalAuditorMark",
    programs=r"(?:\S*/)?node(?:\s|$)",
    witness_files={"javascript/witness.cjs": "trace-witness.cjs"},
    witness_prelude=f'export NODE_OPTIONS="${{NODE_OPTIONS:+$NODE_OPTIONS }}--require {FOLDER}/javascript/witness.cjs"',
)
