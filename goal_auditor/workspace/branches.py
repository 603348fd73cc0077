"""Where the work in hand left the default branch."""

from typing import NamedTuple

from goal_auditor.workspace.git import Git

_USUAL_NAMES = ("main", "master", "trunk")
_REMOTES = ("origin", "upstream")


class Fork(NamedTuple):
    branch: str
    commit: str | None
    """None if the history at hand does not reach back that far."""


def fork_point(git: Git, head: str) -> Fork | None:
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
    return None if current is None and commit == head else Fork(name, commit)
