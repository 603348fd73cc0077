"""Add goal-auditor to an agent's user-level set-up, or take it out again."""

from pathlib import Path

from goal_auditor.interactive.install import claude, codex, pi
from goal_auditor.interactive.install.files import apply

_AGENTS = {"pi": pi, "claude": claude, "codex": codex}


def set_up(agent: str, *, installed: bool) -> list[Path]:
    """Returns the files that changed. Nothing is written unless every file could be understood."""
    return apply(_AGENTS[agent].edits(installed))


def next_steps(agent: str) -> str:
    return str(_AGENTS[agent].NEXT_STEPS)
