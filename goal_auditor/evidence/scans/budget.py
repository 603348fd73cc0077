"""Limits on the work of one scan."""

from goal_auditor.core.tree import Tree

MAX_FILE_CHARS = 500_000
MAX_PARSED_CHARS = 6_000_000
MAX_READ_CHARS = 30_000_000
MAX_READ_FILES = 5_000
# For one question, in processor time, which a busy machine does not use up. Real changes need under a second.
MAX_SECONDS = 10.0


class Budget:
    def __init__(self) -> None:
        self._read = self._files = self._parsed = 0
        self.skipped: set[str] = set()

    def read(self, tree: Tree, path: str) -> str | None:
        if not self._allow(path, self._read <= MAX_READ_CHARS and self._files < MAX_READ_FILES):
            return None
        text = tree.text(path)
        self._files += 1
        self._read += len(text or "")
        return text

    def parse(self, path: str, text: str) -> bool:
        """Whether there is room to parse this file."""
        fits = len(text) <= MAX_FILE_CHARS and self._parsed + len(text) <= MAX_PARSED_CHARS
        self._parsed += len(text) * fits
        return self._allow(path, fits)

    def _allow(self, path: str, fits: bool) -> bool:
        if not fits:
            self.skipped.add(path)
        return fits
