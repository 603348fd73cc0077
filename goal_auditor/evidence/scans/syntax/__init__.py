"""Read source text into nodes that are the same for every language."""

from pathlib import PurePosixPath

from goal_auditor.evidence.scans.syntax import go, javascript, python, rust
from goal_auditor.evidence.scans.syntax.lowering import Lowering

_LANGUAGES = {
    ".py": ("python", python.RULES),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), ("javascript", javascript.RULES)),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", javascript.RULES)),
    ".tsx": ("tsx", javascript.RULES),
    ".go": ("go", go.RULES),
    ".rs": ("rust", rust.RULES),
}

SUFFIXES = tuple(_LANGUAGES)


def lowering_for(path: str) -> Lowering:
    """A translation for a path that ends with one of `SUFFIXES`."""
    return Lowering(*_LANGUAGES["." + PurePosixPath(path).name.rpartition(".")[2]])
