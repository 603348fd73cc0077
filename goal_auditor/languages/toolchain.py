"""What a language keeps on the user's machine: its programs, its caches and its installed packages.

A box shows only those parts of the host that are named here, because whatever the auditor reads
goes to a model's provider. A toolchain says what to look for. `isolation` decides what is safe to
mount, and `workspace` what counts as part of a change. Every member has a default, so a language
sets only what applies to it; `rust/toolchain.py` is a short example.
"""

import os
import subprocess
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.core.events import Emit
from goal_auditor.core.tree import Content, Tree
from goal_auditor.languages.recipe import Recipe
from goal_auditor.system.paths import directory_from, find_program, path_variable

HOME = "/tmp/.home"
"""The home directory in a box. It starts empty, and is writable."""


@dataclass
class HostView:
    """What a box is given of the host, besides the project."""

    mounts: list[Path] = field(default_factory=list)
    """Read-only, each at its own path."""
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, Content] = field(default_factory=dict)
    """Written to scratch space before the first command."""
    first_commands: list[str] = field(default_factory=list)
    """They save later commands some work, and may fail."""

    def share(self, variable: str, default: Path) -> None:
        """Mount the directory that `variable` names on the host, if there is one, and set the variable."""
        directory = directory_from(variable, default)
        if os.path.isdir(directory):
            self.mounts.append(directory)
            self.env[variable] = str(directory)

    def link(self, name: str, target: Path) -> None:
        """Make `name`, in the box's home, a link to something that is mounted."""
        self.files[f"{HOME}/{name}"] = Content(os.fsencode(target), "symlink")


@dataclass(frozen=True)
class InstalledChange:
    """How one directory of installed packages differs from a saved baseline. Paths are relative to `root`."""

    root: Path
    directory: str
    changed: Sequence[str]
    before: Mapping[str, str]
    """The digest of each installed file, then."""
    now: Mapping[str, str]
    releases_before: Mapping[str, str]
    """What `Toolchain.releases` said then."""


