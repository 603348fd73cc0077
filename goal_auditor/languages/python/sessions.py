"""tox and nox, which keep a project's packages in environments of their own.

Both would install from the network, and a box has none. So one environment that the user has already made,
under `.tox` or `.nox`, is treated as the project's virtualenv: it is shown, watched and put on the PATH.
That happens only where the user's ordinary environment is not meant to run the tests.

Such an environment holds a copy of the project, as old as its last use. Tests that imported it would say
nothing about a change, so in a box the copy is replaced by links to the source.
"""

import csv
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.manifests import read_toml, table
from goal_auditor.languages.paths import join
from goal_auditor.system.files import read_small
from goal_auditor.system.paths import real

HOMES = (".tox", ".nox")
ANY_PYTHON = "tox run -e py"

_PLACES = (".[tn]ox", "*/.[tn]ox", "*/*/.[tn]ox")
_FOR_TESTS = re.compile(r"(?:py|pypy|cpython)?[\d.]*(?:-|$)|(?:unit|py)?_?tests?(?:-|$)|unit(?:-|$)")
_FOR_OTHER_WORK = re.compile(
    r"lint|docs?\b|typ(?:e|ing)|mypy|pyright|flake|ruff|black|isort|style|format|fmt|fix|pep8|commit"
    r"|report|clean|build|pkg|package|release|publish|bench|\bdev\b|^\."
)
_SESSION = re.compile(
    r"^@(?:\w+\.)?session\b(?P<options>(?:(?!^def )[\s\S])*)^def (?P<name>\w+)", re.MULTILINE
)
_TESTENV = re.compile(r"^\[testenv\]\s*$((?:(?!^\[)[\s\S])*)", re.MULTILINE)
_PREPARES = re.compile(r"\b(?:set_?env|change_?dir|commands_pre)\b")
_SOURCE_FOLDERS = ("src", ".", "lib", "python")
_MAX_RECORD_BYTES = 16 * 1024**2


def environment_for_tests(folder: Path) -> Path | None:
    """The environment of tox's or nox's in which the tests of the project at `folder` are to run."""
    found = []
    for home in HOMES:
        for config in folder.glob(f"{home}/*/pyvenv.cfg"):
            is_own = real(config.parent) == real(folder) / home / config.parent.name
            if is_own and not _FOR_OTHER_WORK.search(config.parent.name):
                found.append(config.parent)
    if not found or _has_ordinary_environment(folder):
        return None
    return max(found, key=_preference)


def folders_that_use_them(root: Path) -> list[Path]:
    homes = [home for pattern in _PLACES for home in root.glob(pattern)]
    return [folder for folder in sorted({home.parent for home in homes}) if environment_for_tests(folder)]


def _preference(environment: Path) -> tuple[bool, list[int], str]:
    """One that is named for tests, and then the one with the newest versions."""
    name = environment.name
    return bool(_FOR_TESTS.match(name)), list(map(int, re.findall(r"\d+", name))), str(environment)


def _has_ordinary_environment(folder: Path) -> bool:
    """One that holds tox or nox, and no pytest, is only there to start them."""
    candidates = [folder / name for name in (".venv", "venv", "env")]
    if os.environ.get("VIRTUAL_ENV"):
        candidates.append(Path(os.environ["VIRTUAL_ENV"]))
    for venv in candidates:
        if os.path.isfile(venv / "pyvenv.cfg") and not {*HOMES} & {*real(venv).parts}:
            starts_them = os.path.exists(venv / "bin/tox") or os.path.exists(venv / "bin/nox")
            if os.path.exists(venv / "bin/pytest") or not starts_them:
                return True
    return False


