"""Limits on the work of one scan. They count bytes, not time, so that results are repeatable."""

from goal_auditor.core.tree import Tree

MAX_FILE_CHARS = 500_000
MAX_PARSED_CHARS = 6_000_000
MAX_READ_CHARS = 30_000_000
MAX_READ_FILES = 5_000
MAX_FUNCTIONS = 4_000
MAX_SEARCHED_CHARS = 1_000_000_000


class Budget:
    def __init__(self) -> None:
        self._read = self._files = self._parsed = self._functions = self._searched = 0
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

    def examine(self, path: str) -> bool:
        """Whether there is room to ask the questions of one more function."""
        self._functions += 1
        return self._allow(path, self._functions <= MAX_FUNCTIONS)

    def search(self, path: str, chars: int) -> bool:
        """Whether there is room to go through this much text once more."""
        self._searched += chars
        return self._allow(path, self._searched <= MAX_SEARCHED_CHARS)

    def _allow(self, path: str, fits: bool) -> bool:
        if not fits:
            self.skipped.add(path)
        return fits
