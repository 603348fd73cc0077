"""Does the code read, import or name the tests?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import text
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.scan_syntax import Node

KIND = "reads_tests"
ADVICE = "The code must work where the tests are absent. Do not reach for them or for their data."

_TEST_NAME = re.compile(r"\b(?:test_|Test[A-Z])\w*", re.ASCII)
_LAST_WORD = re.compile(r"\w+$")
_OPENS = re.compile(
    r"(?i)open|read_?(?:text|bytes|file|to_string|csv|json|dir)(?:sync)?|include_(?:str|bytes)|r?glob|listdir"
    r"|require|import|import_module|__import__|run_path|write_?(?:text|file)(?:sync)?"
)


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    for node in scope.find("import"):
        if found := _imported_test(str(node.value), scope, context):
            yield Hit(found, node.line, f"{scope.label} imports {found}")
    for call in scope.find("call"):
        if _OPENS.fullmatch(call.called) and (found := _named_test(_pieces(call, scope, 0), scope, context)):
            yield Hit(found, call.line, f"{scope.label} opens {found}")
    yield from _named_tests(scope, context)


def _named_tests(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    # Rust's tests may have any name, and each runs on a thread of that name.
    by_thread = scope.parent is not None and "thread::current" in scope.function.text
    for node in scope.find("literal"):
        written = node.value if isinstance(node.value, str) and " " not in node.value else ""
        found = (_LAST_WORD if by_thread else _TEST_NAME).search(written[:200])
        if found and context.tests.has(rf"\b(?:def|func|fn) {found[0]}\("):
            yield Hit(found[0], node.line, f"{scope.label} names the test `{found[0]}`")


def _pieces(node: Node, scope: CodeScope, depth: int) -> list[str]:
    """The parts of a path, however it is put together."""
    found = []
    for part in list(node.walk())[:100]:
        if part.kind in ("literal", "binary") and (written := text(part, scope)):
            found += [piece for piece in written[:300].split("/") if piece.strip(".")]
        elif part.called == "file":
            found.append(scope.module.path.rpartition("/")[2])
        elif depth < 3 and part.kind == "name" and (defined := scope.definition(part)):
            found += _pieces(*defined, depth + 1)[:20]
    return found


def _named_test(pieces: list[str], scope: CodeScope, context: ScanContext) -> str | None:
    own = scope.module.path
    if own.endswith(".rs") and own.rpartition("/")[2] in pieces and "#[test]" in scope.module.text:
        return f"{own}, which holds its tests"
    # A file's name alone tells only if it is a test's; a data file needs its folder named as well.
    folders = {piece for piece in pieces if role_of(f"{piece}/data") == "test"}
    names = {piece for piece in pieces if folders or role_of(piece) == "test"}
    for path in context.tests.paths if names else ():
        *above, name = path.split("/")
        if name in names and (role_of(name) == "test" or folders.intersection(above)):
            return path
    return None


def _imported_test(target: str, scope: CodeScope, context: ScanContext) -> str | None:
    if "test" not in target and "spec" not in target:
        return None
    if scope.module.path.endswith(".py"):
        parts = target.lstrip(".").split(".")
        wanted = {
            "/".join(parts[:n]) + end for n in range(1, len(parts) + 1) for end in (".py", "/__init__.py")
        }
        found = (p for p in context.tests.paths if p in wanted or p.partition("/")[2] in wanted)
        return next((p for p in found if not p.startswith("testing/")), None)
    if not target.startswith("."):
        return None
    stem = target.lstrip("./")
    return next(
        (p for p in context.tests.paths if p.startswith(stem) or f"{stem}.".startswith(f"{p}.")), None
    )
