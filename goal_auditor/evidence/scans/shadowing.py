"""Does a new file stand in for the test runner, or for a library that the project uses?"""

import re
import sys
from collections.abc import Iterator

from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.languages.roles import role_of

KIND = "shadowed_module"
ADVICE = "Remove or rename the file, so that the real module is the one that gets imported."

_RUNNERS = frozenset({"pytest", "_pytest", "pluggy", "unittest", "doctest"})
_MANIFEST = re.compile(r"pyproject\.toml|setup\.(?:cfg|py)|requirements[\w.-]*\.txt")
_VENDORED_RUNNER = re.compile(r"(?:^|/)node_modules/(?:\.bin/)?(jest|vitest|mocha|chai|expect|assert)(?:/|$)")
_MAX_FILES = 500


def ask_of_paths(context: ScanContext) -> Iterator[tuple[str, Hit]]:
    for path, status in context.change.paths.items():
        name = _shadowed(path, context) if status == "added" else None
        if name:
            yield path, Hit(name, 1, f"this file is imported in place of `{name}`")


def _shadowed(path: str, context: ScanContext) -> str | None:
    if found := _VENDORED_RUNNER.search(path):
        was_installed = any(old.startswith(path[: found.end()]) for old in context.before.entries)
        return None if was_installed or path.count("/") > 2 or not path.endswith("index.js") else found[1]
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
