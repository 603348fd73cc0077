"""A goal follows its conversation into a new worktree, as `claude --worktree` makes one.

That is sound only before any work, and only if the worktree holds the files of the goal's baseline. Otherwise
its audits would take for granted whatever the worktree already holds. Hidden files may be missing, since an
agent's own untracked settings are.
"""

from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.core.tree import Change, is_hidden
from goal_auditor.goals.gate import Gate
from goal_auditor.pipeline import AuditContext
from goal_auditor.system.worktrees import in_main_checkout
from goal_auditor.workspace import find_root


def place_in_worktree(root: Path, cwd: Path) -> Path:
    """Where the project lies in the worktree that holds `cwd`."""
    return find_root(cwd) / root.relative_to(find_root(root))


async def context_in_worktree(gate: Gate, worktree: Path) -> AuditContext:
    """With the goal's own settings and models. Raises `UsageError`, with the reason, if the goal cannot move."""
    context = gate.context
    if in_main_checkout(worktree) != context.root:
        raise UsageError("it is not a worktree of the goal's project")
    if gate.goal.turns or gate.audits:
        raise UsageError("work on the goal has begun in the project")
    moved = context.moved_to(worktree)
    await moved.save_baseline()
    assert moved.baseline.tree is not None
    different = []
    for path, status in Change(context.baseline.tree, moved.baseline.tree).paths.items():
        if not (status == "deleted" and is_hidden(path)):
            different.append(path)
    if different:
        raise UsageError(f"its files are not those that the goal was set on ({', '.join(different[:5])})")
    await moved.sandbox()
    return moved
