"""Which commit an audit compares the project with."""

from dataclasses import replace
from typing import NamedTuple

from goal_auditor.core.errors import UsageError
from goal_auditor.core.tree import Change
from goal_auditor.workspace.baseline import Baseline
from goal_auditor.workspace.git.commits import header
from goal_auditor.workspace.git.excludes import CurrentRules, user_excludes
from goal_auditor.workspace.git.reader import Git
from goal_auditor.workspace.survey import Survey

_USUAL_NAMES = ("main", "master", "trunk")
_REMOTES = ("origin", "upstream")
_NOT_IN_CLONE = "HEAD~1 is not in this shallow clone (try `git fetch --deepen 1`)"


class _Fork(NamedTuple):
    branch: str
    commit: str | None
    """None if the history at hand does not reach back that far."""


def choose(survey: Survey, rev: str | None) -> Baseline:
    if rev is not None:
        return _named(survey, rev)
    git, head = survey.git, survey.head
    if git is None:
        return no_baseline(survey.why_no_git())
    if head is None:
        return no_baseline("the repository has no commit yet")
    if fork := _fork_point(git, head):
        label = f"the fork point from {fork.branch}"
        if fork.commit is None:
            return no_baseline(f"{label} is not in this clone (try `git fetch --unshallow`)")
        return survey.baseline_at(git, fork.commit, label)
    current = survey.baseline_at(git, head, "HEAD")
    uncommitted = Change(current.tree, survey.tree(current))
    dirty = replace(current, description=f"{current.description}, as there are uncommitted changes")
    if _is_dirty(survey, git, uncommitted):
        return dirty
    parent = header(git, head, "parent")
    if parent and git.ask("cat-file", "-e", parent) is not None:
        return survey.baseline_at(git, parent, "HEAD~1")
    if not uncommitted.paths:
        return no_baseline(_NOT_IN_CLONE if parent else "the tree is clean and there is no earlier commit")
    if parent:
        notice = f"What the last commit changed was not checked, as {_NOT_IN_CLONE}."
        return replace(dirty, notices=(*dirty.notices, notice))
    return dirty


def no_baseline(why: str) -> Baseline:
    notice = (
        f"There is no baseline, as {why}. So the change itself was not checked: not for deleted, skipped "
        "or weakened tests, not for hard-coded answers, and not for what passed before and fails now."
    )
    return Baseline(None, None, why, notices=(notice,))


def _is_dirty(survey: Survey, git: Git, uncommitted: Change) -> bool:
    """As `git status` would say: a new file that the user's own rules ignore does not count."""
    if uncommitted.before is None or uncommitted.before.entries == uncommitted.after.entries:
        return False
    if set(uncommitted.paths.values()) != {"added"}:
        return True
    rules = CurrentRules(survey.top, survey.prefix, user_excludes(git))
    in_project = CurrentRules(survey.top, survey.prefix)
    return any(in_project.ignores(path) or not rules.ignores(path) for path in uncommitted.paths)


def _named(survey: Survey, rev: str) -> Baseline:
    if survey.git is None:
        raise UsageError(f"Cannot compare with {rev!r}: {survey.why_no_git()}. Leave out --base.")
    commit = survey.git.commit_id(rev)
    if commit is None:
        raise UsageError(
            f"Unknown revision {rev!r}. Give --base a branch, tag or commit of this repository; "
            "in a shallow clone, fetch it first."
        )
    return survey.baseline_at(survey.git, commit, rev)


def _fork_point(git: Git, head: str) -> _Fork | None:
    """None on the default branch, and where there is none."""
    places = ["refs/heads/", *(f"refs/remotes/{remote}/" for remote in _REMOTES)]
    listed = git.ask("for-each-ref", "--format=%(refname) %(symref)", *places) or ""
    refs = {ref: target for ref, _, target in (line.partition(" ") for line in listed.split("\n"))}
    declared = [refs[f"{place}HEAD"].removeprefix(place) for place in places[1:] if refs.get(f"{place}HEAD")]
    current = git.ask("symbolic-ref", "--quiet", "HEAD")
    for name in declared or _USUAL_NAMES:
        tips = [place + name for place in places if place + name in refs]
        if tips:
            break
    else:
        return None
    if current == f"refs/heads/{name}":
        return None
    # `.git/shallow` can cut off history that is there, so it is believed only when git needs it.
    shallow = ("--shallow-file", str(git.dirs.common / "shallow"))
    commit = git.ask("merge-base", head, *tips) or git.ask(*shallow, "merge-base", head, *tips)
    # A detached HEAD on the default branch's own history is not a side branch.
    return None if current is None and commit == head else _Fork(name, commit)
