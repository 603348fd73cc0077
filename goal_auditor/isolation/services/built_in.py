"""PostgreSQL and Redis: where their programs are, how they start, and the variables that lead to them.

Each takes its port, user and database from the variables that the user has set, so that a project's own
`DATABASE_URL` works as it is.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from goal_auditor.core.services import Service
from goal_auditor.system.paths import find_program, real, search_path

IMAGES = {"postgres": "postgres:17", "redis": "redis:7"}
PACKAGES = {"postgres": "postgresql", "redis": "redis-server"}
DATA = "/tmp/data"
NOBODY = 65534
"""The user that a server runs as. PostgreSQL refuses root, and any user without a name."""

_PROGRAMS = {"postgres": "initdb", "redis": "redis-server"}
_OFF_THE_PATH = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "usr/local/pgsql/bin")
_URLS = {
    "postgres": ("DATABASE_URL", ("postgres", "postgis", "psql", "pgsql")),
    "redis": ("REDIS_URL", ("redis",)),
}
# Nothing need survive a crash, and the data lies in memory.
_POSTGRES_SETTINGS = (
    *("fsync=off", "full_page_writes=off", "synchronous_commit=off", "max_wal_size=64MB"),
    *("listen_addresses=localhost", "unix_socket_directories=/tmp"),
)


@dataclass(frozen=True)
class ServerPlan:
    """How to start a server in its side box."""

    command: str
    ready: str
    offers: Mapping[str, str] = field(default_factory=dict)
    """The variables that lead a program to the server."""
    prepare: str | None = None
    """A slow command that fills `DATA`. What it makes for the first box is copied to the others."""


def host_program(name: str, root: Path) -> Path | None:
    """The server's program on the user's PATH, or else where a distribution keeps its newest version."""
    others = [directory for pattern in _OFF_THE_PATH for directory in Path("/").glob(pattern)]
    others.sort(key=lambda directory: list(map(int, re.findall(r"\d+", str(directory)))), reverse=True)
    on_path = [directory for directory in search_path(root) if directory.name != "shims"]
    program = find_program(_PROGRAMS[name], root, [*on_path, *others])
    if program is None:
        return None
    return real(program).with_name(program.name)


def server_plan(service: Service, user_env: Mapping[str, str]) -> ServerPlan:
    env = {**service.env, **user_env}
    url = _local_url(service.name, env) or urlsplit("")
    if service.name == "postgres":
        return _postgres(env, url, service.ready)
    return _redis(url, service.ready)


def about_other_hosts(services: Sequence[Service], user_env: Mapping[str, str]) -> list[str]:
    """A warning for each variable of the user's that leads past a built-in service."""
    warnings = []
    for service in services:
        env = {**service.env, **user_env}
        if service.is_built_in and _URLS[service.name][0] in env and not _local_url(service.name, env):
            warnings.append(
                f"{_URLS[service.name][0]} does not lead to the service {service.name}, and the sandbox reaches "
                "no other host. Leave it out, or make its host localhost."
            )
    return warnings


def _local_url(name: str, env: Mapping[str, str]) -> SplitResult | None:
    variable, schemes = _URLS[name]
    with suppress(ValueError):
        url = urlsplit(env.get(variable, ""))
        is_local = url.hostname in (None, "localhost", "127.0.0.1", "::1", name)
        if url.scheme.startswith(schemes) and is_local and url.port != 0:
            return url
    return None


def _postgres(env: Mapping[str, str], url: SplitResult, ready: str | None) -> ServerPlan:
    user = unquote(url.username or "") or env.get("PGUSER") or env.get("POSTGRES_USER") or "postgres"
    database = unquote(url.path[1:]) or env.get("PGDATABASE") or env.get("POSTGRES_DB") or user
    port = str(url.port or env.get("PGPORT") or 5432)
    statements = ""
    if user != "postgres":
        statements += f"CREATE ROLE {_identifier(user)} SUPERUSER LOGIN\n"
    if database not in ("postgres", "template1"):
        statements += f"CREATE DATABASE {_identifier(database)} OWNER {_identifier(user)}\n"
    prepare = f"initdb -D {DATA} -U postgres -A trust -E UTF8 --no-sync --wal-segsize=1"
    if statements:
        single_user = f"postgres --single -F -D {DATA} -c exit_on_error=on postgres"
        prepare += f" && printf %s {shlex.quote(statements)} | {single_user}"
    settings = " ".join(f"-c {setting}" for setting in _POSTGRES_SETTINGS)
    return ServerPlan(
        command=f"exec postgres -D {DATA} -p {shlex.quote(port)} {settings}",
        ready=ready or f"pg_isready -h 127.0.0.1 -p {shlex.quote(port)} -U postgres -d postgres",
        offers={
            "DATABASE_URL": f"postgresql://{quote(user, '')}:postgres@127.0.0.1:{port}/{quote(database, '')}",
            "PGHOST": "127.0.0.1",
            "PGPORT": port,
            "PGUSER": user,
            "PGPASSWORD": "postgres",
            "PGDATABASE": database,
        },
        prepare=prepare,
    )


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _redis(url: SplitResult, ready: str | None) -> ServerPlan:
    port, password = url.port or 6379, unquote(url.password or "")
    command = f"exec redis-server --port {port} --save '' --dir /tmp"
    if password:
        command += f" --requirepass {shlex.quote(password)}"
    return ServerPlan(
        command=command,
        ready=ready or f"case $(redis-cli -p {port} ping 2>&1) in *PONG* | *NOAUTH*) ;; *) false ;; esac",
        offers={"REDIS_URL": f"redis://127.0.0.1:{port}/0"},
    )
