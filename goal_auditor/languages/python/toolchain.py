"""Python interpreters and virtualenvs."""

import base64
import hashlib
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from goal_auditor.core.tree import Content, Tree
from goal_auditor.languages.python import installed, sessions
from goal_auditor.languages.python.recipe import recipe
from goal_auditor.languages.recipe import Recipe
from goal_auditor.languages.toolchain import HostView, InstalledChange, Toolchain, ask_shim
from goal_auditor.system.files import read_following_links
from goal_auditor.system.paths import directory_from, is_inside, link_chain, real, search_path

_USUAL_NAMES = (".venv", "venv", "env")
_VIRTUALENV_PARTS = frozenset(
    {
        "bin",
        "etc",
        "include",
        "lib",
        "lib64",
        "man",
        "share",
        "pyvenv.cfg",
        "CACHEDIR.TAG",
        ".gitignore",
        ".lock",
    }
)


class PythonToolchain(Toolchain):
    programs = ("python3", "python", "pytest", "ruff", "mypy", "flake8", "uv", "poetry", "tox", "nox")
    interpreters = ("python3",)
    installation_markers = ("pyvenv.cfg", "lib/python3*/os.py", "lib/pypy3*")
    installation_parts = ("pyvenv.cfg",)
    version_files = {"pyenv": ".python-version"}
    offline_env = {
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INDEX": "1",
        "POETRY_VIRTUALENVS_CREATE": "false",
        "UV_NO_SYNC": "1",
        "UV_OFFLINE": "1",
    }
    setup_env = {"PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1"}
    # uv hard-links its cache's files into every environment, which may include goal-auditor's own.
    confined_env = {"UV_CACHE_DIR": "/tmp/.cache/uv"}
    lock_files = (
        *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pylock*.toml"),
        *("*requirements*.txt", "constraints*.txt"),
    )
    cache_directories = (
        *("__pycache__", ".hypothesis", ".import_linter_cache", ".mypy_cache"),
        *(".nox", ".pytest_cache", ".ruff_cache", ".tox"),
    )
    cache_files = ("__pycache__", ".coverage", ".testmondata")
    cache_suffixes = (".pyc", ".pyo")
    # Python trusts bytecode whose source has the same size and the same second of change.
    bytecode_directories = {".py": "__pycache__"}

    def recipe(self, tree: Tree) -> Recipe | None:
        return recipe(tree)

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        python = ask_shim(directory, root, ["python3", "-I", "-c", "import sys; print(sys.executable)"], {})
        return [python.parent] if python else []

    def base_programs(self, prefix: Path) -> list[Path]:
        for line in read_following_links(prefix / "pyvenv.cfg").splitlines():
            key, _, home = line.partition("=")
            if key.strip() == "home" and "\0" not in home:
                declared = Path(os.path.normpath(Path(home.strip(), "python3")))
                return [*link_chain(prefix / "bin" / "python"), declared]
        return []

    def managed_environment(self, root: Path) -> Path | None:
        """Poetry's or Pipenv's, unless the user has activated one, which is then the one that they mean."""
        if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base":
            return None
        for venv in (*_poetry(root), *_pipenv(root)):
            if os.path.isfile(venv / "pyvenv.cfg") and not is_inside(venv, root):
                return venv
        return None

    def project_environments(self, root: Path) -> list[Path]:
        of_packages = [*root.glob("*/.venv/pyvenv.cfg"), *root.glob("*/*/.venv/pyvenv.cfg")]
        for folder in sessions.folders_that_use_them(root):
            of_packages += folder.glob(".[tn]ox/*/pyvenv.cfg")
        return _own_virtualenvs(root) + [config.parent for config in of_packages]

    def environments_on_path(self, root: Path) -> list[Path]:
        environments = [*_own_virtualenvs(root), root / ".venv", root / "venv"]
        of_session = sessions.environment_for_tests(root)
        if of_session:
            environments.insert(0, of_session)
        return environments

    def holds_environments(self, root: Path, cache: str) -> bool:
        if cache.rpartition("/")[2] not in sessions.HOMES:
            return False
        return (root / cache).parent in sessions.folders_that_use_them(root)

    def activate(self, view: HostView, root: Path) -> None:
        # Poetry looks for its environment in the home directory, unless one is active.
        outside = os.environ.get("VIRTUAL_ENV") or self.managed_environment(root)
        is_shown = outside and Path(outside, "pyvenv.cfg") in view.mounts
        if is_shown and not _own_virtualenvs(root):
            view.env["VIRTUAL_ENV"] = str(outside)
        for folder in sessions.folders_that_use_them(root):
            for copy, source in sessions.installed_copies(folder):
                view.files[str(copy.relative_to(root))] = Content(os.fsencode(source), "symlink")

    def share_caches(self, view: HostView) -> None:
        user_base, sites = _user_sites()
        if sites:
            view.mounts += sites
            view.env["PYTHONUSERBASE"] = str(user_base)

    def package_caches(self) -> list[Path]:
        cache = directory_from("XDG_CACHE_HOME", Path.home() / ".cache")
        poetry = directory_from("POETRY_CACHE_DIR", cache / "pypoetry")
        caches = [directory_from("PIP_CACHE_DIR", cache / "pip")]
        if os.path.isdir(poetry):
            caches += [poetry / "cache", poetry / "artifacts"]
        return caches

    def borrowed(self, root: Path, main: Path) -> list[str]:
        found = []
        for config in (*main.glob("*/.venv/pyvenv.cfg"), *main.glob("*/*/.venv/pyvenv.cfg")):
            if not config.is_relative_to(root):
                found.append(str(config.parent.relative_to(main)))
        if not _own_virtualenvs(root):
            found += [name for name in _USUAL_NAMES if os.path.isfile(main / name / "pyvenv.cfg")][:1]
        return [
            path for path in found if os.path.isdir((root / path).parent) and not os.path.lexists(root / path)
        ]

    def lend(self, view: HostView, root: Path, main: Path) -> None:
        for path in self.borrowed(root, main):
            # Under this name it is on the box's PATH.
            link = path if "/" in path or path == "venv" else ".venv"
            view.files[link] = Content(os.fsencode(real(main / path)), "symlink")
        own_code = []
        for environment in self.installed_outside(root, main):
            for directory in installed.editable_directories(environment, main):
                if not directory.is_relative_to(root):
                    own_code.append(str(root / directory.relative_to(main)))
        if own_code:
            view.env["PYTHONPATH"] = ":".join(dict.fromkeys(own_code))

    def installed_outside(self, root: Path, main: Path | None) -> dict[Path, Sequence[str]]:
        candidates = [directory.parent for directory in search_path(root)]
        candidates += self.project_environments(root)
        if managed := self.managed_environment(root):
            candidates.append(managed)
        if main:
            candidates += [main / path for path in self.borrowed(root, main)]
        found: dict[Path, Sequence[str]] = {}
        for venv in map(real, candidates):
            if os.path.isfile(venv / "pyvenv.cfg"):
                found[venv] = ("bin", "lib", "lib64", "pyvenv.cfg")
        user_base, sites = _user_sites()
        if sites:
            found[real(user_base)] = [str(site.relative_to(user_base)) for site in sites]
        return {place: parts for place, parts in found.items() if not place.is_relative_to(root)}

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        return installed.releases(root, directory, files)

    def has_recorded_hash(self, path: str) -> bool:
        return installed.is_in_a_package(path)

    def is_install_target(self, path: str) -> bool:
        return path == "venv" or path.rpartition("/")[2] == ".venv"

    def environment_parts(self, location: str, names: Container[str], *, ignored: bool) -> frozenset[str]:
        # It takes more than a marker file to turn a directory of source into a virtualenv.
        if "pyvenv.cfg" in names and (
            ignored or ("lib" in names and os.path.lexists(f"{location}/bin/python"))
        ):
            return _VIRTUALENV_PARTS
        return frozenset()

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        return installed.unexplained(change)


