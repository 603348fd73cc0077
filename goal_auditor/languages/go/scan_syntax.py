"""Go's syntax."""

from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.languages import scan_syntax as rule
from goal_auditor.languages.scan_syntax import (
    Keyword,
    Lowering,
    LoweringRule,
    Node,
    binary,
    block,
    branch,
    literal,
    one_of,
    parts,
    text_of,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode


def _if(lower: Lowering, source: "SgNode") -> Node:
    return block(lower.line(source), (lower.field(source, "initializer"), rule.conditional(lower, source)))


def _switch(lower: Lowering, source: "SgNode") -> Node:
    subject, arms = lower.field(source, "value"), []
    for arm in parts(source):
        then = block(lower.line(arm), (lower(p) for p in parts(arm) if p.kind() == "statement_list"))
        if arm.kind() == "default_case":
            arms.append(then)
        elif arm.kind() == "expression_case" and (labels := lower.all(arm.field("value"))):
            either = reduce(lambda a, b: binary("or", a, b), labels[: rule.MAX_DEPTH // 10])
            arms.append(branch(either if subject.empty else one_of(subject, labels), then))
    line = lower.line(source)
    return block(line, (lower.field(source, "initializer"), Node("switch", line, arms)))


def _for(lower: Lowering, source: "SgNode") -> Node:
    clause = parts(source)[0] if len(parts(source)) > 1 else None
    if clause and clause.kind() == "range_clause":
        head = (lower.field(clause, "left"), lower.field(clause, "right"))
    else:
        head = (block(0), lower(clause))
    return Node("loop", lower.line(source), (*head, lower.field(source, "body")))


def _keyed(lower: Lowering, source: "SgNode") -> Node:
    key, value = lower.field(source, "key"), lower.field(source, "value")
    # A bare name here is a struct's field or an enumeration's constant: neither is a variable.
    return Node("pair", key.line, (block(key.line) if key.kind == "name" else key, value))


def _call(lower: Lowering, source: "SgNode") -> Node:
    node = rule.call(lower, source)
    return Node("throw", node.line, (node,)) if node.called == "panic" else node


def _method(lower: Lowering, source: "SgNode") -> Node:
    method, receiver = rule.function(lower, source), source.field("receiver")
    owner = receiver.find(kind="type_identifier") if receiver else None
    method.owner = owner.text() if owner else ""
    return method


def _import(lower: Lowering, source: "SgNode") -> Node:
    path = text_of(source, "path")[1:-1]
    return rule.imported(lower.line(source), text_of(source, "name") or path.rpartition("/")[2], path)


_LOWERING: dict[str, LoweringRule] = {
    **dict.fromkeys(("source_file", "block", "statement_list", "var_spec_list"), rule.body),
    **dict.fromkeys(("import_declaration", "import_spec_list"), rule.body),
    **dict.fromkeys(("var_declaration", "const_declaration"), rule.body),
    **dict.fromkeys(("int_literal", "float_literal"), rule.number),
    **dict.fromkeys(("interpreted_string_literal", "rune_literal"), rule.quoted),
    **dict.fromkeys(("expression_statement", "parenthesized_expression"), rule.inner),
    **dict.fromkeys(("expression_list", "literal_element"), rule.inner),
    **dict.fromkeys(("assignment_statement", "short_var_declaration"), rule.assignment("left", "right")),
    **dict.fromkeys(("var_spec", "const_spec"), rule.assignment("name", "value")),
    **dict.fromkeys(("inc_statement", "dec_statement"), rule.step),
    **dict.fromkeys(("function_declaration", "func_literal"), rule.function),
    **dict.fromkeys(("package_clause", "type_declaration"), rule.nothing),
    "identifier": rule.name,
    "true": rule.constant(Keyword.TRUE),
    "false": rule.constant(Keyword.FALSE),
    "nil": rule.constant(Keyword.NULL),
    "raw_string_literal": lambda lower, source: literal(lower.line(source), source.text()[1:-1]),
    "composite_literal": rule.only("body"),
    "type_conversion_expression": rule.only("operand"),
    "literal_value": rule.sequence,
    "keyed_element": _keyed,
    "selector_expression": rule.member("operand", "field"),
    "index_expression": rule.shaped("index", "operand", "index"),
    "call_expression": _call,
    "binary_expression": rule.operation,
    "unary_expression": rule.prefixed,
    "if_statement": _if,
    "expression_switch_statement": _switch,
    "for_statement": _for,
    "return_statement": rule.returned,
    "method_declaration": _method,
    "import_spec": _import,
}

RULES = rule.ScanRules(
    grammars={".go": "go"},
    lowering=_LOWERING,
    patterns=Path(__file__).with_name("scan_patterns.yaml"),
    shares_names=True,
)
