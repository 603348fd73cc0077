"""A project's files at one moment, and the change between two such moments."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Literal, NamedTuple, Self

Mode = Literal["file", "executable", "symlink"]
ChangeStatus = Literal["added", "modified", "deleted"]

MAX_TEXT_BYTES = 2 * 1024 * 1024
_BATCH = 1024


class Entry(NamedTuple):
    digest: str
    """The git blob id of the content; for a symlink, of its target."""
    mode: Mode


def entries_of(digests: Iterable[str], modes: Iterable[Mode]) -> Iterator[Entry]:
    """Many entries, three times as fast as by calling `Entry` for each."""
    return map(tuple.__new__, repeat(Entry), zip(digests, modes, strict=True))


class Content(NamedTuple):
    data: bytes
    mode: Mode = "file"


# Changes to make in a sandbox's throwaway layer, by project-relative path. None removes the
# file or directory.
Edits = Mapping[str, Content | None]


class LeftOut(NamedTuple):
    """Source files that lie in the project, and that a fresh checkout would lack."""

    paths: tuple[str, ...]
    why: Literal["ignored", "uncommitted"]
    sign: Literal["written", "named", "named output", "unknown"]
    """What ties them to the change: it wrote them, or newly names them, be they source or a tool's output."""


def blob_digest(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def is_hidden(path: str) -> bool:
    return path.startswith(".") or "/." in path


class Tree:
    """Files by project-relative POSIX path. Reading never follows a symlink."""

    def __init__(self, entries: Mapping[str, Entry], read: Callable[[str], bytes]) -> None:
        self.entries = entries
        self._read = read

    @classmethod
    def of(cls, files: Mapping[str, str | bytes]) -> Self:
        """A tree held in memory."""
        data, entries = {}, {}
        for path, body in files.items():
            data[path] = body.encode() if isinstance(body, str) else body
            entries[path] = Entry(blob_digest(data[path]), "file")
        return cls(entries, data.__getitem__)

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    def named(self, *names: str) -> list[str]:
        """The files of these names, in any directory."""
        found, text = [], self._all_paths
        for name in names:
            if name in self.entries:
                found.append(name)
            slash = text.find(f"/{name}\0")
            while slash >= 0:
                start = text.rfind("\0", 0, slash) + 1
                found.append(text[start : slash + 1] + name)
                slash = text.find(f"/{name}\0", slash + 1)
        return found

    @cached_property
    def _all_paths(self) -> str:
        """One string is searched many times faster than a path at a time."""
        return "\0".join(["", *self.entries, ""])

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
        digest, paths = hashlib.sha256(), sorted(self.entries)
        for start in range(0, len(paths), _BATCH):
            some = paths[start : start + _BATCH]
            entries = zip(some, map(self.entries.__getitem__, some), strict=True)
            lines = [f"{mode} {blob} {path}\0" for path, (blob, mode) in entries]
            digest.update("".join(lines).encode("utf-8", "surrogateescape"))
        return digest.hexdigest()


@dataclass(frozen=True)
class Change:
    """What the agent did. With no baseline, `before` is None and no path counts as changed."""

    before: Tree | None
    after: Tree

    @cached_property
    def paths(self) -> Mapping[str, ChangeStatus]:
        statuses: dict[str, ChangeStatus] = {}
        if self.before is None:
            return statuses
        old, new = self.before.entries, self.after.entries
        for path, _ in sorted(old.items() ^ new.items()):
            if path not in old:
                statuses[path] = "added"
            elif path not in new:
                statuses[path] = "deleted"
            else:
                statuses[path] = "modified"
        return statuses

    def revert(self, paths: Iterable[str] | None = None) -> dict[str, Content | None]:
        """The edits that put these changed paths, or all of them, back as the baseline had them."""
        edits: dict[str, Content | None] = {}
        if self.before is None:
            return edits
        if paths is None:
            paths = self.paths
        for path in paths:
            if self.paths.get(path) == "added":
                edits[path] = None
            elif path in self.paths:
                edits[path] = self.before.content(path)
        return edits
