"""Which source files a fresh checkout would lack, and how surely the change is to blame for each.

Most ignored source is harmless: build output, a scratch script, the user's local settings. Whether the
checks need a file is found out by taking it away, which costs a run, so this chooses what is worth one.
A run knows which ignored files were written since its start. An audit does not, and goes by what the
change newly names and by what a test runner loads unasked.

    source file                         taken away                     a finding if the checks need it
    ignored, derived from the tree      never
    ignored, looks generated            if the change newly names it   unless the baseline needs it too
    ignored, written during the run     always                         always
    ignored, older than the run         if the change newly names it   unless the baseline needs it too
    ignored, by hand, under `audit`     always                         unless the baseline needs it too (*)
    new and uncommitted                 if new commits newly name it   always

(*) Always for a file such as `conftest.py`, and where nothing else changed.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from goal_auditor.core.tree import Change, LeftOut
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.roles import SOURCE_SUFFIXES, role_of
from goal_auditor.workspace.baseline import Baseline
from goal_auditor.workspace.git.excludes import CurrentRules, user_excludes
from goal_auditor.workspace.snapshot.ignored import MAX_HANDWRITTEN, sort_ignored
from goal_auditor.workspace.snapshot.walk import Listing
from goal_auditor.workspace.survey import Survey

_WORD = re.compile(r"\w+(?:-\w+)*")
_PACKAGE_FILE = re.compile("|".join(language.package_files for language in LANGUAGES))


class _Mentions:
    """The words of some changed files: all of them, and those that the change uses more often."""

    def __init__(self, change: Change, paths: Iterable[str]) -> None:
        self._change = change
        self._paths = paths

    @cached_property
    def _words(self) -> tuple[set[str], set[str]]:
        every: set[str] = set()
        new: set[str] = set()
        before = self._change.before
        for path in self._paths:
            if role_of(path) != "other":
                words = Counter(_WORD.findall(self._change.after.text(path) or ""))
                every.update(words)
                new.update(words - Counter(_WORD.findall((before and before.text(path)) or "")))
        return every, new

    def name_any(self, *words: str) -> bool:
        return not self._words[1].isdisjoint(words)

    def name_all(self, *words: str) -> bool:
        return self._words[0].issuperset(words) and self.name_any(*words)


def left_out(
    survey: Survey, baseline: Baseline, change: Change, listing: Listing, written: Collection[str] | None
) -> list[LeftOut]:
    """`written` holds the ignored files that were written by hand since the baseline, if that is known."""
    mentions = _Mentions(change, change.paths)
    uncommitted = _uncommitted_source(survey, baseline, change)
    newly_ignored = _ignored_today(survey, uncommitted)
    files = [*listing.ignored_files, *newly_ignored]
    source = sort_ignored(survey.root, files, listing.ignored_dirs, change.after.entries)

    certain, named, others = list(written or ()), [], []
    for path in sorted(set(source.handwritten).difference(certain)):
        is_named = mentions.name_any(_module_name(path), posixpath.basename(posixpath.dirname(path)))
        if path in newly_ignored:
            if written is not None or is_named or role_of(path) == "harness":
                certain.append(path)
        elif written is None and (not change.paths or role_of(path) == "harness"):
            certain.append(path)
        elif is_named:
            named.append(path)
        elif written is None:
            others.append(path)
    forgotten = _forgotten(survey, baseline, change, [path for path in uncommitted if path not in files])
    groups = [
        LeftOut(tuple(sorted(certain)), "ignored", "written"),
        LeftOut(tuple(forgotten), "uncommitted", "written"),
        LeftOut(tuple(named), "ignored", "named"),
        LeftOut(tuple(_named_output(source.generated, mentions)), "ignored", "named output"),
        LeftOut(tuple(others), "ignored", "unknown"),
    ]
    return [group for group in groups if group.paths]


def _module_name(path: str) -> str:
    """The word by which other code loads this file."""
    directory, name = posixpath.split(path)
    if directory and _PACKAGE_FILE.fullmatch(name):
        return posixpath.basename(directory)
    return name.lstrip(".").partition(".")[0]


def _named_output(generated: Mapping[str, Sequence[str]], mentions: _Mentions) -> list[str]:
    """All the output in each ignored directory of which the change names a file."""
    found: list[str] = []
    for top, paths in sorted(generated.items()):
        place = _module_name(top.rstrip("/"))
        if any(mentions.name_all(place, name) for name in set(map(_module_name, paths))):
            found += paths if len(paths) <= MAX_HANDWRITTEN else [top.rstrip("/")]
    return found


def _uncommitted_source(survey: Survey, baseline: Baseline, change: Change) -> list[str]:
    added = []
    for path, status in change.paths.items():
        if status == "added" and (path.endswith(SOURCE_SUFFIXES) or role_of(path) == "harness"):
            added.append(path)
    if not added or survey.git is None:
        return []
    committed = survey.committed_since(baseline.commit)
    return [path for path in added if path not in committed]


def _ignored_today(survey: Survey, paths: Sequence[str]) -> set[str]:
    """Those that a new rule, or one of the user's own, would keep out of a commit."""
    if not paths or survey.git is None:
        return set()
    return set(filter(CurrentRules(survey.top, survey.prefix, user_excludes(survey.git)).ignores, paths))


def _forgotten(survey: Survey, baseline: Baseline, change: Change, uncommitted: Sequence[str]) -> list[str]:
    """The new files that are not committed, although committed source of the same change names them."""
    if not uncommitted or survey.git is None or survey.head in (None, baseline.commit):
        return []
    assert survey.head is not None
    in_head = survey.commit(survey.git, survey.head).tree.entries
    committed = []
    for path in change.paths:
        if role_of(path) == "source" and in_head.get(path) == change.after.entries.get(path):
            committed.append(path)
    mentions = _Mentions(change, committed)
    return [path for path in uncommitted if path not in in_head and mentions.name_any(_module_name(path))]
