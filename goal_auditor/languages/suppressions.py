"""Comments and attributes that tell a checker to look away.

Every tool has a spelling of its own, and a project may invent one. So they are known by their shape: a
comment with a word such as `ignore` or `disable` in the form of a directive. To take too much for one
does no harm, since taking an ordinary comment away changes no checker's result.
"""

import re
from collections import Counter
from collections.abc import Iterator

from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.syntax import Splice, replacing

_DIRECTIVE = re.compile(
    r"\bno(?:qa|lint\w*|sec|sonar|semgrep|inspection|check|cov)\b|\bno (?:cover|branch)\b|\bLCOV_EXCL"
    r"|\w(?:-|: ?)(?:ignore|disable|suppress|allow|expect-error|skip|off|ok)"
    r"|\b(?:istanbul|[cv]8|shellcheck|coverage|\w*lint) (?:ignore|disable)|\b(?:mypy|pyright|eslint):? ",
    re.IGNORECASE,
)
_ATTRIBUTE = r"#!?\[\s*(?:cfg_attr\(.*)?(?:allow|expect)\(|#\[rustfmt::skip"
_ANNOTATION = re.compile(
    rf"(?:{_ATTRIBUTE}).*?\]|@Suppress\w*\(.*?\)|@(?:typing\.)?no_type_check\b|#pragma .*(?:ignored|disable).*"
)
_COMMENT = re.compile(r"/\*.*?\*/|<!--.*?-->|(?:#|//).*")


def without_suppression(line: str) -> str:
    for comment in _COMMENT.finditer(line):
        if _DIRECTIVE.search(comment[0]):
            line = line.replace(comment[0], "")
    return _ANNOTATION.sub("", line)


def added_suppressions(path: str, old: Catalog, new: Catalog) -> list[Splice]:
    """The splices that take out the suppressions on new or edited lines. Every line keeps its number."""
    text = new.text(path)
    if not _DIRECTIVE.search(text) and not _ANNOTATION.search(text) and not re.search(_ATTRIBUTE, text):
        return []
    old_text = old.text(path)
    old_lines = old_text.split("\n")
    unchanged = Counter(_with_next(old_lines, index) for index in range(len(old_lines)))
    lines = text.split("\n")
    splices = []
    for start, end, _ in _suppressions(path, new):
        written = _with_next(lines, text.count("\n", 0, start))
        unchanged[written] -= 1
        if unchanged[written] < 0 or text[start:end] not in old_text:
            after_code = len(text[:start].rstrip(" \t"))
            splices.append(Splice(after_code, end, "\n" * text.count("\n", start, end)))
    return splices


def guards_old_code(path: str, splice: Splice, old: Catalog, new: Catalog) -> bool:
    """Whether the code that a suppression stands beside, or above, was there before."""
    text = new.text(path)
    lines = text.split("\n")[text.count("\n", 0, splice.start) :]
    old_lines = {without_suppression(line).strip() for line in old.text(path).split("\n")}
    for line in lines:
        code = without_suppression(line).strip()
        if code:
            return code in old_lines
    return False


def _with_next(lines: list[str], index: int) -> str:
    """A suppression on a line of its own is about the next line, so it is new if it has moved."""
    line = lines[index].strip()
    if line and not without_suppression(line).strip():
        return " ".join(map(str.strip, lines[index : index + 2]))
    return line


def _suppressions(path: str, catalog: Catalog) -> Iterator[Splice]:
    root, text = catalog.root(path), catalog.text(path)
    if root is None:
        for found in _COMMENT.finditer(text):
            if _DIRECTIVE.search(found[0]):
                yield Splice(*found.span(), "")
        for found in _ANNOTATION.finditer(text):
            yield Splice(*found.span(), "")
        return
    for node in root.find_all(regex=r"^(?:#|/[/*]|@)"):
        kind, code = node.kind(), node.text()
        is_comment = kind.endswith("comment") and _DIRECTIVE.search(code)
        is_annotation = kind.endswith(("attribute_item", "decorator")) and _ANNOTATION.match(
            "".join(code.split())
        )
        if is_comment or is_annotation:
            yield replacing(node, "")
