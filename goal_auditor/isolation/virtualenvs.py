"""The virtualenv that Poetry or Pipenv keeps for a project, outside it. Both file it under the project's path."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.isolation.hostpaths import read_small
from goal_auditor.system.paths import directory_from, is_inside, real


def managed_environment(root: Path) -> Path | None:
    """None if the user has activated an environment, which is then the one that they mean."""
    if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base":
        return None
    found = (*_poetry(root), *_pipenv(root))
    return next(
        (venv for venv in found if os.path.isfile(venv / "pyvenv.cfg") and not is_inside(venv, root)), None
    )


def _poetry(root: Path) -> list[Path]:
    """The one that `poetry env use` chose, then the newest Python's."""
    cache = directory_from("XDG_CACHE_HOME", Path.home() / ".cache") / "pypoetry"
    home = directory_from(
        "POETRY_VIRTUALENVS_PATH", directory_from("POETRY_CACHE_DIR", cache) / "virtualenvs"
    )
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(real(root))).digest()).decode()[:8]
    chosen = re.findall(rf'''-{mark}"?\]\s+minor = "([\d.]+)"''', read_small(home / "envs.toml"))
    versions = {venv: venv.name.rpartition("-py")[2] for venv in home.glob(f"*-{mark}-py*")}
    return sorted(
        versions, key=lambda v: (versions[v] in chosen, len(versions[v]), versions[v]), reverse=True
    )


def _pipenv(root: Path) -> Iterator[Path]:
    data = directory_from("XDG_DATA_HOME", Path.home() / ".local/share")
    for note in sorted(directory_from("WORKON_HOME", data / "virtualenvs").glob("*/.project")):
        if read_small(note).strip() in (str(root), str(real(root))):
            yield note.parent
