"""Files that are not the project's own work: caches, secrets and installed dependencies."""

import os
import re
from collections.abc import Container

from goal_auditor.workspace.files import read_small

# All of these are removed from the sandbox, so nothing can hide in one and still run.
_CACHE_DIRECTORIES = frozenset(
    {
        "__pycache__",
        ".hypothesis",
        ".import_linter_cache",
        ".mypy_cache",
        ".nox",
        ".nyc_output",
        ".parcel-cache",
        ".pytest_cache",
        ".ruff_cache",
        ".tox",
        ".turbo",
    }
)
_CACHES_IN_NODE_MODULES = frozenset({".cache", ".tmp", ".vite", ".vite-temp", ".vitest"})
_CACHE_FILES = frozenset({".coverage", ".DS_Store", ".eslintcache", ".stylelintcache", ".testmondata"})
_CACHE_SUFFIXES = (".pyc", ".pyo", ".tsbuildinfo")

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

VIRTUALENV_PARTS = frozenset(
    {"bin", "etc", "include", "lib", "lib64", "man", "share"}
    | {"pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".lock"}
)


def is_cache_directory(parent: str, name: str, siblings: Container[str]) -> bool:
    return (
        name in _CACHE_DIRECTORIES
        # Cargo would run a test binary from here for as long as its timestamp looks fresh.
        or (name == "target" and "Cargo.toml" in siblings)
        or (name in _CACHES_IN_NODE_MODULES and parent.endswith("node_modules/"))
    )


def is_cache_file(name: str) -> bool:
    return name.endswith(_CACHE_SUFFIXES) or name in _CACHE_FILES


def is_secret(location: str, name: str, *, ignored: bool) -> bool:
    """A key may have any name, but ignored files are too many to open without a hint."""
    if _SECRET_NAME.fullmatch(name):
        return True
    suspected = _MAY_HOLD_A_SECRET.fullmatch(name) or (not ignored and "." not in name)
    if not suspected:
        return False
    text = read_small(location, 32 * 1024)
    # A script that merely mentions a key is code, and must stay in view.
    return not text.startswith("#!") and "\0" not in text and bool(_SECRET_TEXT.search(text))


def is_virtualenv(location: str, names: Container[str], *, ignored: bool) -> bool:
    """It takes more than a marker file to turn a directory of source into one."""
    return "pyvenv.cfg" in names and (
        ignored or ("lib" in names and os.path.lexists(f"{location}/bin/python"))
    )
