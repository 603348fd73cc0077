"""JavaScript's and TypeScript's syntax."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.languages import scan_syntax as rule
from goal_auditor.languages.scan_syntax import (
    Keyword,
    Lowering,
    LoweringRule,
    Node,
    block,
    branch,
    literal,
    one_of,
    parts,
    text_of,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode


def _template(lower: Lowering, source: "SgNode") -> Node:
    line = lower.line(source)
    return rule.concatenation(
        line,
        (
            rule.first(lower, part)
            if part.kind() == "template_substitution"
            else literal(line, rule.unescape(part.text()))
            for part in parts(source)
        ),
    )


def _if(lower: Lowering, source: "SgNode") -> Node:
    if text_of(source, "condition") != "(import.meta.vitest)":
        return rule.conditional(lower, source)
    return rule.inline_tests(lower, source, source.field("consequence"))


def _switch(lower: Lowering, source: "SgNode") -> Node:
    subject = lower.field(source, "value")
    arms: list[Node] = []
    labels: list[Node] = []
    for arm in parts(source.field("body")):
        then = block(lower.line(arm), map(lower, arm.field_children("body")))
        if arm.kind() == "switch_default":
            arms.append(then)
            continue
        labels.append(lower.field(arm, "value"))
        if not then.empty:
            arms += (
                [branch(label, then) for label in labels[-1:]]
                if subject.value is Keyword.TRUE
                else [branch(one_of(subject, labels), then)]
            )
            labels = []
    return Node("switch", lower.line(source), arms)


def _arrow(lower: Lowering, source: "SgNode") -> Node:
    body = source.field("body")
    return rule.function(lower, source, yields_last=bool(body and body.kind() != "statement_block"))


def _class(lower: Lowering, source: "SgNode") -> Node:
    heritage = [part for part in parts(source) if part.kind() == "class_heritage"]
    bases = Node("list", lower.line(source), map(lower, heritage))
    return Node("class", bases.line, (bases, *lower.all(source.field("body"))), text_of(source, "name"))


def _import(lower: Lowering, source: "SgNode") -> Node:
    line, package = lower.line(source), text_of(source, "source")[1:-1]
    found = []
    for item in source.find_all(kind="identifier"):
        parent = item.parent()
        if parent is None or parent.kind() != "import_specifier":
            found.append(rule.imported(line, item.text(), package))
        else:
            name = text_of(parent, "name")
            found.append(rule.imported(line, text_of(parent, "alias") or name, f"{package}.{name}"))
    return block(line, found or [rule.imported(line, "*", package)])


def _declarator(lower: Lowering, source: "SgNode") -> Node:
    node = rule.assignment("name", "value")(lower, source)
    target, value = node.children
    required = value.called == "require" and [given.kind for given in value.arguments] == ["literal"]
    package = str(value.children[1].value) if required else ""
    if not text_of(source, "name").startswith("{") or not (required or value.kind == "member"):
        return rule.imported(node.line, target.name, package) if required else node
    names = [
        (str(item.children[0].value), item.children[1].name)
        if item.kind == "pair"
        else (item.name, item.name)
        for item in target.children
    ]
    if not required:
        fields = (
            (Node("name", node.line, name=to), Node("member", node.line, [value], at)) for at, to in names
        )
        return block(node.line, (Node("assign", node.line, field, "=") for field in fields))
    return block(node.line, (rule.imported(node.line, local, f"{package}.{name}") for name, local in names))


_LOWERING: dict[str, LoweringRule] = {
    **dict.fromkeys(("program", "statement_block", "export_statement", "else_clause"), rule.body),
    **dict.fromkeys(("lexical_declaration", "variable_declaration"), rule.body),
    **dict.fromkeys(("identifier", "this", "meta_property", "import"), rule.name),
    **dict.fromkeys(("shorthand_property_identifier", "shorthand_property_identifier_pattern"), rule.name),
    **dict.fromkeys(("null", "undefined"), rule.constant(Keyword.NULL)),
    **dict.fromkeys(("array", "object", "array_pattern", "object_pattern"), rule.sequence),
    **dict.fromkeys(("pair", "pair_pattern"), rule.pair),
    **dict.fromkeys(("expression_statement", "parenthesized_expression", "await_expression"), rule.inner),
    **dict.fromkeys(("as_expression", "satisfies_expression", "non_null_expression"), rule.first),
    **dict.fromkeys(("call_expression", "new_expression"), rule.call),
    **dict.fromkeys(
        ("assignment_expression", "augmented_assignment_expression"), rule.assignment("left", "right")
    ),
    **dict.fromkeys(("function_declaration", "function_expression", "method_definition"), rule.function),
    **dict.fromkeys(("generator_function_declaration", "generator_function"), rule.function),
    **dict.fromkeys(("class_declaration", "abstract_class_declaration", "class"), _class),
    **dict.fromkeys(("interface_declaration", "type_alias_declaration", "empty_statement"), rule.nothing),
    **dict.fromkeys(("while_statement", "do_statement"), rule.shaped("loop", "left", "condition", "body")),
    "for_statement": rule.shaped("loop", "initializer", "condition", "body"),
    "for_in_statement": rule.shaped("loop", "left", "right", "body"),
    "number": rule.number,
    "true": rule.constant(Keyword.TRUE),
    "false": rule.constant(Keyword.FALSE),
    "string": rule.quoted,
    "template_string": _template,
    "regex": lambda lower, source: literal(lower.line(source), text_of(source, "pattern")),
    "property_identifier": lambda lower, source: literal(lower.line(source), source.text()),
    "computed_property_name": rule.inner,
    "member_expression": rule.member("object", "property"),
    "subscript_expression": rule.shaped("index", "object", "index"),
    "binary_expression": rule.operation,
    "unary_expression": rule.prefixed,
    "update_expression": rule.step,
    "variable_declarator": _declarator,
    "field_definition": rule.assignment("property", "value"),
    "public_field_definition": rule.assignment("name", "value"),
    "if_statement": _if,
    "ternary_expression": rule.conditional,
    "switch_statement": _switch,
    "return_statement": rule.returned,
    "throw_statement": rule.thrown,
    "arrow_function": _arrow,
    "import_statement": _import,
}

RULES = rule.ScanRules(
    grammars={
        **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), "javascript"),
        **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
        ".tsx": "tsx",
    },
    lowering=_LOWERING,
    patterns=Path(__file__).with_name("scan_patterns.yaml"),
    inline_tests=re.compile(r"import\.meta\.vitest"),
)
