"""Project-relative POSIX paths, with `.` for the project's top."""

import posixpath
import re
from pathlib import Path

_TEST_FOLDERS = frozenset(
    {"test", "tests", "__tests__", "testdata", "test_data", "__snapshots__", "__mocks__", "__fixtures__"}
)
# Deeper down, folders of these names are more often part of a library's public interface.
_TOP_TEST_FOLDERS = frozenset({"testing", "spec", "specs", "e2e"})
# Gradle's further source sets, such as `src/integrationTest` and `src/testFixtures`.
_TEST_SOURCE_SET = re.compile(r"(?:^|/)src/(?:[a-z]\w*Test|test[A-Z]\w*)/")
_TEST_DATA = re.compile(
    r"(?:^|[/_.-])(?:fixtures?|goldens?|expected|snapshots?|(?:test[_-]?)?cases|test[_-](?:data|vectors))[/_.-]"
    r"|\.expected$"
)


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def folders_above(path: str) -> list[str]:
    """From the file's own folder up to the top."""
    folders = [folder_of(path)]
    while folders[-1] != ".":
        folders.append(folder_of(folders[-1]))
    return folders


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
    if inside.split("/")[0] == "..":
        return None
    return inside


def in_test_folder(path: str) -> bool:
    if _TEST_SOURCE_SET.search(path):
        return True
    folders = path.split("/")[:-1]
    return bool(_TEST_FOLDERS.intersection(folders) or _TOP_TEST_FOLDERS.intersection(folders[:1]))


def looks_like_test_data(path: str) -> bool:
    return bool(_TEST_DATA.search(path))
