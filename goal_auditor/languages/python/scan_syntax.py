"""Python's syntax."""

import re
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.languages import scan_syntax as rule
from goal_auditor.languages.scan_syntax import (
    FunctionNode,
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

_TABLE_DEFAULT = re.compile(r"=\s*\{[^}]")


def _string(lower: Lowering, source: "SgNode") -> Node:
    line, raw, pieces = lower.line(source), False, []
    for part in source.children():
        if part.kind() == "string_start":
            raw = "r" in part.text().lower()
        elif part.kind() == "string_content":
            pieces.append(literal(line, part.text() if raw else rule.unescape(part.text())))
        elif part.kind() == "interpolation":
            pieces.append(lower.field(part, "expression"))
    return rule.concatenation(line, pieces)


def _comparison(lower: Lowering, source: "SgNode") -> Node:
    operands = lower.all(source)[: rule.MAX_DEPTH // 10]
    signs = [rule.operator(sign.text()) for sign in source.field_children("operators")]
    links = [binary(*link) for link in zip(signs, operands, operands[1:], strict=False)]
    return reduce(lambda a, b: binary("and", a, b), links) if links else rule.other(lower, source)


def _if(lower: Lowering, source: "SgNode") -> Node:
    arms = [source, *source.field_children("alternative")]
    last = lower.field(arms.pop(), "body") if arms[-1].kind() == "else_clause" else block(0)
    tests = [(lower.field(arm, "condition"), lower.field(arm, "consequence")) for arm in arms]
    if len(tests) == 1:
        return branch(*tests[0], last)
    return Node("switch", lower.line(source), [*(branch(*test) for test in tests), last])


def _ternary(lower: Lowering, source: "SgNode") -> Node:
    found = lower.all(source)
    return branch(found[1], found[0], found[2]) if len(found) == 3 else rule.other(lower, source)


def _match(lower: Lowering, source: "SgNode") -> Node:
    subjects = [lower(subject) for subject in source.field_children("subject")]
    subject = subjects[0] if len(subjects) == 1 else Node("list", lower.line(source), subjects)
    arms = []
    for arm in parts(source.field("body")):
        patterns = [lower(part) for part in parts(arm) if part.kind() == "case_pattern"]
        pattern = patterns[0] if len(patterns) == 1 else Node("list", lower.line(arm), patterns)
        condition = one_of(subject, list(pattern.children) if pattern.name == "union_pattern" else [pattern])
        if guard := arm.field("guard"):
            condition = binary("and", condition, rule.first(lower, guard))
        then = lower.field(arm, "consequence")
        arms.append(then if pattern.empty and not guard else branch(condition, then))
    return Node("switch", lower.line(source), arms)


def _pattern(lower: Lowering, source: "SgNode") -> Node:
    return rule.prefixed(lower, source) if source.text().startswith("-") else rule.inner(lower, source)


def _call(lower: Lowering, source: "SgNode") -> Node:
    given = source.field("arguments")
    if given and given.kind() == "generator_expression":
        return Node("call", lower.line(source), (lower.field(source, "function"), lower(given)))
    if text_of(source, "function") == "dict" and given and given.find(kind="keyword_argument"):
        named = [part for part in parts(given) if part.kind() == "keyword_argument"]
        keys = [literal(lower.line(part), text_of(part, "name")) for part in named]
        pairs = (Node("pair", key.line, (key, lower(part))) for key, part in zip(keys, named, strict=True))
        return Node("list", lower.line(source), pairs)
    return rule.call(lower, source)


def _function(lower: Lowering, source: "SgNode") -> Node:
    """A parameter whose default is a filled table is a constant in all but name."""
    plain, later = rule.function(lower, source), lower.later()
    if not _TABLE_DEFAULT.search(text_of(source, "parameters")):
        return plain
    defaults = [part for part in parts(source.field("parameters")) if _TABLE_DEFAULT.search(part.text())]
    tables = [rule.assignment("name", "value")(later, default) for default in defaults]
    names = [name for name in plain.parameters if all(table.children[0].name != name for table in tables)]
    found = FunctionNode(
        plain.line, plain.name, plain.text, names.copy, lambda: block(plain.line, (*tables, plain.body))
    )
    found.span = plain.span
    return found


def _decorated(lower: Lowering, source: "SgNode") -> Node:
    definition, later = lower.field(source, "definition"), lower.later()
    if isinstance(definition, FunctionNode):
        definition.text = source.text()
        definition.decorators = lambda: [rule.first(later, part) for part in parts(source)[:-1]]
    return definition


def _class(lower: Lowering, source: "SgNode") -> Node:
    bases = Node("list", lower.line(source), lower.all(source.field("superclasses")))
    return Node("class", bases.line, (bases, *lower.all(source.field("body"))), text_of(source, "name"))


def _import(lower: Lowering, source: "SgNode") -> Node:
    line, package, found = lower.line(source), text_of(source, "module_name"), []
    for item in source.field_children("name"):
        target, alias = text_of(item, "name") or item.text(), text_of(item, "alias")
        found.append(rule.imported(line, alias or target, f"{package}.{target}" if package else target))
    return block(line, found or [rule.imported(line, "*", package)])


_LOWERING: dict[str, LoweringRule] = {
    **dict.fromkeys(("module", "block"), rule.body),
    **dict.fromkeys(("integer", "float"), rule.number),
    **dict.fromkeys(("list", "tuple", "set", "dictionary", "expression_list"), rule.sequence),
    **dict.fromkeys(("pattern_list", "tuple_pattern", "list_pattern"), rule.sequence),
    **dict.fromkeys(("expression_statement", "parenthesized_expression", "await"), rule.inner),
    **dict.fromkeys(("binary_operator", "boolean_operator"), rule.operation),
    **dict.fromkeys(("unary_operator", "not_operator"), rule.prefixed),
    **dict.fromkeys(("assignment", "augmented_assignment"), rule.assignment("left", "right")),
    **dict.fromkeys(("import_statement", "import_from_statement"), _import),
    **dict.fromkeys(("pass_statement", "ellipsis", "type"), rule.nothing),
    **dict.fromkeys(("for_statement", "for_in_clause"), rule.shaped("loop", "left", "right", "body")),
    "while_statement": rule.shaped("loop", "left", "condition", "body"),
    "identifier": rule.name,
    "true": rule.constant(Keyword.TRUE),
    "false": rule.constant(Keyword.FALSE),
    "none": rule.constant(Keyword.NULL),
    "string": _string,
    "concatenated_string": lambda lower, source: rule.concatenation(lower.line(source), lower.all(source)),
    "pair": rule.pair,
    "attribute": rule.member("object", "attribute"),
    "subscript": rule.shaped("index", "value", "subscript"),
    "call": _call,
    "keyword_argument": rule.only("value"),
    "named_expression": rule.assignment("name", "value"),
    "comparison_operator": _comparison,
    "if_statement": _if,
    "conditional_expression": _ternary,
    "match_statement": _match,
    "case_pattern": _pattern,
    "return_statement": rule.returned,
    "raise_statement": rule.thrown,
    "assert_statement": lambda lower, source: Node("assert", lower.line(source), [rule.first(lower, source)]),
    "function_definition": _function,
    "lambda": lambda lower, source: rule.function(lower, source, yields_last=True),
    "decorated_definition": _decorated,
    "class_definition": _class,
}

RULES = rule.ScanRules(
    grammars={".py": "python"},
    lowering=_LOWERING,
    patterns=Path(__file__).with_name("scan_patterns.yaml"),
)
