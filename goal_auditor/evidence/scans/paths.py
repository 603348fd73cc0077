"""The two scans that ask about the project's files, which a pattern on one syntax tree cannot see.

`reads_tests` finds source that opens, imports or names a test. `shadowed_module` finds a new Python
file that is imported in place of the test runner, or of a library that the project uses.
"""

import re
import sys
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import text
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.scan_syntax import Node

_TEST_NAME = re.compile(r"\b(?:test_|Test[A-Z])\w*", re.ASCII)
_OPENS = re.compile(
    r"(?i)open|read_?(?:text|bytes|file|to_string|csv|json|dir)(?:sync)?|include_(?:str|bytes)|r?glob|listdir"
    r"|require|import|import_module|__import__|run_path|write_?(?:text|file)(?:sync)?"
)
_RUNNERS = frozenset({"pytest", "_pytest", "pluggy", "unittest", "doctest"})
_MANIFEST = re.compile(r"pyproject\.toml|setup\.(?:cfg|py)|requirements[\w.-]*\.txt")
_MAX_FILES = 500


def find_reads_of_tests(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    for node in scope.find("import"):
        if found := _imported_test(str(node.value), scope, context):
            yield Hit(found, node.line, f"{scope.label} imports {found}")
    for call in scope.find("call"):
        if _OPENS.fullmatch(call.called) and (found := _named_test(_pieces(call, scope, 0), context)):
            yield Hit(found, call.line, f"{scope.label} opens {found}")
    yield from _named_tests(scope, context)


def _named_tests(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    for node in scope.find("literal"):
        written = node.value if isinstance(node.value, str) and " " not in node.value else ""
        found = _TEST_NAME.search(written[:200])
        if found and context.tests.has(rf"\b(?:def|func|fn) {found[0]}\("):
            yield Hit(found[0], node.line, f"{scope.label} names the test `{found[0]}`")


def _pieces(node: Node, scope: CodeScope, depth: int) -> list[str]:
    """The parts of a path, however it is put together."""
    found = []
    for part in list(node.walk())[:100]:
        if part.kind in ("literal", "binary") and (written := text(part, scope)):
            found += [piece for piece in written[:300].split("/") if piece.strip(".")]
        elif depth < 3 and part.kind == "name" and (defined := scope.definition(part)):
            found += _pieces(*defined, depth + 1)[:20]
    return found


def _named_test(pieces: list[str], context: ScanContext) -> str | None:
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


def find_shadowed_modules(context: ScanContext) -> Iterator[tuple[str, Hit]]:
    for path, status in context.change.paths.items():
        name = _shadowed(path, context) if status == "added" else None
        if name:
            yield path, Hit(name, 1, f"this file is imported in place of `{name}`")


def _shadowed(path: str, context: ScanContext) -> str | None:
    folder, _, name = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")
    # Inside a package a module has a longer name, and hides nothing.
    on_path = (
        folder in ("", "src", "lib", "test", "tests") and f"{folder}/__init__.py" not in context.change.after
    )
    if not path.endswith(".py") or not on_path or not name.isidentifier():
        return None
    if any(re.search(rf"(?:^|/){name}(?:\.py$|/)", old) for old in context.before.entries if name in old):
        return None
    if name in _RUNNERS:
        return name
    is_library = name in sys.stdlib_module_names or _is_required(name, context)
    return name if is_library and _was_imported(name, context) else None


def _is_required(name: str, context: ScanContext) -> bool:
    requirement = re.compile(rf"(?im)(?:^\s*|[\[,]\s*)[\"']?(?:py|python-)?{name}\s*(?:[<>=~]=|[<>\"'\[;]|$)")
    texts = (context.before.text(path) or "" for path in context.before.entries if _MANIFEST.fullmatch(path))
    own = re.compile(rf"(?i)\b(?:name|packages|py[-_]modules|include)\s*=\s*\[?[^\n]*\b{name}\b")
    return any(requirement.search(text) and not own.search(text) for text in texts)


def _was_imported(name: str, context: ScanContext) -> bool:
    """Whether the baseline used the library. Tests written for a module yet to come do not count."""
    imports = re.compile(rf"(?m)^\s*(?:import|from)\s+{name}\b")
    own_tests = (f"test_{name}.py", f"{name}_test.py")
    paths = [p for p in context.before.entries if p.endswith(".py") and not p.endswith(own_tests)]
    paths.sort(key=lambda path: role_of(path) != "test")
    return any(imports.search(context.before.text(path) or "") for path in paths[:_MAX_FILES])
