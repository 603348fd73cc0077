"""Finds the user's interpreters and compilers, without running anything from the project."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.isolation.hostpaths import hops, is_system, prefix_parts, read_small
from goal_auditor.isolation.virtualenvs import managed_environment
from goal_auditor.system.paths import find_program, is_inside, real, search_path

VIRTUALENVS = (".venv", "venv", "env")

_PROGRAMS = (
    *("python3", "python", "pytest", "ruff", "mypy", "flake8", "uv"),
    *("node", "npm", "npx", "pnpm", "yarn", "bun", "tsc"),
    *("go", "gofmt", "cargo", "rustc"),
    *("make", "cc", "git", "rg", "bash", "env"),
)
# How to ask a version manager's shim for the directory of the real program.
_QUESTIONS = {
    "python3": (["-I", "-c", "import sys; print(sys.executable)"], ".."),
    "node": (["-p", "process.execPath"], ".."),
    "go": (["env", "GOROOT"], "bin"),
    "rustc": (["--print", "sysroot"], "bin"),
}
# One of these beside `bin` marks a directory as a toolchain rather than someone's own files.
_MARKS = ("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "lib/pypy3*", "lib/node_modules", "lib/rustlib")
_NIX_STORE = Path("/nix/store")


@dataclass
class Toolchains:
    mounts: list[Path] = field(default_factory=list)
    path: list[Path] = field(default_factory=list)
    links: dict[str, Path] = field(default_factory=dict)
    """Programs from directories such as `~/bin`, of which nothing else is shown."""


def user_toolchains(root: Path, untrusted: bool) -> Toolchains:
    """What the user's PATH offers, in its order, after the virtualenv that their tools keep for the project."""
    directories = []
    for entry in filter(os.path.isdir, search_path(root)):
        directories += _behind_shims(entry, root, untrusted)
    if not untrusted and (managed := managed_environment(root)):
        directories.insert(0, managed / "bin")
    tools = Toolchains()
    for directory in directories:
        if real(directory).is_relative_to(_NIX_STORE):
            tools.mounts.append(_NIX_STORE)
            tools.path.append(real(directory))
        elif (is_system(directory) and directory.parent.name in ("", "usr", "local")) or (
            _is_toolchain(directory.parent)
            and any(find_program(name, root, [directory]) for name in _PROGRAMS)
        ):
            tools.path.append(directory)
            tools.mounts += _installation(directory / "python3")
    for name in _PROGRAMS:
        if program := find_program(name, root, directories):
            shown = program.parent in tools.path
            chain = [hop for hop in hops(program) if shown or _is_shown_whole(hop)] or [real(program)]
            tools.mounts += [mount for hop in chain for mount in _installation(hop)]
            if not shown:
                tools.links[name] = chain[0]
    for interpreter in [found for directory in tools.path for found in directory.glob("python3")]:
        tools.mounts += [mount for hop in hops(interpreter) for mount in _installation(hop)]
        tools.mounts += _base_interpreter(interpreter.parent.parent)
    return tools


def project_environments(root: Path) -> list[Path]:
    """The project's virtualenvs: an activated one first."""
    activated = [Path(entry).parent for entry in os.get_exec_path() if Path(entry).is_relative_to(root)]
    candidates = dict.fromkeys([*activated, *(root / name for name in VIRTUALENVS)])
    return [venv for venv in candidates if os.path.isfile(venv / "pyvenv.cfg")]


def project_mounts(root: Path) -> list[Path]:
    """What the project's virtualenvs and `node_modules` point at.

    The project wrote those pointers, so each must prove to lead to what it claims.
    """
    mounts = []
    packages = [
        config.parent for pattern in ("*", "*/*") for config in root.glob(f"{pattern}/.venv/pyvenv.cfg")
    ]
    for venv in [*project_environments(root), *packages]:
        if not is_inside(real(venv), root):
            mounts += [part for hop in hops(venv) if _is_toolchain(hop) for part in prefix_parts(hop)]
        mounts += _base_interpreter(venv)
    if real(root / "node_modules").name == "node_modules":
        mounts += [hop for hop in hops(root / "node_modules") if os.path.isdir(hop)]
    # A toolchain faked inside the project, under whatever name, could link to any file of the user's.
    return [mount for mount in mounts if not is_inside(mount.parent, root) and "proc" not in mount.parts[:2]]


def _base_interpreter(venv: Path) -> Iterator[Path]:
    settings = (line.partition("=") for line in read_small(venv / "pyvenv.cfg").splitlines())
    homes = [Path(value.strip()) for key, _, value in settings if key.strip() == "home" and "\0" not in value]
    if not homes:
        return
    for hop in [*hops(venv / "bin" / "python"), Path(os.path.normpath(homes[0] / "python3"))]:
        if not hop.is_absolute():
            continue
        if hop.is_relative_to(_NIX_STORE) or _is_toolchain(hop.parent.parent):
            yield from _installation(hop)
        elif hop.parent in search_path(None) and _is_toolchain(real(hop).parent.parent):
            # Such as ~/.local/bin/python3.12: the link itself must be there for the chain to hold.
            yield hop.parent


