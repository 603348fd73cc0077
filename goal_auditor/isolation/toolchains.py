"""Finds the user's interpreters and compilers, and the least that a box must see for them to run.

The user's PATH is read in order. A directory of the system, of the Nix store or of an installation
goes on the box's PATH as it is. Of any other directory, such as `~/bin`, only the programs that a
language names are shown, as links. Of an installation, only the parts that hold programs are
mounted. A version manager's shims are replaced by the directories that they stand for.

Nothing from the project is run. The project does write pointers, though, such as the interpreter
that an environment was made from, so each must prove to lead to an installation before it is followed.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.languages import toolchains
from goal_auditor.system.files import read_following_links, read_small
from goal_auditor.system.paths import find_program, is_inside, link_chain, real, search_path

SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
SYSTEM_ROOTS = tuple(Path("/", name) for name in ("bin", "sbin", "lib", "lib32", "lib64", "libx32"))

_COMMON_PROGRAMS = ("make", "cc", "git", "rg", "bash", "env")
# Of an installation prefix, what holds programs. `etc`, `var` and dot files may hold credentials.
_PREFIX_PARTS = (
    *("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"),
    *("ssl/cacert.pem", "ssl/openssl.cnf"),
)
_SYSTEM_CONFIG = (
    "alternatives",
    "chromium.d/default-flags",
    "chromium.d/dev-shm",
    "crypto-policies",
    "fonts",
    "group",
    "java*",
    "ld.so.*",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
)
# A setting with a value, whose name or address says that it is a secret.
_SECRET = re.compile(
    r"""^[ \t]*[\w.-]*(?:passw(?:or)?d|_pw|secret|token|licen[sc]e|api_?key)[ \t]*=[ \t"']*[^\s"';]"""
    r"|^[^;#\n]*(?:://[^/\s]*:[^/\s]*@|[?&]auth\b)",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_CONFIG_BYTES = 4 * 1024 * 1024
_NIX_STORE = Path("/nix/store")


@dataclass
class HostPrograms:
    mounts: list[Path] = field(default_factory=list)
    path: list[Path] = field(default_factory=list)
    links: dict[str, Path] = field(default_factory=dict)
    """Programs from directories such as `~/bin`, of which nothing else is shown."""


def system_mounts(etc: Path = Path("/etc")) -> list[Path]:
    """The distribution's programs and libraries, and the configuration that they cannot do without."""
    patterns = list(_SYSTEM_CONFIG)
    mounts = [*_prefix_parts(Path("/usr")), *_prefix_parts(Path("/usr/local"))]
    for toolchain in toolchains():
        patterns += toolchain.system_config
        mounts += filter(os.path.isdir, map(Path, toolchain.system_packages))
        for pattern in toolchain.guarded_config:
            for path in etc.glob(pattern):
                mounts += _without_secrets(path)
    for pattern in patterns:
        mounts += filter(os.path.exists, etc.glob(pattern))
    return mounts


def _without_secrets(path: Path) -> list[Path]:
    """A file or a flat directory of settings, or else those of its files that hold no secret."""
    files = sorted(path.glob("*")) if os.path.isdir(path) else [path]
    harmless = []
    for file in files:
        if os.path.isfile(file) and not _SECRET.search(read_small(real(file), _MAX_CONFIG_BYTES)):
            harmless.append(file)
    return [path] if harmless == files else harmless


def is_system(path: Path) -> bool:
    return path.is_relative_to("/usr") or any(path.is_relative_to(root) for root in SYSTEM_ROOTS)


def user_programs(root: Path, untrusted: bool) -> HostPrograms:
    """What the user's PATH offers, in its order, after the environments that their tools keep for the project."""
    names = list(_COMMON_PROGRAMS)
    directories = []
    for toolchain in toolchains():
        names += toolchain.programs
        if not untrusted and (managed := toolchain.managed_environment(root)):
            directories.append(managed / "bin")
    for entry in filter(os.path.isdir, search_path(root)):
        directories += _behind_shims(entry, root, untrusted)

    found = HostPrograms()
    for directory in directories:
        if real(directory).is_relative_to(_NIX_STORE):
            found.mounts.append(_NIX_STORE)
            found.path.append(real(directory))
        elif _is_system_bin(directory):
            found.path.append(directory)
        elif _is_installation(directory.parent) and any(
            find_program(name, root, [directory]) for name in names
        ):
            found.mounts += _installation_mounts(directory.parent)
            found.path.append(directory)
    for name in names:
        if program := find_program(name, root, directories):
            _add_program(found, program)
    for directory in found.path:
        found.mounts += _interpreter_mounts(directory)
    return found


def project_mounts(root: Path) -> list[Path]:
    """What the project's environments and installed packages point at."""
    mounts = []
    for toolchain in toolchains():
        for environment in toolchain.project_environments(root):
            if not is_inside(real(environment), root):
                for prefix in filter(_is_installation, link_chain(environment)):
                    mounts += _prefix_parts(prefix)
            mounts += _base_mounts(environment)
        packages = toolchain.packages_directory
        if packages and real(root / packages).name == packages:
            mounts += filter(os.path.isdir, link_chain(root / packages))
    # An installation faked inside the project, under whatever name, could link to any file of the user's.
    return [mount for mount in mounts if not is_inside(mount.parent, root) and "proc" not in mount.parts[:2]]


def server_mounts(program: Path) -> list[Path]:
    """What a database server needs besides the system. It finds its other parts from its own place."""
    if program.is_relative_to("/opt") or program.is_relative_to("/usr"):
        return [*_prefix_parts(program.parent.parent), *_program_mounts(program)]
    return _program_mounts(program) + list(program.parent.glob("redis-cli"))


def _add_program(found: HostPrograms, program: Path) -> None:
    chain = list(link_chain(program))
    if program.parent not in found.path:
        # A link in someone's own directory is skipped, since that directory is not shown.
        chain = [hop for hop in chain if not os.path.islink(hop) or _is_installation(hop.parent.parent)]
        chain = chain or [real(program)]
        found.links[program.name] = chain[0]
    for hop in chain:
        found.mounts += _program_mounts(hop)


def _interpreter_mounts(directory: Path) -> Iterator[Path]:
    for toolchain in toolchains():
        for name in toolchain.interpreters:
            if os.path.exists(directory / name):
                for hop in link_chain(directory / name):
                    yield from _program_mounts(hop)
                yield from _base_mounts(directory.parent)


def _base_mounts(environment: Path) -> Iterator[Path]:
    """The installation that an environment was made from."""
    for toolchain in toolchains():
        for program in filter(Path.is_absolute, toolchain.base_programs(environment)):
            if program.is_relative_to(_NIX_STORE) or _is_installation(program.parent.parent):
                yield from _program_mounts(program)
            elif program.parent in search_path(None) and _is_installation(real(program).parent.parent):
                # A link such as those in ~/.local/bin must itself be there for the chain to hold.
                yield program.parent


def _program_mounts(program: Path) -> list[Path]:
    """The least that must be mounted for a program to run."""
    if program.is_relative_to(_NIX_STORE):
        return [_NIX_STORE]
    if _is_system_bin(program.parent):
        return []
    if _is_installation(program.parent.parent):
        return _installation_mounts(program.parent.parent)
    packages = {toolchain.packages_directory for toolchain in toolchains()}
    for parent in reversed(program.parents):
        if parent.name in packages:
            return [parent]
    if not os.path.isfile(program):
        return []
    first_line = read_following_links(program).partition("\n")[0]
    if first_line.startswith("#!/"):
        prefix = Path(first_line.removeprefix("#!").split()[0]).parent.parent
        if _is_installation(prefix):
            return [program, *_prefix_parts(prefix), *_base_mounts(prefix)]
    return [program]


def _installation_mounts(prefix: Path) -> list[Path]:
    if any(toolchain.is_self_contained(prefix) for toolchain in toolchains()):
        return [prefix, real(prefix)]
    mounts = [*_prefix_parts(prefix), *_prefix_parts(real(prefix))]
    for parent in real(prefix).parents:
        # A Homebrew formula's libraries are other formulae.
        if parent.name == "Cellar":
            mounts += filter(
                os.path.isdir, [parent.parent / name for name in ("Cellar", "opt", "lib", "bin")]
            )
    return mounts


def _prefix_parts(prefix: Path) -> list[Path]:
    names = list(_PREFIX_PARTS)
    for toolchain in toolchains():
        names += toolchain.installation_parts
    parts = [*(prefix / name for name in names), *prefix.glob("*-linux-*")]
    return [part for part in parts if os.path.exists(part)]


def _is_system_bin(directory: Path) -> bool:
    return is_system(directory) and directory.parent.name in ("", "usr", "local")


def _is_installation(prefix: Path) -> bool:
    home = Path.home()
    if real(prefix) in (*real(home).parents, real(home), real(home / ".local")):
        return False
    markers = ["conda-meta"]
    for toolchain in toolchains():
        if toolchain.is_self_contained(prefix):
            return True
        markers += toolchain.installation_markers
    try:
        return any(any(prefix.glob(marker)) for marker in markers)
    except OSError:
        return False


def _behind_shims(directory: Path, root: Path, untrusted: bool) -> list[Path]:
    """The directories that a PATH entry stands for. Shims need their manager, which is not shown."""
    if directory.name == "shims":
        if (directory.parent / "versions").is_dir():
            return _chosen_versions(directory.parent, None if untrusted else root)
        found = []
        for toolchain in toolchains():
            found += toolchain.behind_shims(directory, root)
        return found
    for toolchain in toolchains():
        if toolchain.shim_marker and os.path.exists(directory / toolchain.shim_marker):
            return toolchain.behind_shims(directory, root)
    return [directory]


def _chosen_versions(manager: Path, root: Path | None) -> list[Path]:
    """For a manager that keeps its choice in files, reading them is far quicker than asking it.

    The project at `root` may choose, but only among the versions that are installed.
    """
    name = manager.name.lstrip(".")
    wishes = os.environ.get(f"{name.upper()}_VERSION", "").split(":")
    for toolchain in toolchains():
        if root and name in toolchain.version_files:
            wishes += read_following_links(root / toolchain.version_files[name]).split()
    wishes += read_following_links(manager / "version").split()
    installed = sorted(os.listdir(manager / "versions"), key=lambda version: (len(version), version))
    chosen = []
    for wish in wishes:
        matches = [version for version in installed if version == wish or version.startswith(f"{wish}.")]
        if matches:
            chosen.append(manager / "versions" / matches[-1] / "bin")
    return chosen
