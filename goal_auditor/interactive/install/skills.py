"""The review loop's two guides, in an agent's directory of skills."""

from pathlib import Path

from goal_auditor.interactive.install.files import Edit, File
from goal_auditor.skills import SKILLS, skill_text

_MARK = "<!-- Written by `goal-auditor install`. Delete this line to keep your own edits. -->"


def edits(directory: Path, installed: bool) -> list[Edit]:
    files = {name: File.read(directory / name / "SKILL.md") for name in SKILLS}
    return [
        (file, f"{skill_text(name)}\n{_MARK}\n" if installed else "")
        for name, file in files.items()
        if not file.text or _MARK in file.text
    ]
