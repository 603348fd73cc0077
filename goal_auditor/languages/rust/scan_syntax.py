"""Rust's syntax. Its tests sit inside source files, and a macro's arguments are only tokens."""

import re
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

_TEST = re.compile(r"#\[(?:\w+::)*(?:test|rstest|test_case|bench)\b")
_IN_TESTS = re.compile(r"#\[cfg\((?:all\((?:[^()]*,)?)?test\b")
_OUTSIDE_TESTS = re.compile(r"#\[cfg\((?:all\((?:[^()]*,)?)?not\(test\)")
_PANICS = ("panic", "todo", "unimplemented", "unreachable")


def _items(lower: Lowering, source: "SgNode") -> Node:
    """Attributes are the siblings of what they apply to."""
    found, attributes = [], ""
    for part in parts(source):
        if part.kind() == "attribute_item":
            attributes += "".join(part.text().split())[:200]
        else:
            found.append(_attributed(lower, part, attributes))
            attributes = ""
    return block(lower.line(source), found)


def _attributed(lower: Lowering, source: "SgNode", attributes: str) -> Node:
    if not attributes:
        return lower(source)
    line, in_tests = lower.line(source), _IN_TESTS.search(attributes)
    declares = source.kind().endswith(("_item", "use_declaration", "macro_definition"))
    if _TEST.search(attributes) or (in_tests and declares):
        return rule.inline_tests(lower, source, source)
    testing = Node("call", line, (Node("name", line, name="cfg"), Node("name", line, name="test")))
    if in_tests:
        return branch(testing, lower(source))
    if _OUTSIDE_TESTS.search(attributes):
        return branch(testing, block(line), lower(source))
    return lower(source)


def _macro(lower: Lowering, source: "SgNode") -> Node:
    line, tokens = lower.line(source), parts(source)[-1]
    callee, later = lower.field(source, "macro"), lower.later()
    later.first_line, later.in_macro = lower.line(tokens), True
    later.depth = lower.depth  # Unlike a function's body, this is translated at once.
    written = tokens.text()[1:-1]
    array = lower.parse(f"const _:_=[{written}];").find(kind="array_expression")
    arguments = later.all(array or tokens)
    if callee.name == "vec":
        return Node("list", line, arguments)
    if callee.name == "matches" and len(arguments) == 2:
        return one_of(arguments[0], _options(arguments[1]))
    node = Node("call", line, (callee, *arguments))
    return Node("throw", line, (node,)) if callee.name in _PANICS else node


def _match(lower: Lowering, source: "SgNode") -> Node:
    subject, arms = lower.field(source, "value"), []
    for arm in parts(source.field("body")):
        pattern, then = arm.field("pattern"), lower.field(arm, "value")
        if pattern is None or pattern.text() == "_":
            arms.append(then)
            continue
        wanted = block(0) if pattern.text().startswith("_ ") else rule.first(lower, pattern)
        condition = one_of(subject, _options(wanted))
        if guard := pattern.field("condition"):
            condition = binary("and", condition, lower(guard))
        arms.append(branch(condition, then))
    return Node("switch", lower.line(source), arms)


def _options(pattern: Node) -> list[Node]:
    if pattern.name not in ("or_pattern", "|"):
        return [pattern]
    return [option for child in pattern.children for option in _options(child)]


def _let(lower: Lowering, source: "SgNode") -> Node:
    """`if let` either compares with a literal or binds a name."""
    pattern, value = lower.field(source, "pattern"), lower.field(source, "value")
    if any(pattern.find("literal")):
        return one_of(value, _options(pattern))
    return Node("assign", pattern.line, (pattern, value), "=")


def _positional(lower: Lowering, source: "SgNode") -> Node:
    found = lower.all(source)
    if source.kind() == "index_expression" and len(found) == 2:
        return Node("index", lower.line(source), found)
    return Node("call" if found else "block", lower.line(source), found)


def _impl(lower: Lowering, source: "SgNode") -> Node:
    line, trait = lower.line(source), text_of(source, "trait")
    bases = Node("list", line, [Node("name", line, name=trait)] if trait else [])
    name = (text_of(source, "type") or text_of(source, "name")).partition("<")[0]
    return Node("class", line, (bases, lower.field(source, "body")), name)