def command_for_tests(tree: Tree, root: Path, folder: str) -> tuple[str, str] | None:
    """The tool and its command, if the tests are to be started through tox or nox."""
    environment = None
    if folder.count("/") < len(_PLACES) - 1:
        environment = environment_for_tests(root / folder)
    settings = _tox_settings(tree, folder)
    if environment and environment.parent.name == ".nox":
        session = _nox_session(tree.text(join(folder, "noxfile.py")) or "", environment.name)
        if session:
            programs = shlex.quote(f".nox/{environment.name}/bin")
            return "nox", f'PATH="$PWD"/{programs}:"$PATH" nox --no-venv --no-install -s {session}'
    elif environment and settings is not None:
        return "tox", f"tox run -e {shlex.quote(environment.name)}"
    if not settings or "commands" not in settings or _has_ordinary_environment(root / folder):
        return None
    if _PREPARES.search(settings) or not re.search(r"pytest|py\.test|unittest", settings):
        return "tox", ANY_PYTHON
    return None


def tox_runs_tests(tree: Tree, folder: str) -> bool:
    """For a project none of whose files is named like a test."""
    return "test" in (_tox_settings(tree, folder) or "").partition("commands")[2]


def how_to_install(tree: Tree, folder: str) -> str | None:
    """The command by which the user makes an environment for the tests."""
    if _tox_settings(tree, folder) is not None:
        return f"{ANY_PYTHON} --notest"
    if join(folder, "noxfile.py") in tree:
        return "nox --install-only"
    return None


def _tox_settings(tree: Tree, folder: str) -> str | None:
    """What all of tox's environments share, as text. None if the project does not use tox."""
    in_pyproject = table(read_toml(tree, join(folder, "pyproject.toml")), "tool", "tox")
    texts = [tree.text(join(folder, name)) or "" for name in ("tox.ini", "setup.cfg")]
    for text in (*texts, str(in_pyproject.get("legacy_tox_ini", ""))):
        if re.search(r"^\[(?:testenv|tox)\b", text, re.MULTILINE):
            return "".join(_TESTENV.findall(text))
    for settings in (in_pyproject, read_toml(tree, join(folder, "tox.toml"))):
        if settings:
            return str(table(settings, "env_run_base"))
    return None


def _nox_session(noxfile: str, directory: str) -> str | None:
    """nox names a directory after its session, and adds the Python's version and any parameters."""
    fitting = []
    for session in _SESSION.finditer(noxfile):
        renamed = re.search(r"""\bname=["']([\w-]+)["']""", session["options"])
        name = renamed[1] if renamed else session["name"]
        if f"{directory}-".startswith(f"{name.lower()}-"):
            fitting.append(name)
    return max(fitting, key=len, default=None)


def installed_copies(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each package or module of the project in its environments, with the source that it was copied from.

    Where no source is found, the place given does not exist, and the tests fail to import it.
    """
    for home in HOMES:
        for origin in sorted(folder.glob(f"{home}/*/lib/*/site-packages/*.dist-info/direct_url.json")):
            if _is_copy_of(origin, folder):
                for name in _top_names(origin.with_name("RECORD")):
                    yield origin.parent.parent / name, _source_of(name, origin, folder)


def _is_copy_of(origin: Path, folder: Path) -> bool:
    """A wheel that the project keeps in a folder of its own is a dependency like any other."""
    text = read_small(origin)
    if re.search(r'"editable": *true', text):
        return False
    is_built_here = re.search(r'"file:[^"]*/\.[tn]ox/', text)
    return bool(is_built_here) or ('"dir_info"' in text and real(folder).as_uri() in text)


def _top_names(record: Path) -> list[str]:
    names = set()
    for row in csv.reader(read_small(record, _MAX_RECORD_BYTES).replace("\0", "").splitlines()):
        if row and row[0].endswith(".py") and re.match(r"\w+(?:/|\.py$)", row[0]):
            names.add(row[0].partition("/")[0])
    return sorted(name for name in names if not name.startswith(("__editable__", "_editable_impl")))


def _source_of(name: str, origin: Path, folder: Path) -> Path:
    """A project in a subfolder is installed from there."""
    bases = [folder]
    for inner in re.findall(rf'"{re.escape(real(folder).as_uri())}/(\w[\w/-]*)"', read_small(origin)):
        bases.insert(0, folder / inner)
    for base in bases:
        for source in _SOURCE_FOLDERS:
            if os.path.lexists(base / source / name):
                return base / source / name
    return folder / name
