"""Tests and assertions in PHP, as PHPUnit has them."""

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
    wrong_literal,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_CALLS = ("member_call_expression", "scoped_call_expression")


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    for node in root.find_all(kind="method_declaration"):
        name, body, above = field_text(node, "name"), node.field("body"), node.prev()
        if body is None:
            continue
        heading = node.text()[: start_of(body) - start_of(node)]
        if above and above.kind() == "comment":
            heading += above.text()
        is_marked = re.search(r"@test\b|[\[,\\] ?Test[\],]", heading)
        if (name.startswith("test") or is_marked) and not re.search(r"\b(?:private|protected) ", heading):
            yield Declared(path, name, node, body)


def _throw(pieces: str) -> str:
    message = pieces.replace('" + ', '" . ')
    return rf"throw new \PHPUnit\Framework\AssertionFailedError({message});"


def _plant(test: Declared) -> Splice:
    return inserting(start_of(test.body) + 1, f" {_throw(PLANTED_PIECES)}")


def _doom(test: Declared) -> Iterator[Splice]:
    yield inserting(start_of(test.body) + 1, ' $goalAuditorSaid = ""; try {')
    caught = r"catch (\Throwable $goalAuditorError) { $goalAuditorSaid = $goalAuditorError->getMessage(); }"
    failure = _throw(PLANTED_PIECES + ' + " $goalAuditorSaid"')
    yield inserting(end_of(test.body) - 1, f"}} {caught} finally {{ {failure} }} ")


def _assertions(node: "SgNode") -> Iterator["SgNode"]:
    for kind in _CALLS:
        for call in node.find_all(kind=kind):
            if field_text(call, "name").startswith(("assert", "expectException")):
                yield call


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    for call in _assertions(root):
        statement, arguments = call.parent(), parts(call.field("arguments"))
        if field_text(call, "name") not in ("assertSame", "assertEquals") or len(arguments) != 2:
            continue
        wrong = wrong_literal(parts(arguments[0])[0], frozenset())
        if wrong and statement and statement.kind() == "expression_statement":
            attempt = rewritten(call, [replacing(arguments[0], wrong)])
            trial = (
                rf"try {{ {attempt}; $goalAuditorTook = true; }} catch (\Throwable $goalAuditorRefusal) {{}}"
            )
            report = f"if ($goalAuditorTook) {{ {_throw(accepted_pieces(path, call))} }}"
            yield replacing(statement, f"{{ $goalAuditorTook = false; {trial} {report} }}")


def _switched_off(tests: Sequence[Declared]) -> Iterator[Declared]:
    for test in tests:
        if re.search(r"markTest(?:Skipped|Incomplete)", test.body.text()):
            yield test


PHP = Syntax(
    grammars={".php": "php"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=_assertions,
    switched_off=_switched_off,
    definition=BRACED_FUNCTION,
)
