"""Whether a path on the host is the project's, and how to find a program that is not.

The audited project is written by the agent, so no setting may be read from it and no program run
from it. Looking at where a path starts and ends is not enough: it may lead through a link that
lies in the project, and the agent can point that link anywhere. So `is_inside` takes the path one
name at a time, as the kernel does, and asks at each step whether it has entered the project.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

_MAX_LINKS = 40


def real(path: Path | str) -> Path:
    """The path with its links resolved. Unlike `Path.resolve`, this does not raise on a loop."""
    return Path(os.path.realpath(path))


def link_chain(path: Path) -> Iterator[Path]:
    """A path, each link that it leads through, and the file at the end."""
    for _ in range(_MAX_LINKS):
        yield path
        if not os.path.islink(path):
            break
        path = Path(os.path.normpath(real(path.parent) / os.readlink(path)))
    yield real(path)


def links_on_the_way(path: Path) -> list[Path]:
    """Where each link lies that the kernel follows to reach `path`, the links among its folders included."""
    links: list[Path] = []
    pending = [path.absolute()]
    while pending and len(links) < _MAX_LINKS:
        current = pending.pop()
        for step in filter(os.path.islink, (current, *current.parents)):
            link = real(step.parent) / step.name
            if link not in links:
                links.append(link)
                pending.append(link.parent / os.readlink(link))
    return links


def is_inside(path: Path | str, root: Path | None) -> bool:
    """Whether `path`, or any step on the way to it, lies in the project at `root`."""
    if root is None:
        return False
    if Path(os.path.abspath(path)).is_relative_to(os.path.abspath(root)):
        return True
    real_root = real(root)
    here = Path("/")
    names = list(Path(path).absolute().parts)
    links = 0
    while names:
        name = names.pop(0)
        if name.startswith("/"):
            here = Path("/")
        elif name == "..":
            here = here.parent
        else:
            here /= name
        if here.is_relative_to(real_root):
            return True
        if links < _MAX_LINKS and os.path.islink(here):
            links += 1
            names[:0] = here.readlink().parts
            here = here.parent
    return False


def main_checkout(root: Path, git_dir: Path | None) -> Path | None:
    """The checkout that a linked worktree lies in, given the repository's validated git directory."""
    if git_dir and git_dir.name == ".git" and git_dir.parent in root.parents:
        return git_dir.parent
    return None


def search_path(root: Path | None, path: str | None = None) -> list[Path]:
    """The directories of `path` (by default, of PATH) in which the project cannot have put a program."""
    entries = os.get_exec_path() if path is None else path.split(os.pathsep)
    directories = []
    for entry in dict.fromkeys(entries):
        # A relative entry is looked up in the working directory, which may be the project.
        if os.path.isabs(entry) and not is_inside(entry, root):
            directories.append(Path(entry))
    return directories


def path_variable(root: Path | None, path: str | None = None) -> str:
    """`search_path` as a value for PATH. It is never empty, which would mean the working directory."""
    return os.pathsep.join(map(str, search_path(root, path))) or os.devnull


def find_program(name: str, root: Path | None, directories: Iterable[Path] | None = None) -> Path | None:
    """The first program of this name, in `directories` or else on PATH, that is not the project's."""
    if directories is None:
        directories = search_path(root)
    for directory in directories:
        found = shutil.which(name, path=directory)
        if found and not is_inside(found, root):
            return Path(found)
    return None


def directory_from(variable: str, default: Path) -> Path:
    """The directory that an environment variable names, if it names an absolute one."""
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else default


def make_private(directory: Path) -> None:
    """Create it and its parents for this user alone. `mkdir(parents=True)` leaves the parents open."""
    for path in reversed((directory, *directory.parents)):
        if not path.is_dir():
            path.mkdir(mode=0o700, exist_ok=True)


def place_inside(path: Path, root: Path) -> str | None:
    """Where `path` lies below `root`, if it does. Links below `root` are not followed: an agent may make them."""
    if not is_inside(path, root):
        return None
    for parent in reversed([path, *path.parents]):
        if os.path.realpath(parent) == os.path.realpath(root):
            return path.relative_to(parent).as_posix()
    return os.path.relpath(os.path.realpath(path), os.path.realpath(root))
