"""One pass over the project that sorts every name into the tree, the masks, or neither."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from goal_auditor.core.errors import AuditFault
from goal_auditor.workspace import kinds, limits
from goal_auditor.workspace.files import read_small
from goal_auditor.workspace.patterns import IgnoreFile, directories_above
from goal_auditor.workspace.stamps import Stamp, stamp

_ignore_file = lru_cache(maxsize=512)(IgnoreFile)

# The ignore files in force, the deepest first, each with the length of its directory's path.
_Rules = tuple[tuple[int, IgnoreFile], ...]


class _Zone(Enum):
    """What becomes of an untracked file in a directory."""

    SOURCE = auto()
    IGNORED = auto()
    DEPENDENCY = auto()
    CACHE = auto()


@dataclass(frozen=True)
class Scope:
    root: Path
    prefix: str
    """The project's directory in its repository: empty, or ending in a slash."""
    tracked: Collection[str]
    """Files that count whatever their name, and whatever rule matches them."""
    forced: Collection[str]
    """Files that count whatever rule matches them, unless they are caches."""
    ignore_files: Mapping[str, str] | None
    """None: read them from the project on the way."""
    committed: Callable[[str], bool]
    """Whether a file that looks like a secret has been committed, and so is none."""
    state_dir: str | None
    """goal-auditor's own state, if it lies in the project."""
    git_dir: str | None
    """The git directory, if it lies in the project. It may have another name than `.git`."""


@dataclass
class Listing:
    started_ns: int = field(default_factory=time.time_ns)
    files: dict[str, Stamp] = field(default_factory=dict)
    huge: list[str] = field(default_factory=list)
    """Those of `files` that are too large to read."""
    caches: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    special: list[str] = field(default_factory=list)
    """FIFOs, sockets, devices, and directories that could be entered but not listed."""
    closed: list[str] = field(default_factory=list)
    """Other users' directories, which a sandbox cannot enter either."""
    git_dirs: list[str] = field(default_factory=list)
    dependency_dirs: list[str] = field(default_factory=list)
    unignored_dependency_dirs: list[str] = field(default_factory=list)
    dependency_files: list[str] = field(default_factory=list)
    ignore_files: dict[str, str] = field(default_factory=dict)


def walk(scope: Scope) -> Listing:
    return _Walk(scope).run()


