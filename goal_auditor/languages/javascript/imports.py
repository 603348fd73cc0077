"""The packages that changed JavaScript or TypeScript newly imports, and that no package.json declares."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Change, Tree
from goal_auditor.languages.javascript.detection import dependencies
from goal_auditor.languages.manifests import UndeclaredImport, read_json, table
from goal_auditor.languages.paths import folder_of, folders_above, in_test_folder, join
from goal_auditor.languages.syntax import field_text, line_of, parts

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_BUILT_IN = re.compile(
    r"assert|async_hooks|buffer|bun|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel"
    r"|dns|domain|events|fs|http[2s]?|inspector|module|net|os|path|perf_hooks|process|punycode|querystring"
    r"|readline|repl|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads"
    r"|zlib"
)
_PACKAGE = re.compile(r"""["']((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:/[^"':!]*)?["']""")
_ONLY_TYPES = re.compile(r"(?:import|export)\s+(?:type\b|\{(?:\s*type\s[^,}]*,?)+\s*\}\s*from)")
_MAY_HOLD_ALIASES = re.compile(
    r"[jt]sconfig.*\.json|deno\.jsonc?|\.babelrc.*|.*\.config\.\w+|import_?map\.json"
)
_CODE = re.compile(r".*\.(?:[cm]?[jt]sx?|vue|svelte)")


def undeclared_imports(change: Change, roots: Mapping[str, "SgNode"]) -> Iterator[UndeclaredImport]:
    tree = change.after
    if change.before is None:
        return
    for path, root in roots.items():
        manifests = [join(folder, "package.json") for folder in folders_above(path)]
        manifests = [manifest for manifest in manifests if manifest in tree]
        if not manifests or not read_json(tree, manifests[0]) or path.endswith(".d.ts"):
            continue
        declared = _declared(tree, manifests)
        for package, line in _required_packages(root):
            types = "@types/" + package.removeprefix("@").replace("/", "__")
            if package in declared or types in declared or _is_own(tree, package):
                continue
            if not _was_imported(change.before, package):
                yield UndeclaredImport(path, line, package, manifests[0])


def _required_packages(root: "SgNode") -> Iterator[tuple[str, int]]:
    """An import under a condition, or with a handler for its failure, is optional."""
    sources = []
    for statement in parts(root):
        if statement.kind() in ("import_statement", "export_statement") and not _ONLY_TYPES.match(
            statement.text()
        ):
            sources.append((field_text(statement, "source"), statement))
    for call in root.find_all(kind="call_expression", regex=r"^(?:require|import)\("):
        if field_text(call, "function") in ("require", "import") and not any(map(_guards, call.ancestors())):
            sources.append((field_text(call, "arguments")[1:-1].strip(), call))
    for source, node in sources:
        package = _PACKAGE.fullmatch(source)
        if package and not _BUILT_IN.fullmatch(package[1]):
            yield package[1], line_of(node)


def _guards(node: "SgNode") -> bool:
    if node.kind() == "member_expression":
        return field_text(node, "property") == "catch"
    return node.kind() in (
        "try_statement",
        "if_statement",
        "ternary_expression",
        "type_annotation",
        "type_alias_declaration",
    )


def _declared(tree: Tree, manifests: list[str]) -> set[str]:
    names = set()
    for path in manifests:
        manifest = read_json(tree, path)
        names |= dependencies(manifest)
        for key in ("engines", "alias", "browser", "_moduleAliases"):
            names.update(table(manifest, key))
    return names


def _is_own(tree: Tree, package: str) -> bool:
    """A package of the workspace, or an alias that some configuration gives to the project's own files."""
    if any(read_json(tree, path).get("name") == package for path in tree.named("package.json")):
        return True
    first = package.partition("/")[0]
    alias = re.compile(
        rf"""["'^]{re.escape(first)}(?:/[^"']*)?["']\s*:|\b{re.escape(first)}\s*:|find: *.{re.escape(first)}"""
    )
    for path in tree.entries:
        if _MAY_HOLD_ALIASES.fullmatch(posixpath.basename(path)):
            text = tree.text(path) or ""
            if alias.search(text) or _lies_at_a_base(tree, path, text, first):
                return True
    return False


def _lies_at_a_base(tree: Tree, settings: str, text: str, name: str) -> bool:
    for base in re.findall(r"""(?:baseUrl|modules|root)["']?\s*:\s*\[?\s*["']([^"']*)""", text):
        start = join(join(folder_of(settings), base), name)
        if any(path.startswith((f"{start}/", f"{start}.")) for path in tree.entries):
            return True
    return False


def _was_imported(before: Tree, package: str) -> bool:
    statement = re.compile(rf"""(?:from|import|require)\s*\(?\s*["']{re.escape(package)}["'/]""")
    for path in before.entries:
        is_test = in_test_folder(path) or ".test." in path or ".spec." in path
        if _CODE.fullmatch(path) and not is_test and statement.search(before.text(path) or ""):
            return True
    return False
