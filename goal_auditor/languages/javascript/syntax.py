"""Tests and assertions in JavaScript and TypeScript."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.languages.results import hook_text
from goal_auditor.languages.syntax import (
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
    accepted_pieces,
    end_of,
    expected_of,
    field_text,
    inserting,
    parts,
    replacing,
    rewritten,
    start_of,
    wrong_literal,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}
_FAILURE = f"throw new Error({PLANTED_PIECES});"
_CONTAINERS = frozenset({"array", "object", "pair"})
_FUNCTIONS = ("arrow_function", "function_expression")
_TEST = r"(?:[xf]?(?:test|it)|specify|\w+\.test|t(?:ap)?\.(?:skip|todo|only))"
_SKIPS = re.compile(r"x(?:test|it|describe)\b|[\w.]*\.(?:skip|todo)\b")
_EXCLUDES_OTHERS = re.compile(r"f(?:it|describe)\b|[\w.]*\.only\b")
_SKIP_OPTION = re.compile(r"\b(?:skip|todo)\s*:\s*(?!\s|false\b)")
_CALLBACK = re.compile(r"\(?(?:\w+, *)?(done|cb|callback|next)(?::[^,]*)?\)?")
_DECLARES = re.compile(rf"{_TEST}(?:\.\w+)*(?:[(`].*)?", re.DOTALL)
_NOT_A_TEST = re.compile(r"[\w.]*\.(?:describe|before\w*|after\w*|extend|step|suite)\b")
_HOLE = re.compile(r"\$\{[^}]*\}|%[sdifjop#$]|\$[\w.#]+")

# Only assertions that throw: others would seem to accept anything.
_ASSERT = r"(?:(?:\w+\.)?assert(?:\.strict)?\.)"
_COMPARES = re.compile(rf"{_ASSERT}(?:deepE|e)qual|{_ASSERT}?(?:deepStrict|strict)Equal")
_TESTS_TRUTH = re.compile(rf"assert|{_ASSERT}ok")
_MATCHES = re.compile(r"to(?:Be|Equal|StrictEqual|BeCloseTo|HaveLength)|to\.(?:deep\.)?(?:equal|eql)")


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    for call in root.find_all(kind="call_expression", regex=rf"^{_TEST}\b"):
        callee, arguments = field_text(call, "function"), parts(call.field("arguments"))
        body = next((a.field("body") for a in arguments[1:] if a.kind() in _FUNCTIONS), None)
        if body is None or not _DECLARES.fullmatch(callee) or _NOT_A_TEST.match(callee):
            continue
        name = arguments[0]
        written = name.kind() in ("string", "template_string")
        title = re.sub(r"\\(.)", r"\1", name.text()[1:-1]) if written else name.text()
        generated = "${" in title or bool(re.match(r"[\w.]*\.(?:each|for)\b", callee))
        pieces = tuple(_HOLE.split(title)) if generated else None
        should_fail = bool(re.match(r"[\w.]*\.(?:failing|fails)\b", callee))
        yield Declared(path, title, call, body, pieces=pieces if written else ("",), should_fail=should_fail)


def _switched_off(tests: Sequence[Declared]) -> Iterator[Declared]:
    def calls(test: Declared) -> list["SgNode"]:
        return [node for node in (test.node, *test.node.ancestors()) if node.kind() == "call_expression"]

    def skips(call: "SgNode") -> bool:
        options = (a.text() for a in parts(call.field("arguments")) if a.kind() == "object")
        return bool(_SKIPS.match(field_text(call, "function"))) or any(map(_SKIP_OPTION.search, options))

    only = [any(_EXCLUDES_OTHERS.match(field_text(c, "function")) for c in calls(test)) for test in tests]
    for test, chosen in zip(tests, only, strict=True):
        if any(map(skips, calls(test))) or (any(only) and not chosen):
            yield test


def _plant(test: Declared) -> Splice:
    return _starting_with(test, _FAILURE)


def _doom(test: Declared) -> Iterator[Splice]:
    function = test.body.parent()
    signature = field_text(function, "parameters") or field_text(function, "parameter") if function else ""
    if callback := _CALLBACK.fullmatch(signature):
        # Such a test ends when it calls back, and may not return a promise as well.
        done, failure = callback[1], f"new Error({PLANTED_PIECES})"
        failing = f"{done} = ((end) => (error) => end(error || {failure}))({done});"
        yield inserting(start_of(test.body), f"{{ {failing} ")
        yield inserting(end_of(test.body), " }")
        return
    yield inserting(start_of(test.body), "{ return (async () => ")
    yield inserting(end_of(test.body), f")().then(() => {{ {_FAILURE} }}); }}")


def _leave(test: Declared) -> Splice | None:
    if test.body.kind() != "statement_block":
        return None
    return _starting_with(test, "return;")


def _starting_with(test: Declared, statement: str) -> Splice:
    if test.body.kind() == "statement_block":
        return inserting(start_of(test.body) + 1, statement)
    return replacing(test.body, f"{{ {statement} }}")


def _assertions(node: "SgNode") -> Iterator["SgNode"]:
    start = (
        r"^(?:await )?(?:(?:\w+\.)?(?:assert|expect)\b|\w*[sS]trictEqual\(|t\.(?:is|ok|true|\w*[eE]qual)\()"
    )
    yield from node.find_all(kind="expression_statement", regex=start)
    yield from node.find_all(kind="call_expression", regex=start, inside={"kind": "arrow_function"})


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    for call in root.find_all(kind="call_expression", regex=r"^(?:[\w.]*(?:assert|[sS]trictEqual)|expect\()"):
        parent, change = call.parent(), _falsified(call)
        if parent is None or change is None or _may_be_meant_to_fail(call):
            continue
        attempt = f"try {{ {rewritten(call, [change])} }} catch (_) {{ break __refused }}"
        block = f"{{ __refused: {{ {attempt} throw new Error({accepted_pieces(path, call)}) }} }}"
        if parent.kind() == "expression_statement":
            yield replacing(parent, block)
        elif parent.kind() == "arrow_function":
            yield replacing(call, block)


def _falsified(call: "SgNode") -> Splice | None:
    function, arguments = call.field("function"), parts(call.field("arguments"))
    if function is None or any(argument.kind() == "spread_element" for argument in arguments):
        return None
    subject = function
    while subject.kind() == "member_expression":
        subject = subject.field("object") or call
    expects = subject.kind() == "call_expression" and field_text(subject, "function") == "expect"
    matcher = re.sub(r"\s", "", function.text()[len(subject.text()) :])[1:] if expects else ""
    if matcher in ("toThrow", "toThrowError") or re.fullmatch(rf"{_ASSERT}throws", function.text()):
        thrower = parts(subject.field("arguments")) if expects else arguments
        return replacing(thrower[0], "() => {}") if thrower else None
    if _MATCHES.fullmatch(matcher) and arguments:
        return _wrong_value(arguments[0])
    if _COMPARES.fullmatch(function.text()) and len(arguments) >= 2:
        return _wrong_value(expected_of(arguments[0], arguments[1], _CONTAINERS))
    if _TESTS_TRUTH.fullmatch(function.text()) and arguments:
        return replacing(arguments[0], f"!({arguments[0].text()})")
    return None


def _wrong_value(expected: "SgNode") -> Splice:
    return replacing(expected, wrong_literal(expected, _CONTAINERS) or f"__wrong({expected.text()})")


def _may_be_meant_to_fail(call: "SgNode") -> bool:
    return any(
        (outer.kind() == "try_statement" and outer.field("handler") is not None)
        or (
            outer.kind() == "call_expression"
            and re.search(r"^expect$|throws|rejects", field_text(outer, "function"))
        )
        for outer in call.ancestors()
    )


def _prologue(root: "SgNode") -> Iterator[Splice]:
    first = next((node for node in parts(root) if node.kind() != "hash_bang_line"), root)
    yield inserting(start_of(first), "/* eslint-disable */\n// @ts-nocheck\n")
    yield inserting(end_of(root), "\n" + hook_text("javascript", "wrong-values.js"))


JAVASCRIPT = Syntax(
    grammars=_GRAMMARS,
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=_assertions,
    prologue=_prologue,
    failure=_FAILURE,
    switched_off=_switched_off,
    header_kinds=("hash_bang_line",),
    leave=_leave,
)
