"""JavaScript and TypeScript: the scripts of package.json under npm, pnpm, yarn or bun, and `tsc --noEmit`."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Change, Content, Edits, Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.javascript import detection, imports
from goal_auditor.languages.javascript.runners import JEST, MOCHA, NODE_TEST, VITEST
from goal_auditor.languages.javascript.syntax import JAVASCRIPT
from goal_auditor.languages.javascript.toolchain import NodeToolchain
from goal_auditor.languages.javascript.tracing import JAVASCRIPT_TRACER
from goal_auditor.languages.manifests import UndeclaredImport, read_json, table
from goal_auditor.languages.paths import folder_of, join, named_paths
from goal_auditor.languages.protocol import PRINTED_FILE, ErrorFormat, Language

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_JS = r"[cm]?[jt]sx?"
_CONFIG = rf"(?:{_JS}|json[c5]?|ya?ml|toml)"
_READS_PACKAGE = re.compile(r"\b(?:npm|pnpm|yarn|bun|npx|jest|vitest)\b")
_PRELOADS = re.compile(r"(?:setupFiles\w*|globalSetup|testEnvironment|testRunner)\W+?([^\]\n]*)")
_CHECK_KEYS = re.compile(r"scripts|jest|vitest|mocha|ava|babel|eslint\w+|c8|nyc")
_ABOUT_OUR_REPORT = re.compile(r"(?:Test results written to:|JSON report written to) \S*/\.goal-auditor-")


class JavaScript(Language):
    title = "JavaScript"
    programs = ("node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "tsx", "jest", "vitest", "mocha")
    strict_manifests = ("package.json",)
    suffixes = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
    manifests = ("package.json", "tsconfig.json")
    tool_names = (("test", r"jest|mocha|\bava\b"), ("typecheck", r"\btsc\b"), ("lint", r"prettier"))
    test_commands = r"jest|vitest|mocha|node --test|(?:npm|yarn) test"
    test_files = rf"(?:.*\.(?:test|spec|test-d)|.*[_-]test|test-.*|tests?)\.{_JS}"
    harness_files = (
        r"package\.json|\.npmrc|\.yarnrc(?:\.yml)?|pnpm-workspace\.yaml|bunfig\.toml"
        r"|[jt]sconfig(?:\..+)?\.json|node\.config\.json|biome\.jsonc?|turbo\.json"
        rf"|(?:jest|vitest|vite|babel|eslint|ava)[.-](?:.+[.-])?(?:config|setup|workspace|preset)(?:\..+)?\.{_CONFIG}"
        rf"|(?:setup-?tests?|tests?[.-]setup|run[_-]?tests?)\.{_JS}"
        rf"|\.(?:babel|eslint|mocha|swc)rc(?:\.{_CONFIG})?|\.eslintignore"
    )
    test_settings = r"(?:jest|vitest)[.-].*"
    test_code = r"expect\("
    package_files = r"index\..*"
    runners = (NODE_TEST, JEST, VITEST, MOCHA)
    syntax = JAVASCRIPT
    tracer = JAVASCRIPT_TRACER
    toolchain = NodeToolchain()
    scan_module = "goal_auditor.languages.javascript.scan_syntax"
    cannot_run = (
        r"Missing script|Command \"\S+\" not found|Couldn't find a script|Script not found|[Cc]orepack"
    )
    absences = ((r"Cannot find (?:module|package) '([\w@][^']*)'", r"The package \1 is not installed"),)
    error_formats = (
        ErrorFormat(r"\s+(?P<line>\d+):\d+\s+(?P<message>error\s.+)"),  # eslint, under the file's name
        ErrorFormat(
            r"\s+at (?:.* \()?(?:file://)?(?P<file>/[^:]+):(?P<line>\d+):\d+\)?", "frame below exception"
        ),
        ErrorFormat(rf"\s*{PRINTED_FILE}\((?P<line>\d+),\d+\): (?P<message>.+)"),  # tsc
    )
    dependency_paths = r"(?:^|/)node_modules/"
    needless_suppression = r"""Unused ["'`]?(?:eslint-disable|@ts-expect-error)"""
    short_of_coverage = r"coverage threshold for|coverage .*does not meet"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detection.detect(tree)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return super().lacks_something(output, tree) or detection.lacks_a_package(output, tree)

    def linked_package(self, line: str, root: Path) -> Path | None:
        return detection.linked_package(line, root)

    def readable(self, output: str) -> str:
        return "\n".join(line for line in output.split("\n") if not _ABOUT_OUR_REPORT.match(line))

    def undeclared_imports(
        self, change: Change, roots: Mapping[str, "SgNode"], root: Path
    ) -> Iterable[UndeclaredImport]:
        return imports.undeclared_imports(change, roots)

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        name = posixpath.basename(path)
        if name == "pnpm-workspace.yaml" or (name == "package.json" and change.paths[path] == "added"):
            return {}  # a package that comes brings its manifest with it
        if name != "package.json" or change.before is None or change.paths[path] != "modified":
            return None
        text = _with_old_checks(change.before, change.after, path)
        if text is None:
            return {}
        return {path: Content(text.encode())}

    def scripts_run_by(self, check: Check, tree: Tree) -> Iterator[str]:
        if _READS_PACKAGE.search(check.command):
            scripts = table(read_json(tree, join(check.cwd, "package.json")), "scripts")
            yield from map(str, scripts.values())

    def files_loaded_by(self, check: Check, tree: Tree) -> Iterator[str]:
        if not _READS_PACKAGE.search(check.command):
            return
        for path in tree.entries:
            if folder_of(path) != check.cwd:
                continue
            name = posixpath.basename(path)
            if name == "package.json" or re.fullmatch(self.test_settings, name):
                yield from named_paths(" ".join(_PRELOADS.findall(tree.text(path) or "")), check.cwd)


def _with_old_checks(old: Tree, new: Tree, path: str) -> str | None:
    """The new package.json with the old scripts and tool settings; None if they are the same."""
    manifest = read_json(new, path)
    if not manifest:
        return old.text(path)
    merged = {key: value for key, value in manifest.items() if not _CHECK_KEYS.fullmatch(key)}
    for key, value in read_json(old, path).items():
        if _CHECK_KEYS.fullmatch(key):
            merged[key] = value
    if merged == manifest:
        return None
    return json.dumps(merged, indent=2) + "\n"
