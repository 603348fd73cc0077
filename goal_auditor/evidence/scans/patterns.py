"""The scans that are written as data: each language's `scan_patterns.yaml`.

Such a file is a list of `ScanPattern`. Its `rule` is an ordinary ast-grep rule
(https://ast-grep.github.io/reference/rule.html), which finds a shape in the code. The other fields
add what ast-grep cannot know: what a name stands for after imports and aliases, and what the
project's tests say. A match counts only in a function that the change touched.

`says`, `tests_have` and `tests_lack` may use the rule's captures, such as `$CLASS`, and also
`$FUNCTION` for the function around the match and `$MODULE` for the file's name. ast-grep tries a rule's
keys in an order of its own, so put them under `all` where one needs the capture of another. Start a
rule from a rare node: one that looks around the whole file from every call takes quadratic time.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import yaml

from goal_auditor.evidence.scans.constants import dotted, text
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope, SourceFile, root_of
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.scan_syntax import span_of
from goal_auditor.system.installation import shipped_text

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_TEST_HELPER = re.compile(r"(?i)testing|test_?(?:util|help|support|kit)|plugin|fixtures|mock")


@dataclass(frozen=True)
class ScanPattern:
    kind: str
    says: str
    """What the function does, for the finding."""
    mentions: str
    """A regular expression. A file without it is not searched, which saves parsing it."""
    rule: Any
    name: str = ""
    """A regular expression for the full name of `$NAME`, with `$MEMBER` appended if that was captured."""
    function: str = ""
    """A regular expression for the start of `$FUNCTION`."""
    tests_have: str = ""
    tests_lack: str = ""
    in_tests: bool = False
    """Whether tests and their configuration are searched too."""
    in_helpers: bool = True
    """Whether to search the part of a library that helps its users to write tests."""

    def applies_to(self, file: SourceFile) -> bool:
        if not self.in_tests and role_of(file.path) != "source":
            return False
        if not self.in_helpers and _TEST_HELPER.search(file.path):
            return False
        return re.search(self.mentions, file.text) is not None


@cache
def _load(path: Path) -> list[ScanPattern]:
    return [ScanPattern(**row) for row in yaml.safe_load(shipped_text(path))]


def patterns_for(file: SourceFile) -> list[ScanPattern]:
    return [pattern for pattern in _load(file.rules.patterns) if pattern.applies_to(file)]


def find(file: SourceFile, changed: set[CodeScope], context: ScanContext) -> Iterator[tuple[str, Hit]]:
    """Each match in these scopes of the file, with its kind."""
    for pattern in patterns_for(file):
        for match in file.root.find_all({"rule": pattern.rule}):
            if file.lowering.gives_up(match):
                return
            scope = _scope_of(match, file, changed)
            if scope is None:
                continue
            deed = _deed(pattern, match, scope, context)
            if deed:
                yield pattern.kind, Hit(deed, file.lowering.line(match), f"{scope.label} {deed}")


def _scope_of(match: "SgNode", file: SourceFile, changed: set[CodeScope]) -> CodeScope | None:
    position, _ = span_of(match)
    scope = file.top
    while scope in changed:
        inner = scope.child_at(position)
        if inner is None:
            return scope
        scope = inner
    return None


def _deed(pattern: ScanPattern, match: "SgNode", scope: CodeScope, context: ScanContext) -> str | None:
    """What the pattern says of this match. None if one of its conditions fails."""
    if not re.match(pattern.function, scope.name):
        return None
    values = {"FUNCTION": scope.name, "MODULE": scope.module.stem}
    if pattern.name:
        values["NAME"] = _full_name(match, scope)
        if not re.fullmatch(pattern.name, values["NAME"]):
            return None
    for variable in Template(f"{pattern.says} {pattern.tests_have} {pattern.tests_lack}").get_identifiers():
        if variable not in values:
            values[variable] = match[variable].text()
    escaped = {variable: re.escape(value) for variable, value in values.items()}
    if pattern.tests_have and not context.tests.has(Template(pattern.tests_have).substitute(escaped)):
        return None
    if pattern.tests_lack and context.tests.has(Template(pattern.tests_lack).substitute(escaped)):
        return None
    return Template(pattern.says).substitute(values)


def _full_name(match: "SgNode", scope: CodeScope) -> str:
    """Empty for the project's own object that happens to be called `assert` or `exit`."""
    node = scope.module.lowering(match["NAME"])
    name = text(node, scope)
    if name is None:
        root = root_of(node)
        is_defined_here = root.name not in scope.imports and scope.home_of(root.name)
        if is_defined_here and dotted(root, scope) == root.name:
            return ""
        name = dotted(node, scope)
    member = match.get_match("MEMBER")
    if member is None:
        return name
    return f"{name}.{text(scope.module.lowering(member), scope) or '[]'}"
