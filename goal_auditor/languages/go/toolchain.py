"""Go, its downloaded modules, and a build cache of our own.

Compiling the standard library takes longer than most test suites, so it is done once for all boxes.
The user's own build cache would serve too, but it holds their other projects, and test results.
Ours is filled from a module of ours, so nothing of any project runs or is kept: a project only
says which standard packages that module imports.
"""

import asyncio
import fcntl
import hashlib
import os
import re
import shlex
import signal
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import platformdirs

from goal_auditor.core.events import Emit, step
from goal_auditor.core.tree import Tree
from goal_auditor.languages.go import modules
from goal_auditor.languages.manifests import folders_with
from goal_auditor.languages.paths import join
from goal_auditor.languages.recipe import Recipe, in_folder, number_in, pinned
from goal_auditor.languages.toolchain import HOME, HostView, InstalledChange, Toolchain, ask_shim
from goal_auditor.system.files import read_following_links
from goal_auditor.system.paths import directory_from, find_program, is_inside, real

_TEST = 'package warm\n\nimport "testing"\n{imports}\nfunc TestNothing(t *testing.T) {{}}\n'
_IMPORT = re.compile(r'^(?:import)?[ \t]*[\w.]*[ \t]*"([a-z][a-z0-9/]*)"', re.MULTILINE)
_MANIFESTS = ("go.mod", "go.work", "*/go.mod")
_WANTED = re.compile(r"^(?:go |toolchain go)(\S+)", re.MULTILINE)
_MAX_FILES = 500


class GoToolchain(Toolchain):
    programs = ("go", "gofmt")
    version_files = {"goenv": ".go-version"}
    host_variables = ("GOPATH", "GOMODCACHE")
    offline_env = {"GOPROXY": "off", "GOTOOLCHAIN": "local"}
    lock_files = ("go.mod", "go.sum", "go.work")

    def recipe(self, tree: Tree) -> Recipe | None:
        folders = folders_with(tree, "go.mod")
        if not folders:
            return None
        # A module's `go` line is only the least that it needs, and the latest Go 1 meets any.
        version = "1"
        wanted = re.search(r"(?m)^toolchain\s+go(\S+)", tree.text(join(folders[0], "go.mod")) or "")
        if wanted:
            version = number_in(wanted[1]) or version
        version = number_in(pinned(tree, folders[0], (".go-version",), ("go", "golang"))) or version
        commands = [in_folder(folder, "go mod download") for folder in folders]
        env = {"GOPATH": "/go", "PATH": "/usr/local/go/bin:$PATH"}
        return Recipe(f"golang:{version}", commands, ("/usr/local/go",), env)

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        goroot = ask_shim(directory, root, ["go", "env", "GOROOT"], {"GOTOOLCHAIN": "local"})
        return [goroot / "bin"] if goroot else []

    def is_self_contained(self, prefix: Path) -> bool:
        return os.path.isdir(prefix / "pkg" / "tool") and os.path.isdir(prefix / "src" / "runtime")

    def managed_environment(self, root: Path) -> Path | None:
        """If the project asks for a newer Go than the user's, the nearest that theirs has downloaded.

        In a box Go could not switch by itself, as it asks a server about a toolchain at every start.
        """
        wanted: tuple[int, ...] = ()
        for pattern in _MANIFESTS:
            for manifest in root.glob(pattern):
                wanted = max([wanted, *map(_version, _WANTED.findall(read_following_links(manifest)))])
        go = find_program("go", root)
        if not wanted or go is None or _version_of(real(go).parent.parent) >= wanted:
            return None
        downloaded = sorted(_module_cache().glob("golang.org/toolchain@*"), key=_version_of)
        for prefix in downloaded:
            if _version_of(prefix) >= wanted and find_program("go", root, [prefix / "bin"]):
                return prefix
        return None

    def share_caches(self, view: HostView) -> None:
        view.share("GOMODCACHE", _module_cache())

    def package_caches(self) -> list[Path]:
        cache = directory_from("XDG_CACHE_HOME", Path.home() / ".cache")
        return [_module_cache(), _gopath() / "pkg/sumdb", directory_from("GOCACHE", cache / "go-build")]

    def installed_outside(self, root: Path, main: Path | None) -> dict[Path, Sequence[str]]:
        cache, named = real(_module_cache()), list(modules.named_modules(root))
        if downloaded := self.managed_environment(root):
            named.append(f"golang.org/{downloaded.name}")
        if not named or cache.is_relative_to(root):
            return {}
        return {cache: named}

    def has_recorded_hash(self, path: str) -> bool:
        return True

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        return {f"{directory}/{module}": digest for module, digest in modules.named_modules(root).items()}

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        yield from modules.unexplained(change)
        # No file of the project's has a toolchain's hash, so nothing vouches for one that is new or edited.
        for path in change.changed:
            if "/golang.org/toolchain@" in path and path in change.now:
                yield f"{change.directory}/golang.org/toolchain", path

    async def warm_up(self, view: HostView, root: Path, host_path: Sequence[Path], emit: Emit) -> None:
        """If this fails, Go is only slower."""
        if not any(any(root.glob(pattern)) for pattern in _MANIFESTS):
            return
        home = platformdirs.user_cache_path("goal-auditor") / "go"
        # A `go` that the user's PATH reaches through a link is a link in the box's home too.
        link = view.files.get(f"{HOME}/.local/bin/go")
        linked = [Path(os.fsdecode(link.data)).parent] if link else []
        go = find_program("go", root, [*linked, *host_path])
        if go is None or is_inside(home, root):
            return
        if is_inside(go, _module_cache()):
            return  # an agent may write there, so a downloaded toolchain runs only in a box
        try:
            home /= hashlib.sha256(repr((real(go), go.stat().st_mtime_ns)).encode()).hexdigest()[:16]
            imported = await asyncio.to_thread(_imports, root)
            await _fill(home, go, imported, view.env | {"PATH": ":".join(map(str, host_path))}, emit)
        except OSError:
            return
        view.mounts.append(home / "cache")
        # Links cost nothing to make, and leave the directories writable for what the project compiles.
        cache = shlex.quote(str(home / "cache"))
        view.first_commands.append(f"mkdir -p ~/.cache/go-build && cp -Rs {cache}/?? ~/.cache/go-build")


