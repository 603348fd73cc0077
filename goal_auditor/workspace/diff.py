"""A change as a unified diff that fits a limit and says what it leaves out.

The diff goes to a model and to terminals, so control characters are spelled out, and no file can
crowd the others out. Lines are matched by the patience method, in near-linear time, because
`difflib` alone takes cubic time on some inputs, and the input is the agent's.
"""

import json
import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

from goal_auditor.core.text import count
from goal_auditor.core.tree import MAX_TEXT_BYTES, Change, Tree
from goal_auditor.workspace.outline import enclosing_names

_MODES = {"file": "100644", "executable": "100755", "symlink": "120000"}
_MIN_SHARE = 400
_MAX_LINE = 2000
# Whatever could end a line, or drive a terminal, in the middle of a line of the diff.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_RANK = {"modified": 0, "deleted": 1, "added": 2}
_WIDE_CONTEXTS = (20, 8)
_MAX_HUNK_NAMES = 4

Opcode = tuple[str, int, int, int, int]


def render_wide_diff(change: Change, limit: int) -> str:
    """With more of the code around each change, so long as that pushes nothing out."""
    for context in _WIDE_CONTEXTS:
        diff = render_diff(change, limit * 10, context)
        if len(diff) <= limit:
            return diff
    return render_diff(change, limit)


