"""Guides in the Agent Skills format. `install` copies them, and `review` puts them in its prompts."""

from importlib.resources import files

REVIEW = "goal-auditor-review"
SIMPLIFY = "goal-auditor-simplify"
SKILLS = (REVIEW, SIMPLIFY)

_TOOLS_HEADING = "\n## With the review loop's tools"


def skill_text(name: str) -> str:
    return files(__name__).joinpath(name, "SKILL.md").read_text("utf-8")


def guide(name: str) -> str:
    """The advice alone, for a reader that has none of the loop's tools."""
    return skill_text(name).split("---\n", 2)[2].partition(_TOOLS_HEADING)[0].strip()