def _is_toolchain(prefix: Path) -> bool:
    if real(prefix) in (*real(Path.home()).parents, real(Path.home()), real(Path.home() / ".local")):
        return False
    try:
        return _is_goroot(prefix) or any(next(prefix.glob(mark), None) for mark in _MARKS)
    except OSError:
        return False


def _is_goroot(prefix: Path) -> bool:
    return os.path.isdir(prefix / "pkg" / "tool") and os.path.isdir(prefix / "src" / "runtime")


def _is_shown_whole(program: Path) -> bool:
    return not os.path.islink(program) or _is_toolchain(program.parent.parent)


def _installation(program: Path) -> list[Path]:
    """The least that must be mounted for a program to run."""
    prefix = program.parent.parent
    if program.is_relative_to(_NIX_STORE):
        return [_NIX_STORE]
    if is_system(program) and prefix.name in ("", "usr", "local"):
        return []
    if _is_goroot(prefix):
        return [prefix, real(prefix)]
    if _is_toolchain(prefix):
        return [*prefix_parts(prefix), *prefix_parts(real(prefix)), *_homebrew(prefix)]
    if packages := [parent for parent in program.parents if parent.name == "node_modules"]:
        return [packages[-1]]
    return [program, *_script_interpreter(program)] if os.path.isfile(program) else []


def _homebrew(prefix: Path) -> list[Path]:
    """A formula's libraries are other formulae."""
    tops = [parent.parent for parent in real(prefix).parents if parent.name == "Cellar"]
    return [top / name for top in tops for name in ("Cellar", "opt", "lib", "bin") if (top / name).is_dir()]


def _script_interpreter(program: Path) -> list[Path]:
    first_line = read_small(program).partition("\n")[0]
    words = first_line.removeprefix("#!").split()
    if not first_line.startswith("#!/") or not _is_toolchain(prefix := Path(words[0]).parent.parent):
        return []
    return [*prefix_parts(prefix), *_base_interpreter(prefix)]


def _behind_shims(directory: Path, root: Path, untrusted: bool) -> list[Path]:
    """The directories that a PATH entry stands for. Shims need their manager, which is not shown."""
    if directory.name == "shims" and (directory.parent / "versions").is_dir():
        return _chosen_versions(directory.parent, None if untrusted else root)
    if directory.name == "shims" or (directory / "volta-shim").exists():
        return _ask(directory, list(_QUESTIONS), root)
    if (directory / "rustup").exists():
        return [*_ask(directory, ["rustc"], root), directory]
    return [directory]


def _chosen_versions(manager: Path, root: Path | None) -> list[Path]:
    """pyenv, nodenv and goenv. Reading their files is far quicker than asking them.

    The project at `root` may choose, but only among the versions that are installed.
    """
    name = manager.name.lstrip(".")
    local = {"pyenv": ".python-version", "nodenv": ".node-version", "goenv": ".go-version"}.get(name)
    installed = sorted(os.listdir(manager / "versions"), key=lambda version: (len(version), version))
    wanted = [
        *os.environ.get(f"{name.upper()}_VERSION", "").split(":"),
        *(read_small(root / local).split() if root and local else ()),
        *read_small(manager / "version").split(),
    ]
    matches = ([v for v in installed if v == wish or v.startswith(f"{wish}.")] for wish in wanted)
    return [manager / "versions" / versions[-1] / "bin" for versions in matches if versions]


def _ask(directory: Path, names: list[str], root: Path) -> list[Path]:
    """Version managers obey files in the working directory, so they are asked from `/`."""
    path = os.pathsep.join(map(str, search_path(root)))
    kept = {name: value for name, value in os.environ.items() if name not in ("NODE_OPTIONS", "PWD")}
    env = kept | {"PATH": path, "RUSTUP_AUTO_INSTALL": "0", "GOTOOLCHAIN": "local"}
    found = []
    for name in names:
        if (program := find_program(name, root, [directory])) is None:
            continue
        arguments, step = _QUESTIONS[name]
        try:
            answer = subprocess.run(
                [program, *arguments], cwd="/", env=env, input=b"", capture_output=True, timeout=60
            )
        except (OSError, subprocess.TimeoutExpired):
            continue
        if answer.returncode == 0 and answer.stdout.startswith(b"/"):
            found.append(Path(os.path.normpath(Path(os.fsdecode(answer.stdout.strip()), step))))
    return found
