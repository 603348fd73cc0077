"""The trees of a git repository's commits, read without a checkout."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from goal_auditor.core.tree import Entry, Tree


class Repository:
    def __init__(self, path: Path, blobs: subprocess.Popen) -> None:
        self._path, self._blobs = path, blobs

    def git(self, *arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=self._path, check=True, stdout=subprocess.PIPE)
        return done.stdout.decode(errors="surrogateescape")

    def tree(self, revision: str) -> Tree:
        entries = {}
        for row in self.git("ls-tree", "-rz", revision).split("\0")[:-1]:
            mode, kind, digest, name = row.split(maxsplit=3)
            if kind == "blob":
                entries[name] = Entry(digest, "symlink" if mode == "120000" else "file")
        return Tree(entries, lambda name: self._read(entries[name].digest))

    def _read(self, digest: str) -> bytes:
        """Empty for a file that a partial clone lacks."""
        self._blobs.stdin.write(f"{digest}\n".encode())
        self._blobs.stdin.flush()
        size = self._blobs.stdout.readline().split()[-1]
        return self._blobs.stdout.read(int(size) + 1)[:-1] if size.isdigit() else b""


@contextmanager
def opened(path: Path) -> Iterator[Repository]:
    pipe = subprocess.PIPE
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=path, stdin=pipe, stdout=pipe) as blobs:
        yield Repository(path, blobs)
