"""Tests and assertions in Java and Kotlin, as JUnit, TestNG and kotlin.test have them."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from goal_auditor.languages.syntax import (
    BRACED_FUNCTION,
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
    accepted_pieces,
    end_of,
    field_text,
    inserting,
    parts,
    replacing,
    rewritten,
    start_of,
    wrong_scalar,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_MARKED = re.compile(r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate)\b")
_JUNIT_3 = re.compile(r"\bpublic\s+void\s+test\w*\s*\(\s*\)")
_DISPLAY_NAME = re.compile(r'@DisplayName\("([^"\\\n]+)"\)')
_SHOULD_FAIL = re.compile(r"\bexpected(?:Exceptions)?\s*=")
_SWITCHED_OFF = re.compile(r"@(?:[\w.]+\.)?(?:Disabled|Ignore)\b|\benabled\s*=\s*false")
_LITERALS = ("decimal_integer_literal", "string_literal", "true", "false")


def _is_kotlin(node: "SgNode") -> bool:
    return node.get_root().root().kind() == "source_file"


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    is_kotlin = _is_kotlin(root)
    may_be_junit_3 = "org.junit." not in root.text()
    for node in root.find_all(kind="function_declaration" if is_kotlin else "method_declaration"):
        by_kind = {part.kind(): part for part in parts(node)}
        name = by_kind.get("simple_identifier") or by_kind.get("identifier")
        body = by_kind.get("function_body") or by_kind.get("block")
        if name is None or body is None:
            continue
        heading = node.text()[: start_of(body) - start_of(node)]
        if _MARKED.search(heading) or (may_be_junit_3 and _JUNIT_3.search(heading)):
            # Gradle reports a test under its display name.
            pieces = tuple(_DISPLAY_NAME.findall(heading)) or None
            should_fail = bool(_SHOULD_FAIL.search(heading))
            yield Declared(path, name.text().strip("`"), node, body, pieces=pieces, should_fail=should_fail)


def _throw(node: "SgNode", message: str) -> str:
    """The condition keeps the compiler from refusing the code after it as unreachable."""
    new = "" if _is_kotlin(node) else "new "
    return f"if (true) throw {new}AssertionError({message})"


def _plant(test: Declared) -> Splice:
    # Either after a block's brace, or after the `=` of a Kotlin function that is one expression.
    joint = " else" if test.body.text().startswith("=") else ";"
    return inserting(start_of(test.body) + 1, f" {_throw(test.node, PLANTED_PIECES)}{joint} ")


def _doom(test: Declared) -> Iterator[Splice]:
    start, end = start_of(test.body) + 1, end_of(test.body)
    if not test.body.text().startswith("="):
        end -= 1
    if _is_kotlin(test.node):
        yield inserting(start, " try {")
        yield inserting(end, f"}} finally {{ {_throw(test.node, PLANTED_PIECES)} }} ")
        return
    caught = "catch (final Throwable goalAuditorError) { goalAuditorSaid += goalAuditorError; throw goalAuditorError; }"
    failure = _throw(test.node, f"{PLANTED_PIECES} + goalAuditorSaid")
    yield inserting(start, ' String goalAuditorSaid = " "; try {')
    yield inserting(end, f"}} {caught} finally {{ {failure}; }} ")


def _assertions(node: "SgNode") -> list["SgNode"]:
    kind = "call_expression" if _is_kotlin(node) else "method_invocation"
    return node.find_all(kind=kind, regex=r"^(?:\w+\.)?(?:assert|verify)\w*[(< ]")


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    """For Java. Kotlin's tests get only the planted failure."""
    for call in _assertions(root):
        statement, arguments = call.parent(), parts(call.field("arguments"))
        if field_text(call, "name") != "assertEquals" or len(arguments) != 2:
            continue
        # An object such as `softly` collects its failures, and throws none.
        if (
            field_text(call, "object") not in ("", "Assert", "Assertions")
            or arguments[0].kind() not in _LITERALS
        ):
            continue
        wrong = wrong_scalar(arguments[0].text())
        if wrong and statement and statement.kind() == "expression_statement":
            attempt = rewritten(call, [replacing(arguments[0], wrong)])
            trial = (
                f"try {{ {attempt}; goalAuditorTook = true; }} catch (AssertionError goalAuditorRefusal) {{}}"
            )
            report = f"if (goalAuditorTook) throw new AssertionError({accepted_pieces(path, call)});"
            yield replacing(statement, f"{{ boolean goalAuditorTook = false; {trial} {report} }}")


def _switched_off(tests: Sequence[Declared]) -> Iterator[Declared]:
    for test in tests:
        if _SWITCHED_OFF.search(test.node.text()):
            yield test


JVM = Syntax(
    grammars={".java": "java", ".kt": "kotlin"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=_assertions,
    switched_off=_switched_off,
    definition=BRACED_FUNCTION,
    function_name=re.compile(r'(?:\b(?:void|fun)\s+`?|@DisplayName\(")((?<=["`])[^"`\n]+|\w+)'),
)