def render_diff(change: Change, limit: int, context: int = 3) -> str:
    """At most `limit` characters. Small files are whole, and the large ones share the rest equally."""
    before = change.before
    if before is None:
        return ""
    renamed = _renames(change, before)
    sources = set(renamed.values())
    # A flood of new files must not push an edit to an old one out of view.
    paths = sorted((p for p in change.paths if p not in sources), key=lambda p: _RANK[change.paths[p]])
    sections: dict[str, str] = {}
    reserved = 0
    for path in paths:
        section = "".join(_section(before, change.after, renamed.get(path, path), path, context))
        reserved += min(len(section), _MIN_SHARE)
        if reserved > limit * 3 // 4 and sections:
            break
        sections[path] = section if len(section) <= limit else _shorten(section, limit)
    rest = _left_out(change, paths[len(sections) :], limit // 4)
    room = limit - len(rest)
    for place, path in enumerate(sorted(sections, key=lambda path: len(sections[path]))):
        sections[path] = _shorten(sections[path], room // (len(sections) - place))
        room -= len(sections[path])
    return "".join(sections[path] for path in sorted(sections)) + rest


def _renames(change: Change, before: Tree) -> dict[str, str]:
    """The old path of each file that moved and is otherwise the same."""
    gone = {before.entries[path]: path for path, status in change.paths.items() if status == "deleted"}
    renamed = {}
    for path, status in change.paths.items():
        if status == "added" and change.after.entries[path] in gone:
            renamed[path] = gone.pop(change.after.entries[path])
    return renamed


def _section(before: Tree, after: Tree, source: str, path: str, context: int) -> Iterator[str]:
    old, new = before.entries.get(source), after.entries.get(path)
    yield f"diff --git {_quoted(f'a/{source}')} {_quoted(f'b/{path}')}\n"
    if source != path:
        yield f"rename from {_quoted(source)}\nrename to {_quoted(path)}\n"
    if old and new:
        if old.mode != new.mode:
            yield f"old mode {_MODES[old.mode]}\nnew mode {_MODES[new.mode]}\n"
        if old.digest == new.digest:
            return
    elif entry := old or new:
        yield f"{'new' if new else 'deleted'} file mode {_MODES[entry.mode]}\n"
    old_text, new_text = _text(before, source), _text(after, path)
    if old_text is None or new_text is None:
        yield f"[Not shown: the file is binary, unreadable or over {MAX_TEXT_BYTES >> 20} MB.]\n"
    elif old and new and old_text.replace("\r\n", "\n") == new_text.replace("\r\n", "\n"):
        yield "[Only its line endings, its byte-order mark or bytes that are not UTF-8 changed.]\n"
    elif old_text != new_text:
        yield f"--- {_quoted(f'a/{source}') if old else '/dev/null'}\n"
        yield f"+++ {_quoted(f'b/{path}') if new else '/dev/null'}\n"
        yield from _hunks(_lines(old_text), _lines(new_text), context)


def _text(tree: Tree, path: str) -> str | None:
    if path not in tree:
        return ""
    return os.fsdecode(tree.content(path).data) if tree.entries[path].mode == "symlink" else tree.text(path)


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [f"{line}\n" for line in lines] + ([last] if last else [])


def _hunks(old: list[str], new: list[str], context: int) -> Iterator[str]:
    groups = list(PatienceMatcher(old, new).get_grouped_opcodes(context))
    for group, name in zip(groups, _hunk_names(old, new, groups), strict=True):
        spans = f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@"
        yield _line("", f"{spans} {name}".rstrip() + "\n")
        for tag, a, a_end, b, b_end in group:
            for line in old[a:a_end]:
                yield _line(" " if tag == "equal" else "-", line)
            if tag != "equal":
                for line in new[b:b_end]:
                    yield _line("+", line)


def _hunk_names(old: list[str], new: list[str], groups: Sequence[Sequence[Opcode]]) -> list[str]:
    """The functions that each hunk changes. Lines that are only removed are looked up in the old text."""
    texts = {"old": old, "new": new}
    starts: list[tuple[int, str, int]] = []
    for number, group in enumerate(groups):
        for tag, a, a_end, b, b_end in group:
            if tag == "delete":
                starts.append((number, "old", _first_with_text(old, a, a_end)))
            elif tag != "equal":
                starts.append((number, "new", _first_with_text(new, b, b_end)))
    found = {}
    for side, lines in texts.items():
        found[side] = enclosing_names(lines, [index for _, where, index in starts if where == side])
    names: list[list[str]] = [[] for _ in groups]
    for number, side, index in starts:
        name = found[side][index]
        if name and name not in names[number] and len(names[number]) < _MAX_HUNK_NAMES:
            names[number].append(name)
    return ["; ".join(hunk) for hunk in names]


def _first_with_text(lines: list[str], start: int, end: int) -> int:
    for index in range(start, end):
        if lines[index].strip():
            return index
    return start


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _line(sign: str, line: str) -> str:
    ended = line.endswith("\n")
    text = line[:-1].removesuffix("\r") if ended else line
    if len(text) > _MAX_LINE:
        half = _MAX_LINE // 2
        text = f"{text[:half]}[… {len(text) - _MAX_LINE} characters cut …]{text[-half:]}"
    text = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return f"{sign}{text}\n" if ended else f"{sign}{text}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    return json.dumps(path) if _UNSAFE.search(path) or '"' in path or "\t" in path else path


def _shorten(section: str, limit: int) -> str:
    if len(section) <= limit:
        return section
    mark = "[… the rest of this file's diff is cut …]\n"
    if limit <= len(mark):
        return mark[: max(limit, 0)]
    kept = section[: limit - len(mark) - 1]
    return f"{kept.rpartition(chr(10))[0] or kept}\n{mark}"


def _left_out(change: Change, paths: Sequence[str], limit: int) -> str:
    if not paths:
        return ""
    text = f"[… {count(len(paths), 'more changed file')} cut from the diff …]\n"
    for path in paths:
        line = f"[{change.paths[path]}: {_quoted(path)}]\n"
        if len(text) + len(line) > limit:
            break
        text += line
    return text[:limit]


_MAX_DEPTH = 4
_SMALL_GAP = 60 * 60
_EXACT_BUDGET = 100_000


class PatienceMatcher(SequenceMatcher[str]):
    """Anchors on lines that occur once on each side, and leaves only small gaps to `difflib`."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new
        self._budget = _EXACT_BUDGET
        self._blocks: list[Match] = []
        self._match(0, len(old), 0, len(new), _MAX_DEPTH)

    def get_matching_blocks(self) -> list[Match]:
        return [*self._blocks, Match(len(self._old), len(self._new), 0)]

    def _match(self, a: int, a_end: int, b: int, b_end: int, depth: int) -> None:
        old, new = self._old, self._new
        most = min(a_end - a, b_end - b)
        head = tail = 0
        while head < most and old[a + head] == new[b + head]:
            head += 1
        while head + tail < most and old[a_end - tail - 1] == new[b_end - tail - 1]:
            tail += 1
        self._add(a, b, head)
        if head + tail < most:
            self._match_middle(a + head, a_end - tail, b + head, b_end - tail, depth)
        self._add(a_end - tail, b_end - tail, tail)

    def _match_middle(self, a: int, a_end: int, b: int, b_end: int, depth: int) -> None:
        old, new = self._old[a:a_end], self._new[b:b_end]
        cost = len(old) * len(new)
        if cost <= min(_SMALL_GAP, self._budget):
            self._budget -= cost
            for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
                self._add(a + i, b + j, size)
        elif depth and (anchors := _anchors(old, new)):
            for i, j in [(a + i, b + j) for i, j in anchors]:
                if i > a and j > b:
                    self._match(a, i, b, j, depth - 1)
                self._add(i, j, 1)
                a, b = i + 1, j + 1
            self._match(a, a_end, b, b_end, depth - 1)

    def _add(self, a: int, b: int, size: int) -> None:
        if not size:
            return
        if self._blocks and (last := self._blocks[-1]).a + last.size == a and last.b + last.size == b:
            self._blocks[-1] = Match(last.a, last.b, last.size + size)
        else:
            self._blocks.append(Match(a, b, size))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of lines that are unique on both."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: j for j, line in enumerate(new) if in_new[line] == 1}
    pairs = [(i, place[line]) for i, line in enumerate(old) if in_old[line] == 1 and line in place]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
