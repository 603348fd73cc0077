"""The files of a past or paused run: what it changed, and bringing earlier versions back."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.run import Goal
from goal_auditor.core.text import line_ranges, one_line
from goal_auditor.core.tree import Change, Tree
from goal_auditor.reports.stored import turn_log
from goal_auditor.store import Store
from goal_auditor.system.paths import real
from goal_auditor.workspace import Workspace
from goal_auditor.workspace.restore import Restored, restore


def find_goal(store: Store, run_id: str | None, root: Path) -> Goal:
    """With no id, the one in `root` that was touched last, finished or not."""
    if run_id is None:
        for goal in store.goals(root=root):
            return goal
        raise UsageError(f"There has been no run in {root}. Give an id from `goal-auditor history --runs`.")
    named = store.goal(run_id)
    if named is None:
        raise UsageError(
            f"There is no run {one_line(run_id, 40)}. `goal-auditor history --runs` lists the ids."
        )
    return named


class RunFiles:
    """Turn 0 is the baseline."""

    def __init__(self, store: Store, goal: Goal) -> None:
        if not os.path.isdir(goal.root):
            raise UsageError(f"The project of run {goal.id} is gone. Make the directory {goal.root} again.")
        self._store = store
        self._goal = goal
        self._workspace = Workspace(Path(goal.root), store.directory)
        self._baseline = self._workspace.load_baseline(goal.baseline)

    def change(self) -> Change:
        """From the baseline to the project as it is now."""
        return Change(self._baseline.tree, self._workspace.snapshot(self._baseline).tree)

    def restore(self, given: Sequence[str], turn: int) -> Restored:
        goal = self._goal
        if goal.agent and self._store.is_held(goal.id):
            raise UsageError(f"Run {goal.id} is still going, and its agent may be writing. Stop it first.")
        tree = self._tree_after(turn)
        paths: set[str] = set()
        for word in given:
            place = self._in_project(word)
            found = set(_at_or_under(place, tree))
            if not found:
                raise UsageError(self._why_missing(place, turn))
            paths |= found
        return restore(self._workspace.root, tree, sorted(paths), self._store.overwritten / goal.id)

    def _tree_after(self, turn: int) -> Tree:
        files = self._baseline.id
        if turn:
            files = turn_log(self._store, self._goal, turn).files
        if files is None:
            raise UsageError(f"The files of turn {turn} were not saved. Choose another turn.")
        return self._workspace.load_turn(self._baseline, files)

    def _in_project(self, word: str) -> str:
        """A relative path starts here, or at the project's top if this is elsewhere. Empty for that top."""
        if not word:
            raise UsageError("A path is empty. For the whole project, give its directory.")
        root = self._workspace.root
        start = real(".") if real(".").is_relative_to(root) else root
        path = Path(os.path.normpath(start / word))
        # A link may lead to the project. No link in the project is followed.
        for outer in [*reversed(path.parents), path]:
            if real(outer) == root:
                return "/".join(path.relative_to(outer).parts)
        raise UsageError(f"{one_line(word)} is outside the project, {root}. Nothing was restored.")

    def _why_missing(self, place: str, turn: int) -> str:
        having = []
        if any(_at_or_under(place, self._tree_after(0))):
            having.append(0)
        for log in self._store.turn_logs(self._goal.id):
            try:
                if log.files and any(_at_or_under(place, self._tree_after(log.index))):
                    having.append(log.index)
            except StoreError:
                continue
        when = f"after turn {turn}" if turn else "in the baseline"
        problem = f"There was no {place or '.'!r} {when} of run {self._goal.id}. Nothing was restored."
        if not having:
            return f"{problem} No turn has it either. Ignored files and untracked secrets are never saved."
        return f"{problem} It is there with --turn {line_ranges(having)}."


def _at_or_under(place: str, tree: Tree) -> Iterator[str]:
    for path in tree.entries:
        if not place or path == place or path.startswith(f"{place}/"):
            yield path
