"""Project-relative POSIX paths, with `.` for the project's top."""

import posixpath
import re
from pathlib import Path


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")


def named_paths(text: str, folder: str) -> set[str]:
    """Every word of a command or a configuration file, read as a path from `folder`."""
    return {join(folder, word.lstrip("/")) for word in re.findall(r"[\w./@+-]+", text)}


def relative(path: str, root: Path, cwd: str = ".") -> str | None:
    """A path that a tool printed while running in `cwd`; None if it lies outside the project."""
    inside = posixpath.relpath(posixpath.join(root, cwd, path.removeprefix("file://")), root)
    return None if inside.split("/")[0] == ".." else inside