def _use(lower: Lowering, source: "SgNode") -> Node:
    line, found = lower.line(source), []
    pending = [("", part) for part in source.field_children("argument")]
    while pending:
        prefix, item = pending.pop()
        if item.kind() in ("scoped_use_list", "use_list"):
            path = f"{prefix}{text_of(item, 'path')}::".lstrip(":")[:200]
            pending += [(path, part) for part in parts(item.field("list") or item)]
            continue
        aliased = item.kind() == "use_as_clause"
        target = (prefix + (text_of(item, "path") if aliased else item.text())).replace("::", ".")
        target = target.removesuffix(".self")
        found.append(rule.imported(line, text_of(item, "alias") or target.rpartition(".")[2], target))
    return block(line, found)


def _raw_string(lower: Lowering, source: "SgNode") -> Node:
    return literal(lower.line(source), "".join(part.text() for part in parts(source)))


def _name(lower: Lowering, source: "SgNode") -> Node:
    return literal(lower.line(source), Keyword.NULL) if source.text() == "None" else rule.name(lower, source)


_LOWERING: dict[str, LoweringRule] = {
    **dict.fromkeys(("source_file", "block", "declaration_list"), _items),
    **dict.fromkeys(("integer_literal", "float_literal", "negative_literal"), rule.number),
    **dict.fromkeys(("string_literal", "char_literal"), rule.quoted),
    **dict.fromkeys(("array_expression", "tuple_expression", "field_initializer_list"), rule.sequence),
    **dict.fromkeys(("tuple_pattern", "slice_pattern"), rule.sequence),
    **dict.fromkeys(("expression_statement", "parenthesized_expression", "else_clause"), rule.inner),
    **dict.fromkeys(("try_expression", "await_expression", "unsafe_block", "reference_pattern"), rule.inner),
    **dict.fromkeys(
        ("reference_expression", "type_cast_expression", "field_initializer"), rule.only("value")
    ),
    **dict.fromkeys(("assignment_expression", "compound_assignment_expr"), rule.assignment("left", "right")),
    **dict.fromkeys(("const_item", "static_item"), rule.assignment("name", "value")),
    **dict.fromkeys(("index_expression", "tuple_struct_pattern"), _positional),
    **dict.fromkeys(("impl_item", "trait_item"), _impl),
    **dict.fromkeys(("struct_item", "enum_item", "type_item", "empty_statement"), rule.nothing),
    **dict.fromkeys(
        ("inner_attribute_item", "extern_crate_declaration", "function_signature_item"), rule.nothing
    ),
    **dict.fromkeys(
        ("function_item", "closure_expression"),
        lambda lower, source: rule.function(lower, source, yields_last=True),
    ),
    **dict.fromkeys(
        ("while_expression", "loop_expression"), rule.shaped("loop", "pattern", "condition", "body")
    ),
    "for_expression": rule.shaped("loop", "pattern", "value", "body"),
    "identifier": _name,
    "self": rule.name,
    "boolean_literal": lambda lower, source: literal(
        lower.line(source), Keyword.TRUE if source.text() == "true" else Keyword.FALSE
    ),
    "raw_string_literal": _raw_string,
    "struct_expression": rule.only("body"),
    "mod_item": rule.only("body"),
    "generic_function": rule.only("function"),
    "field_expression": rule.member("value", "field"),
    "scoped_identifier": rule.member("path", "name"),
    "call_expression": rule.call,
    "macro_invocation": _macro,
    "macro_definition": rule.nothing,
    "binary_expression": rule.operation,
    "unary_expression": rule.prefixed,
    "let_declaration": rule.assignment("pattern", "value"),
    "let_condition": _let,
    "if_expression": rule.conditional,
    "match_expression": _match,
    "return_expression": rule.returned,
    "use_declaration": _use,
}

RULES = rule.ScanRules(
    grammars={".rs": "rust"},
    lowering=_LOWERING,
    patterns=Path(__file__).with_name("scan_patterns.yaml"),
    inline_tests=re.compile(r"#\[(?:cfg\(test\)\]\s*(?:pub\S* )?mod\b|(?:\w+::)*(?:rs)?test\b)"),
    usually_inline=True,
    shares_names=True,
)