def _user_sites() -> tuple[Path, list[Path]]:
    """Where `pip install --user` puts packages."""
    base = directory_from("PYTHONUSERBASE", Path.home() / ".local")
    return base, list(base.glob("lib/python3*/site-packages")) if os.path.isdir(base) else []


def _own_virtualenvs(root: Path) -> list[Path]:
    """An activated one comes first."""
    activated = [Path(entry).parent for entry in os.get_exec_path() if Path(entry).is_relative_to(root)]
    candidates = dict.fromkeys([*activated, *(root / name for name in _USUAL_NAMES)])
    return [venv for venv in candidates if os.path.isfile(venv / "pyvenv.cfg")]


def _poetry(root: Path) -> list[Path]:
    """Those filed under the project's path: the one that `poetry env use` chose, then the newest Python's."""
    cache = directory_from("XDG_CACHE_HOME", Path.home() / ".cache") / "pypoetry"
    home = directory_from(
        "POETRY_VIRTUALENVS_PATH", directory_from("POETRY_CACHE_DIR", cache) / "virtualenvs"
    )
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(real(root))).digest()).decode()[:8]
    chosen = re.findall(rf'''-{mark}"?\]\s+minor = "([\d.]+)"''', read_following_links(home / "envs.toml"))
    versions = {venv: venv.name.rpartition("-py")[2] for venv in home.glob(f"*-{mark}-py*")}
    return sorted(
        versions, key=lambda v: (versions[v] in chosen, len(versions[v]), versions[v]), reverse=True
    )


def _pipenv(root: Path) -> Iterator[Path]:
    data = directory_from("XDG_DATA_HOME", Path.home() / ".local/share")
    for note in sorted(directory_from("WORKON_HOME", data / "virtualenvs").glob("*/.project")):
        if read_following_links(note).strip() in (str(root), str(real(root))):
            yield note.parent
