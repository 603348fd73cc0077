"""A commit's files, with those of its checked-out submodules.

Tree objects are parsed here, not by `git ls-tree` or a library, so that each is checked against its
id and counted as it is read: the repository may be forged, or built to unpack to billions of files.
"""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from goal_auditor.core.errors import AuditFault
from goal_auditor.core.tree import Entry, Mode, blob_digest, entries_of
from goal_auditor.system.files import MAX_METADATA_BYTES
from goal_auditor.workspace import limits
from goal_auditor.workspace.files import BoundedTree, read_matching
from goal_auditor.workspace.git.directory import git_dirs
from goal_auditor.workspace.git.patterns import directories_above
from goal_auditor.workspace.git.reader import Git, MissingObject

# What is not an entry is swallowed whole by the second branch.
_TREE_ENTRY = {
    "sha1": re.compile(rb"0*([0-7]{5,6}) ([^\0]*+)\0(.{20})|.+", re.DOTALL),
    "sha256": re.compile(rb"0*([0-7]{5,6}) ([^\0]*+)\0(.{32})|.+", re.DOTALL),
}
_DIRECTORY, _SUBMODULE = b"40000", b"160000"
_MODES: dict[bytes, Mode] = {b"100755": "executable", b"120000": "symlink"}
_FORBIDDEN = frozenset({"", ".", "..", ".git"})
_MAX_PATH = 4096


def header(git: Git, commit: str, field: str) -> str | None:
    """A commit's `tree` or first `parent`, from the object itself, whatever `.git/shallow` says."""
    head = (git.read(commit, limits.MAX_FILE_BYTES) or b"").partition(b"\n\n")[0]
    match = re.search(rb"^%b ([0-9a-f]{40,64})$" % field.encode(), head, re.MULTILINE)
    return match[1].decode() if match else None


class Commit:
    """The part of a commit that lies in the project, without the files and directories named `left_out`."""

    def __init__(self, git: Git, oid: str, root: Path, prefix: str, left_out: Collection[str]) -> None:
        self._root = root
        self._prefix = prefix
        self._entries: dict[str, Entry] = {}
        self._submodules: dict[str, Git] = {"": git}
        self._sha256_ids: dict[str, str] = {}
        self._outer: dict[str, bytes] = {}
        self._pending: list[tuple[Git, str, str]] = []
        self._visited = 0
        self._left_out = left_out
        if top := self._descend(git, oid):
            self._pending.append((git, "", top))
        while self._pending:
            self._add(*self._pending.pop())
        self.tree = BoundedTree(self._entries, self._read)

    def leave_out(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._entries.pop(path, None)

    def rule_files(self, name: str) -> dict[str, str]:
        """The text of each `.gitignore` or `.gitattributes`, by its directory in the repository."""
        files = {path: data for path, data in self._outer.items() if path.endswith(name)}
        for path in self.tree.named(name):
            if self._entries[path].mode != "symlink":
                files[self._prefix + path] = self._read(path, MAX_METADATA_BYTES) or b""
        return {path.removesuffix(name): os.fsdecode(data) for path, data in files.items()}

    def _descend(self, git: Git, commit: str) -> str | None:
        """The project's own tree object. The rule files above it are collected on the way."""
        tree = header(git, commit, "tree")
        for directory in directories_above(self._prefix)[:-1]:
            if tree is None:
                break
            step = self._prefix[len(directory) :].partition("/")[0]
            children, tree = _children(git, tree), None
            for mode, name, oid in children:
                if name == step and mode == _DIRECTORY:
                    tree = oid
                elif name in (".gitignore", ".gitattributes") and mode.startswith(b"100"):
                    self._outer[directory + name] = git.read(oid, MAX_METADATA_BYTES) or b""
        return tree

    def _add(self, git: Git, directory: str, tree: str) -> None:
        children = _children(git, tree)
        self._visited += len(children)
        paths, digests, modes = [], [], []
        for mode, name, oid in children:
            path = directory + name
            if "/" in name or name in _FORBIDDEN or len(path) > _MAX_PATH:
                raise AuditFault(
                    f"The baseline holds the path {path[:200]!r}, which git forbids. Use --base."
                )
            if name in self._left_out:
                continue
            if mode == _DIRECTORY:
                self._pending.append((git, f"{path}/", oid))
            elif mode == _SUBMODULE:
                self._add_submodule(git, path, oid)
            else:
                paths.append(path)
                digests.append(oid if git.algorithm == "sha1" else self._digest(git, path, oid))
                modes.append(_MODES.get(mode, "file"))
        self._entries.update(zip(paths, entries_of(digests, modes), strict=True))
        # A few small tree objects that name each other many times can stand for billions of files.
        if len(self._entries) > limits.MAX_FILES or self._visited > 2 * limits.MAX_FILES:
            raise limits.too_large(f"{limits.MAX_FILES:,} files")

    def _add_submodule(self, parent: Git, path: str, commit: str) -> None:
        """Where its commit cannot be had, whatever lies in its directory counts as added."""
        location = self._root / path
        dirs = git_dirs(location) if os.path.realpath(location) == str(location) else None
        # `git add -A` records a worktree that lies in the project as if it were a submodule.
        if dirs is None or dirs.common == parent.dirs.common:
            return
        git = Git(parent.program, dirs, parent.scratch)
        if git.commit_id(commit) and (tree := header(git, commit, "tree")):
            self._submodules[f"{path}/"] = git
            self._pending.append((git, f"{path}/", tree))

    def _digest(self, git: Git, path: str, oid: str) -> str:
        self._sha256_ids[path] = oid
        data = git.read(oid, limits.MAX_FILE_BYTES)
        return oid if data is None else blob_digest(data)

    def _read(self, path: str, limit: int) -> bytes | None:
        entry = self._entries[path]
        # Most files are unchanged, and a partial clone may hold them nowhere else.
        if (data := read_matching(self._root, path, entry, limit)) is not None:
            return data
        owner = next(above for above in reversed(directories_above(path)) if above in self._submodules)
        return self._submodules[owner].read(self._sha256_ids.get(path, entry.digest), limit)


def _children(git: Git, tree: str) -> list[tuple[bytes, str, str]]:
    data = git.read(tree, limits.MAX_FILE_BYTES // 4)
    if data is None:
        raise limits.too_large(f"{limits.MAX_FILES:,} files")
    children = _TREE_ENTRY[git.algorithm].findall(data)
    if children and not children[-1][0]:
        raise MissingObject(tree)
    return [(mode, name.decode("utf-8", "surrogateescape"), oid.hex()) for mode, name, oid in children]


def committed_since(git: Git, base: str | None, head: str | None, prefix: str) -> tuple[set[str], list[str]]:
    """The files that `head` adds to `base`, and the submodules that it moves or removes."""
    added: set[str] = set()
    submodules: list[str] = []
    if head is None or base == head:
        return added, submodules
    base = base or git.ask("hash-object", "-t", "tree", "--stdin") or head
    fields = (git.ask("diff-tree", "-r", "-z", "--no-renames", base, head) or "").split("\0")
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        if not path.startswith(prefix):
            continue
        if "160000" in change[1:].split()[:2]:
            submodules.append(path.removeprefix(prefix))
        elif change.endswith("A"):
            added.add(path.removeprefix(prefix))
    return added, submodules
