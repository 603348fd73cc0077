"""A commit's files as git would have written them here, so that a checkout is not taken for a change.

Git's own conversions may run programs. The three that are common and need none are redone here:
CRLF line endings, Git LFS, and file systems with no executable bit.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.core.text import count
from goal_auditor.core.tree import MAX_TEXT_BYTES, blob_digest
from goal_auditor.system.files import open_regular
from goal_auditor.system.paths import real
from goal_auditor.workspace.files import BoundedTree
from goal_auditor.workspace.git import config as gitconfig
from goal_auditor.workspace.git.patterns import directories_above, translate

_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")
_CONVERTS = re.compile(r"text|text=auto|eol=\w+|filter=lfs")
_FALSE = ("false", "no", "off", "0", "")


class Conversions:
    def __init__(
        self, root: Path, prefix: str, attributes: Mapping[str, str], config: gitconfig.Config
    ) -> None:
        self._root = root
        self._prefix = prefix
        self._rules = {directory: _rules(text) for directory, text in attributes.items()}
        settings = {**_user_config(), **config}
        self._autocrlf = settings.get(("core", "", "autocrlf"), "").lower() not in _FALSE
        self._no_modes = settings.get(("core", "", "filemode"), "true").lower() in _FALSE

    @property
    def possible(self) -> bool:
        words = (word for rules in self._rules.values() for _, words in rules for word in words)
        return self._autocrlf or self._no_modes or any(map(_CONVERTS.fullmatch, words))

    def apply(self, stored: BoundedTree, working: BoundedTree) -> tuple[BoundedTree, tuple[str, ...]]:
        """The converted tree, and a notice for each kind of difference that it leaves out."""
        entries = dict(stored.entries)
        crlf: set[str] = set()
        large: set[str] = set()
        modes = 0
        for path, old in stored.entries.items():
            new = working.entries.get(path, old)
            if new == old or "symlink" in (old.mode, new.mode):
                continue
            if self._no_modes and old.mode != new.mode:
                entries[path] = entries[path]._replace(mode=new.mode)
                modes += 1
            if old.digest == new.digest:
                continue
            attributes = self._attributes(path)
            if attributes.get("filter") == "lfs" and self._is_pointed_at(path, stored.read(path, 1024)):
                entries[path] = entries[path]._replace(digest=new.digest)
                large.add(path)
            elif self._is_text(attributes) and _is_crlf(working.read(path, MAX_TEXT_BYTES)):
                data = stored.read(path, MAX_TEXT_BYTES)
                if data is not None and b"\r" not in data:
                    entries[path] = entries[path]._replace(digest=blob_digest(_to_crlf(data)))
                    crlf.add(path)

        def read(path: str, limit: int) -> bytes | None:
            data = (working if path in large else stored).read(path, limit)
            return _to_crlf(data) if data and path in crlf else data

        notices = []
        for what, number in (("The CRLF line endings", len(crlf)), ("The executable bits", modes)):
            if number:
                notices.append(
                    f"{what} of {count(number, 'file')} were not compared, as git is set to disregard them."
                )
        return BoundedTree(entries, read), tuple(notices)

    def _attributes(self, path: str) -> dict[str, str]:
        path = self._prefix + path
        attributes = {}
        for directory in directories_above(path):
            for pattern, words in self._rules.get(directory, ()):
                if pattern.fullmatch(path, len(directory)):
                    for word in words:
                        name, _, value = word.replace("binary", "-text").partition("=")
                        attributes[name.lstrip("-!")] = "unset" if name.startswith("-") else value
        return attributes

    def _is_text(self, attributes: Mapping[str, str]) -> bool:
        if attributes.get("text") == "unset" or attributes.get("eol") == "lf":
            return False
        return self._autocrlf or "text" in attributes or "eol" in attributes

    def _is_pointed_at(self, path: str, stored: bytes | None) -> bool:
        pointer = _POINTER.fullmatch(stored or b"")
        try:
            with open_regular(self._root / path) as file:
                if pointer is None or os.fstat(file.fileno()).st_size != int(pointer[2]):
                    return False
                digest = hashlib.file_digest(file, "sha256")
        except OSError:
            return False
        return digest.hexdigest() == pointer[1].decode()


def _rules(text: str) -> list[tuple[re.Pattern[str], list[str]]]:
    rules = []
    for glob, *words in (line.split() for line in text.split("\n") if line.strip()):
        pattern = translate(glob)
        if not glob.startswith("#") and not pattern.directories_only:
            rules.append((re.compile(("" if pattern.anchored else "(?:[^/]+/)*+") + pattern.regex), words))
    return rules


def _user_config() -> gitconfig.Config:
    home = os.path.expanduser("~")
    files = (f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config", f"{home}/.gitconfig")
    settings: dict[tuple[str, str, str], str] = {}
    for file in files:
        settings.update(gitconfig.read(real(file)))
    return settings


def _is_crlf(data: bytes | None) -> bool:
    return data is not None and b"\0" not in data and 0 < data.count(b"\n") == data.count(b"\r\n")


def _to_crlf(data: bytes) -> bytes:
    return data.replace(b"\n", b"\r\n")
