"""A project's files at one moment, and the change between two such moments."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

Mode = Literal["file", "executable", "symlink"]

MAX_TEXT_BYTES = 2 * 1024 * 1024


class Entry(NamedTuple):
    digest: str
    """The git blob id of the content; for a symlink, of its target."""
    mode: Mode


class Content(NamedTuple):
    data: bytes
    mode: Mode = "file"


# Changes to make in a sandbox's throwaway layer, by project-relative path. None removes the
# file or directory.
Edits = Mapping[str, Content | None]


def blob_digest(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


class Tree:
    """Files by project-relative POSIX path. Reading never follows a symlink."""

    def __init__(self, entries: Mapping[str, Entry], read: Callable[[str], bytes]) -> None:
        self.entries = entries
        self._read = read

    @classmethod
    def of(cls, files: Mapping[str, str | bytes]) -> Self:
        """A tree held in memory."""
        data = {path: body.encode() if isinstance(body, str) else body for path, body in files.items()}
        return cls({path: Entry(blob_digest(body), "file") for path, body in data.items()}, data.__getitem__)

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    def content(self, path: str) -> Content:
        return Content(self._read(path), self.entries[path].mode)

    def text(self, path: str) -> str | None:
        """The file's text; None if it is missing, a symlink, binary or over `MAX_TEXT_BYTES`."""
        entry = self.entries.get(path)
        if entry is None or entry.mode == "symlink":
            return None
        data = self._read(path)
        if len(data) > MAX_TEXT_BYTES or b"\0" in data[:8192]:
            return None
        return data.decode("utf-8-sig", "replace")

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for path, entry in sorted(self.entries.items()):
            digest.update(f"{entry.mode} {entry.digest} {path}\0".encode("utf-8", "surrogateescape"))
        return digest.hexdigest()


@dataclass(frozen=True)
class Change:
    """What the agent did. With no baseline, `before` is None and no path counts as changed."""

    before: Tree | None
    after: Tree

    @cached_property
    def paths(self) -> Mapping[str, Literal["added", "modified", "deleted"]]:
        if self.before is None:
            return {}
        old, new = self.before.entries, self.after.entries
        differing = sorted({path for path, _ in old.items() ^ new.items()})
        return {p: "added" if p not in old else "deleted" if p not in new else "modified" for p in differing}

    def revert(self, paths: Iterable[str] | None = None) -> dict[str, Content | None]:
        """The edits that put these changed paths, or all of them, back as the baseline had them."""
        before = self.before
        if before is None:
            return {}
        chosen = self.paths if paths is None else [path for path in paths if path in self.paths]
        return {path: before.content(path) if path in before else None for path in chosen}
