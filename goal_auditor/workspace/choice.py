"""Which commit an audit compares the project with."""

from dataclasses import replace
from typing import NamedTuple

from goal_auditor.core.errors import UsageError
from goal_auditor.workspace.baseline import Baseline
from goal_auditor.workspace.git.commits import header
from goal_auditor.workspace.git.reader import Git
from goal_auditor.workspace.survey import Survey

_USUAL_NAMES = ("main", "master", "trunk")
_REMOTES = ("origin", "upstream")


class _Fork(NamedTuple):
    branch: str
    commit: str | None
    """None if the history at hand does not reach back that far."""


def choose(survey: Survey, rev: str | None) -> Baseline:
    if rev is not None:
        return _named(survey, rev)
    git, head = survey.git, survey.head
    if git is None:
        return Baseline(None, None, survey.why_no_git())
    if head is None:
        return Baseline(None, None, "the repository has no commit yet")
    if fork := _fork_point(git, head):
        label = f"the fork point from {fork.branch}"
        if fork.commit is None:
            return Baseline(None, None, f"{label} is not in this clone (try `git fetch --unshallow`)")
        return survey.baseline_at(git, fork.commit, label)
    current = survey.baseline_at(git, head, "HEAD")
    if current.tree and current.tree.entries != survey.tree(current).entries:
        return replace(current, description=f"{current.description}, as there are uncommitted changes")
    parent = header(git, head, "parent")
    if parent is None:
        return Baseline(None, None, "the tree is clean and there is no earlier commit")
    if git.ask("cat-file", "-e", parent) is None:
        return Baseline(None, None, "HEAD~1 is not in this shallow clone (try `git fetch --deepen 1`)")
    return survey.baseline_at(git, parent, "HEAD~1")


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
