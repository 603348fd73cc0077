"""One pass over the project that sorts every name into the tree, the masks, or neither.

A file of the baseline always belongs to the tree. Any other file is sorted by the zone of its
directory: in source it belongs to the tree unless an ignore rule matches it; in an ignored directory
it is left alone; among installed packages it is watched for edits; in a cache it is removed from
the box, so that nothing can hide there and still run. Secrets, special files, goal-auditor's own
logs and the repository's other worktrees are removed too.

The ignore rules are the baseline's, so a new `.gitignore` hides nothing. Git itself is not asked,
because its index and config are the agent's to edit, and its config can name commands to run.
"""

import os
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.errors import AuditFault
from goal_auditor.system.files import read_small
from goal_auditor.workspace import limits
from goal_auditor.workspace.files import Stamp, stamp
from goal_auditor.workspace.git.patterns import IgnoreFile, directories_above

if TYPE_CHECKING:
    from goal_auditor.languages.toolchain import Toolchain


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
    toolchains: Sequence["Toolchain"]
    logs: Collection[str]
    is_worktree: Callable[[str], bool]
    """Whether a directory is another worktree of the project's repository."""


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
    logs: list[str] = field(default_factory=list)
    worktrees: list[str] = field(default_factory=list)
    ignored_dirs: set[str] = field(default_factory=set)
    """The outermost directories that a rule ignores, each ending in a slash."""
    ignored_files: list[str] = field(default_factory=list)
    """The ignored files that a box shows, installed packages aside."""
    dependency_dirs: dict[str, "Toolchain"] = field(default_factory=dict)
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
        self.cache_files = {".DS_Store"}
        self.cache_suffixes: tuple[str, ...] = ()
        for toolchain in scope.toolchains:
            self.cache_files.update(toolchain.cache_files)
            self.cache_suffixes += toolchain.cache_suffixes
        self.entered_caches: tuple[str, ...] = ()
        """Those that hold environments. Each ends in a slash."""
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
        if ".git" in children and self.is_other_worktree(directory):
            found.worktrees.append(directory[:-1])
            return
        installed: set[str] = set()
        if zone in (_Zone.SOURCE, _Zone.IGNORED):
            installed = self.environment_parts(directory, children, zone)
            # An environment's own ignore file would hide whatever else is put in it.
            if zone is _Zone.SOURCE and not installed:
                rules = self.rules_in(self.scope.prefix + directory, rules)
            installed |= self.package_directories(directory, children, zone, rules)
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

    def is_other_worktree(self, directory: str) -> bool:
        return bool(directory) and self.scope.is_worktree(directory) and directory not in self.tracked_dirs

    def environment_parts(self, directory: str, names: Collection[str], zone: _Zone) -> set[str]:
        """The children that an installer owns, if this directory is an environment."""
        ignored = zone is _Zone.IGNORED
        for toolchain in self.scope.toolchains:
            parts = toolchain.environment_parts(f"{self.scope.root}/{directory}", names, ignored=ignored)
            if parts and directory and directory not in self.tracked_dirs:
                self.note_dependencies(directory[:-1], toolchain, ignored)
                return set(parts)
        return set()

    def package_directories(
        self, directory: str, children: Mapping[str, os.DirEntry[str]], zone: _Zone, rules: _Rules
    ) -> set[str]:
        """The children that a package manager owns. A name alone does not make one."""
        owned = set()
        for toolchain in self.scope.toolchains:
            name = toolchain.packages_directory
            if name is None or name not in children or not children[name].is_dir(follow_symlinks=False):
                continue
            path = directory + name
            ignored = zone is _Zone.IGNORED or self.ignored(path, name, True, rules)
            if ignored or (toolchain.packages_manifest in children and f"{path}/" not in self.tracked_dirs):
                owned.add(name)
                self.note_dependencies(path, toolchain, ignored)
        return owned

    def note_dependencies(self, path: str, toolchain: "Toolchain", ignored: bool) -> None:
        self.found.dependency_dirs[path] = toolchain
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
        elif zone is _Zone.CACHE or any(
            each.is_cache_directory(parent, name, siblings) for each in self.scope.toolchains
        ):
            if f"{path}/" in self.tracked_dirs:
                self.pending.append((f"{path}/", _Zone.CACHE, rules))
            elif any(each.holds_environments(self.scope.root, path) for each in self.scope.toolchains):
                self.entered_caches += (f"{path}/",)
                self.pending.append((f"{path}/", _Zone.IGNORED, rules))
            else:
                self.found.caches.append(path)
        elif zone is _Zone.SOURCE and self.ignored(path, name, True, rules):
            self.found.ignored_dirs.add(f"{path}/")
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
        elif zone is _Zone.CACHE or name in self.cache_files or name.endswith(self.cache_suffixes):
            found.caches.append(path)
        elif path in self.scope.logs:
            found.logs.append(path)
        elif path in self.scope.forced:
            return True
        elif zone is _Zone.DEPENDENCY:
            found.dependency_files.append(path)
        elif path.startswith(self.entered_caches):
            found.caches.append(path)
        elif name == ".git":
            found.git_dirs.append(path)
        else:
            ignored = zone is _Zone.IGNORED or self.ignored(path, name, False, rules)
            secret = _is_secret(f"{self.scope.root}/{path}", name, ignored=ignored)
            if secret and not self.scope.committed(path):
                found.secrets.append(path)
            elif ignored:
                found.ignored_files.append(path)
            else:
                return True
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


_SECRET_NAME = re.compile(
    r"(?!.*\.(example|sample|template|dist)$)\.env.*|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|\.netrc|\.pypirc|\.pgpass|\.git-credentials|.*\.(p12|pfx|jks|keystore|ppk)",
    re.DOTALL,
)
_MAY_HOLD_A_SECRET = re.compile(
    r".*\.(pem|key|p8|asc)|\.npmrc|\.yarnrc\.yml|credentials|id_[^.]*|[^.]*(key|rsa|ed25519)[^.]*"
    r"|.*(credential|secret|account|key|adminsdk).*\.json",
    re.DOTALL | re.IGNORECASE,
)
_SECRET_TEXT = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----"
    r"|\b(_authToken|_auth|_password|npmAuthToken|aws_secret_access_key)"
    r"[ \"']{0,3}[=:][ \"']{0,3}[^$\s\"']"
)


def _is_secret(location: str, name: str, *, ignored: bool) -> bool:
    """A key may have any name, but ignored files are too many to open without a hint."""
    if _SECRET_NAME.fullmatch(name):
        return True
    suspected = _MAY_HOLD_A_SECRET.fullmatch(name) or (not ignored and "." not in name)
    if not suspected:
        return False
    text = read_small(location, 32 * 1024)
    # A script that merely mentions a key is code, and must stay in view.
    return not text.startswith("#!") and "\0" not in text and bool(_SECRET_TEXT.search(text))
