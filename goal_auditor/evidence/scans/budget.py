"""Limits on the work of one scan. They count bytes, not time, so that results are repeatable."""

from goal_auditor.core.tree import Tree

MAX_FILE_CHARS = 500_000
MAX_PARSED_CHARS = 6_000_000
MAX_READ_CHARS = 30_000_000
MAX_READ_FILES = 5_000


class Budget:
    def __init__(self) -> None:
        self._read = self._files = self._parsed = 0
        self.skipped: set[str] = set()

    def read(self, tree: Tree, path: str) -> str | None:
        if self._read > MAX_READ_CHARS or self._files >= MAX_READ_FILES:
            self.skipped.add(path)
            return None
        text = tree.text(path)
        self._files += 1
        self._read += len(text or "")
        return text

    def parse(self, path: str, text: str) -> bool:
        """Whether there is room to parse this file."""
        if len(text) > MAX_FILE_CHARS or self._parsed + len(text) > MAX_PARSED_CHARS:
            self.skipped.add(path)
            return False
        self._parsed += len(text)
        return True
