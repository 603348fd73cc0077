"""The user's downloaded packages, which an offline build needs. Credentials lie beside them."""

import json
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.core.tree import Content
from goal_auditor.isolation.hostpaths import read_small
from goal_auditor.system.paths import directory_from

HOME = "/tmp/.home"


@dataclass
class Caches:
    mounts: list[Path] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, Content] = field(default_factory=dict)


def package_caches() -> Caches:
    home, caches = Path.home(), Caches()
    gopath = Path(os.environ.get("GOPATH", "").partition(os.pathsep)[0] or home / "go")
    cache_home = directory_from("XDG_CACHE_HOME", home / ".cache")
    for name, default in [
        ("GOMODCACHE", gopath / "pkg/mod"),
        ("COREPACK_HOME", cache_home / "node/corepack"),
    ]:
        if os.path.isdir(directory := directory_from(name, default)):
            caches.mounts.append(directory)
            caches.env[name] = str(directory)

    user_base = directory_from("PYTHONUSERBASE", home / ".local")
    if os.path.isdir(user_base) and (sites := list(user_base.glob("lib/python3*/site-packages"))):
        caches.mounts += sites
        caches.env["PYTHONUSERBASE"] = str(user_base)

    # Cargo writes locks in its home, so it gets one of its own that links to the user's downloads.
    cargo = directory_from("CARGO_HOME", home / ".cargo")
    for name in ("registry", "git"):
        if os.path.isdir(cargo / name):
            caches.mounts.append(cargo / name)
            caches.files[f"{HOME}/.cargo/{name}"] = Content(os.fsencode(cargo / name), "symlink")
    if mirrors := _cargo_mirrors(read_small(cargo / "config.toml") or read_small(cargo / "config")):
        caches.files[f"{HOME}/.cargo/config.toml"] = Content(mirrors.encode())
    return caches


def _cargo_mirrors(config: str) -> str:
    """Cargo files downloads under their registry's address, so it must know the user's mirrors."""
    try:
        tables = tomllib.loads(config)
        return "".join(
            f"{table}.{json.dumps(name)}.{key} = {json.dumps(value)}\n"
            for table in ("source", "registries")
            for name, entry in tables.get(table, {}).items()
            for key, value in entry.items()
            if key in ("replace-with", "registry", "index") and not {"@", "?"} & set(value)
        )
    except (tomllib.TOMLDecodeError, AttributeError, TypeError):
        return ""