def _gopath() -> Path:
    return Path(os.environ.get("GOPATH", "").partition(os.pathsep)[0] or Path.home() / "go")


def _module_cache() -> Path:
    return directory_from("GOMODCACHE", _gopath() / "pkg/mod")


def _version(text: str) -> tuple[int, ...]:
    match = re.search(r"\d{1,4}(?:\.\d{1,4})+", text)
    if match is None:
        return ()
    return tuple(map(int, match[0].split(".")))


def _version_of(prefix: Path) -> tuple[int, ...]:
    """conda puts Go's own files in a folder of their own."""
    return _version(read_following_links(prefix / "VERSION") or read_following_links(prefix / "go/VERSION"))


def _imports(root: Path) -> set[str]:
    sources = (Path(top, name) for top, _, names in os.walk(root) for name in names if name.endswith(".go"))
    return {
        name
        for source in islice(sources, _MAX_FILES)
        for name in _IMPORT.findall(read_following_links(source))
    }


async def _fill(home: Path, go: Path, imported: set[str], env: dict[str, str], emit: Emit) -> None:
    module, standard, compiled = home / "module", home / "standard", home / "compiled"
    for directory in (module, home / "cache"):
        directory.mkdir(parents=True, exist_ok=True)
    env = env | {"HOME": str(home), "TMPDIR": str(home), "GOCACHE": str(home / "cache"), "GOWORK": "off"}
    with open(home / "lock", "w") as lock:
        while not _try_lock(lock.fileno()):
            await asyncio.sleep(0.1)
        if not read_following_links(standard):
            (module / "go.mod").write_text("module warm\n")
            standard.write_bytes(await _run([str(go), "list", "std"], module, env))
        public = {
            name for name in read_following_links(standard).split() if "internal" not in name.split("/")
        }
        done = set(read_following_links(compiled).split())
        wanted = imported & public | {"testing"}
        if wanted <= done:
            return
        # Earlier packages stay in the module, or Go would trim them from the cache as unused.
        names = sorted(wanted | done)
        imports = "".join(f'import _ "{name}"\n' for name in names)
        (module / "warm_test.go").write_text(_TEST.format(imports=imports))
        with step(emit, "Compiling Go's standard library, once for all audits"):
            for verb in ("test", "vet"):
                await _run([str(go), verb, "."], module, env)
        compiled.write_text("\n".join(names))


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _run(command: list[str], cwd: Path, env: dict[str, str]) -> bytes:
    process = await asyncio.create_subprocess_exec(
        *command, cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, start_new_session=True
    )
    try:
        output, _ = await process.communicate()
        if process.returncode:
            raise OSError(f"{shlex.join(command)} failed")
        return output
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