class _Walk:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.found = Listing()
        self.visited = 0
        self.pending: list[tuple[str, _Zone, _Rules]] = []

    @cached_property
    def tracked_dirs(self) -> set[str]:
        parents = {path[: path.rfind("/") + 1] for path in self.scope.tracked}
        return {above for parent in parents for above in directories_above(parent)}

    def run(self) -> Listing:
        rules: _Rules = ()
        # A project that its repository knows nothing of is not subject to that repository's rules.
        for above in directories_above(self.scope.prefix)[:-1] if self.scope.tracked else ():
            rules = self.rules_in(above, rules)
        self.pending.append(("", _Zone.SOURCE, rules))
        while self.pending:
            self.enter(*self.pending.pop())
            if len(self.found.files) > limits.MAX_FILES:
                raise limits.too_large(f"{limits.MAX_FILES:,} files")
        return self.found

    def rules_in(self, directory: str, outer: _Rules) -> _Rules:
        scope = self.scope
        if scope.ignore_files is None:
            top = str(scope.root).removesuffix(scope.prefix.rstrip("/"))
            text = read_small(f"{top}/{directory}.gitignore")
        else:
            text = scope.ignore_files.get(directory, "")
        if not text:
            return outer
        self.found.ignore_files[directory] = text
        return ((len(directory), _ignore_file(text)), *outer)

    def enter(self, directory: str, zone: _Zone, rules: _Rules) -> None:
        location = f"{self.scope.root}/{directory}".rstrip("/") or "/"
        try:
            descriptor = os.open(location, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                self.sort(directory, self.list_directory(descriptor), zone, rules)
            finally:
                os.close(descriptor)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            if not directory:
                raise AuditFault(f"Cannot list {location}: {error.strerror}. Make it readable.") from error
            (self.found.closed if _closed_to_us(location) else self.found.special).append(directory[:-1])

    def list_directory(self, descriptor: int) -> dict[str, os.DirEntry[str]]:
        with os.scandir(descriptor) as entries:
            children = {entry.name: entry for entry in islice(entries, limits.MAX_FILES + 1)}
        if len(children) > limits.MAX_FILES:
            raise limits.too_large(f"{limits.MAX_FILES:,} files in one directory")
        self.visited += len(children)
        if self.visited > limits.MAX_VISITED:
            raise limits.too_large(f"{limits.MAX_VISITED:,} files, counting ignored ones")
        return children

    def sort(
        self, directory: str, children: Mapping[str, os.DirEntry[str]], zone: _Zone, rules: _Rules
    ) -> None:
        found, tracked = self.found, self.scope.tracked
        installed = self.installed_in(directory, children, zone, rules)
        if zone is _Zone.SOURCE and "pyvenv.cfg" not in installed:
            rules = self.rules_in(self.scope.prefix + directory, rules)
        for name, entry in children.items():
            path = directory + name
            if not (path in tracked and entry.is_file(follow_symlinks=False)):
                inner = _Zone.DEPENDENCY if name in installed else zone
                if entry.is_dir(follow_symlinks=False):
                    self.sort_directory(directory, name, children, inner, rules)
                    continue
                if not self.sort_file(path, entry, inner, rules):
                    continue
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            found.files[path] = stamp(status)
            if status.st_size > limits.MAX_FILE_BYTES:
                found.huge.append(path)

    def installed_in(
        self, directory: str, children: Mapping[str, os.DirEntry[str]], zone: _Zone, rules: _Rules
    ) -> set[str]:
        """The children that a package manager owns. A name alone does not make one."""
        installed: set[str] = set()
        if zone in (_Zone.DEPENDENCY, _Zone.CACHE):
            return installed
        ignored = zone is _Zone.IGNORED
        looks_like_one = kinds.is_virtualenv(f"{self.scope.root}/{directory}", children, ignored=ignored)
        if looks_like_one and directory and directory not in self.tracked_dirs:
            installed |= kinds.VIRTUALENV_PARTS
            self.note_dependencies(directory[:-1], ignored)
        modules = children.get("node_modules")
        if modules and modules.is_dir(follow_symlinks=False):
            path = directory + "node_modules"
            own = self.rules_in(self.scope.prefix + directory, rules) if zone is _Zone.SOURCE else rules
            ignored = ignored or self.ignored(path, "node_modules", True, own)
            if ignored or ("package.json" in children and f"{path}/" not in self.tracked_dirs):
                installed.add("node_modules")
                self.note_dependencies(path, ignored)
        return installed

    def note_dependencies(self, path: str, ignored: bool) -> None:
        self.found.dependency_dirs.append(path)
        if not ignored:
            self.found.unignored_dependency_dirs.append(path)

    def sort_directory(
        self, parent: str, name: str, siblings: Collection[str], zone: _Zone, rules: _Rules
    ) -> None:
        path = parent + name
        if name == ".git" or path == self.scope.git_dir:
            self.found.git_dirs.append(path)
        elif path == self.scope.state_dir:
            self.found.caches.append(path)
        elif zone is _Zone.CACHE or kinds.is_cache_directory(parent, name, siblings):
            if f"{path}/" in self.tracked_dirs:
                self.pending.append((f"{path}/", _Zone.CACHE, rules))
            else:
                self.found.caches.append(path)
        elif zone is _Zone.SOURCE and self.ignored(path, name, True, rules):
            self.pending.append((f"{path}/", _Zone.IGNORED, rules))
        else:
            self.pending.append((f"{path}/", zone, rules))

    def sort_file(self, path: str, entry: os.DirEntry[str], zone: _Zone, rules: _Rules) -> bool:
        """Whether this belongs to the tree."""
        found, name, is_link = self.found, entry.name, entry.is_symlink()
        if not is_link and not entry.is_file(follow_symlinks=False):
            found.special.append(path)
        elif path in self.scope.tracked:
            return True
        elif zone is _Zone.CACHE or kinds.is_cache_file(name) or name == "__pycache__":
            found.caches.append(path)
        elif path in self.scope.forced:
            return True
        elif zone is _Zone.DEPENDENCY:
            found.dependency_files.append(path)
        elif name == ".git":
            found.git_dirs.append(path)
        else:
            ignored = zone is _Zone.IGNORED or self.ignored(path, name, False, rules)
            secret = kinds.is_secret(f"{self.scope.root}/{path}", name, ignored=ignored)
            if not secret or self.scope.committed(path):
                return not ignored
            found.secrets.append(path)
        return False

    def ignored(self, path: str, name: str, is_directory: bool, rules: _Rules) -> bool:
        path = self.scope.prefix + path
        for start, file in rules:
            if (answer := file.ignores(path[start:], name, is_directory)) is not None:
                return answer
        return False


def _closed_to_us(location: str) -> bool:
    try:
        return os.lstat(location).st_uid != os.getuid() and not os.access(location, os.X_OK)
    except OSError:
        return False