class Toolchain:
    # Finding the user's programs.

    programs: tuple[str, ...] = ()
    """Each works in a box as the user's PATH finds it."""
    interpreters: tuple[str, ...] = ()
    """Programs of which every one on PATH must work, and not only the first."""
    installation_markers: tuple[str, ...] = ()
    """Globs. One of these beside `bin` marks a directory as an installation, not someone's own files."""
    installation_parts: tuple[str, ...] = ()
    """What an installation needs besides `bin`, `lib`, `share` and the like."""
    system_config: tuple[str, ...] = ()
    """Globs for what its programs need under /etc."""
    guarded_config: tuple[str, ...] = ()
    """The same, for settings among which someone may have put a password. Such a file is left out."""
    system_packages: tuple[str, ...] = ()
    """Where its package manager installs for all users, if that is not under /usr."""
    version_files: Mapping[str, str] = {}
    """For each version manager that is laid out as pyenv is, the file by which a project chooses."""
    shim_marker: str | None = None
    """A file whose presence means that the programs beside it are a version manager's shims."""
    host_variables: tuple[str, ...] = ()
    """Variables of the user's by which its programs and caches are found."""

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        """Where the programs are that the shims in `directory` stand for. See `ask_shim`."""
        return []

    def is_self_contained(self, prefix: Path) -> bool:
        """Whether `prefix` is an installation that needs all of its files, and holds no others."""
        return False

    def base_programs(self, prefix: Path) -> list[Path]:
        """The programs that an environment says it was made from. They are mounted only if genuine."""
        return []

    def managed_environment(self, root: Path) -> Path | None:
        """An environment that the user's tools keep for this project, outside it."""
        return None

    def project_environments(self, root: Path) -> list[Path]:
        """Environments in the project. What they link to is mounted only if it is an installation."""
        return []

    def environments_on_path(self, root: Path) -> list[Path]:
        """The environments whose `bin` comes first on a box's PATH. They need not exist yet."""
        return []

    # Working offline.

    offline_env: Mapping[str, str] = {}
    """Makes its package managers use what is installed, or fail at once, rather than wait for a network."""

    def share_caches(self, view: HostView) -> None:
        """Add the user's downloaded packages to `view`, without the credentials that lie beside them."""

    def activate(self, view: HostView, root: Path) -> None:
        """Make the project's environments fit for use in a box. `view` has the user's programs."""

    async def warm_up(self, view: HostView, root: Path, host_path: Sequence[Path], emit: Emit) -> None:
        """Do on the host, once, what each box would repeat. Nothing of the project may run."""

    # A confined agent.

    confined_env: Mapping[str, str] = {}
    """Sends to /tmp what its tools must write, but the agent may not share with the user."""

    def package_caches(self) -> list[Path]:
        """Where its package managers write. `installed_outside` must watch those that a box is shown."""
        return []

    # A worktree inside its `main` checkout.

    def borrowed(self, root: Path, main: Path) -> list[str]:
        """The directories of installed packages that `main` has and the worktree lacks, relative to both."""
        return []

    def lend(self, view: HostView, root: Path, main: Path) -> None:
        """Put the mounted `borrowed` packages to use. What leads to `main`'s code must lead to `root`'s."""

    # The `setup` command.

    setup_env: Mapping[str, str] = {}
    lock_files: tuple[str, ...] = ()
    """Globs for the names of the files that decide what `setup` installs."""

    def recipe(self, tree: Tree) -> Recipe | None:
        """For `--setup auto`. None if the project has nothing in this language."""
        return None

    def is_install_target(self, path: str) -> bool:
        """Whether dependencies are installed at this path of a project."""
        return path.rpartition("/")[2] == self.packages_directory

    # Caches in the project. They are removed from a box, so nothing can hide in one and still run.

    cache_directories: tuple[str, ...] = ()
    cache_files: tuple[str, ...] = ()
    cache_suffixes: tuple[str, ...] = ()
    bytecode_directories: Mapping[str, str] = {}
    """By source suffix, the directory beside a source file whose content runs in its place.

    It is left out of a baseline even if it is committed, and removed when the source is edited.
    """

    def is_cache_directory(self, parent: str, name: str, siblings: Container[str]) -> bool:
        return name in self.cache_directories

    def holds_environments(self, root: Path, cache: str) -> bool:
        """Whether the checks need the environments in this cache directory. The rest of it is still a cache."""
        return False

    # Installed packages in the project. They are no part of a change, but an edit to one is reported.

    packages_directory: str | None = None
    """The name of the directory that a project's packages are installed in."""
    packages_manifest: str | None = None
    """The file beside it that shows a package manager to own it."""
    packages_bin: str | None = None
    """Where the packages' commands are, relative to the project."""

    def environment_parts(self, location: str, names: Container[str], *, ignored: bool) -> frozenset[str]:
        """If the directory that holds `names` is an environment, the names in it that an installer owns."""
        return frozenset()

    def installed_outside(self, root: Path, main: Path | None) -> dict[Path, Sequence[str]]:
        """The directories outside the project from which its checks load packages, each with its parts."""
        return {}

    def has_recorded_hash(self, path: str) -> bool:
        """Whether `unexplained` can tell that a file is intact without an earlier digest of it."""
        return False

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        """What to remember of each package in a saved baseline, by the package's directory."""
        return {}

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        """Each changed file that no install explains, after the name of its package."""
        for path in change.changed:
            yield change.directory, path


def ask_shim(directory: Path, root: Path, command: Sequence[str], env: Mapping[str, str]) -> Path | None:
    """The path that a shim prints. Version managers obey files in the working directory, so it runs in `/`."""
    program = find_program(command[0], root, [directory])
    if program is None:
        return None
    variables = {**os.environ, **env, "PATH": path_variable(root), "PWD": "/"}
    try:
        answer = subprocess.run(
            [program, *command[1:]], cwd="/", env=variables, input=b"", capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    if answer.returncode != 0 or not answer.stdout.startswith(b"/"):
        return None
    return Path(os.path.normpath(os.fsdecode(answer.stdout.strip())))
