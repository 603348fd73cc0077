"""What a project says that it needs: the servers in its Compose file, and the variables in `.env.example`.

These are only hints. They explain a failure and shape the setting that `doctor` proposes, and nothing in them
takes effect until the user has put it in the settings. So a line that cannot be read is a note, not an error.
"""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from goal_auditor.core.text import decode, one_line
from goal_auditor.core.tree import Tree
from goal_auditor.languages.manifests import MAX_DEPTH, table

MAX_FILE_BYTES = 1024 * 1024

_COMPOSE_FILE = re.compile(r"(?:^|/)(?:docker-)?compose(?:[.-][\w.-]+)?\.ya?ml$", re.IGNORECASE)
_EXAMPLE_FILE = re.compile(
    r"(?:^|/)(?:\.?env(?:\.\w+)?[._-](?:example|sample|template|dist)|(?:example|sample)\.env)$",
    re.IGNORECASE,
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(r"\$\{(\w+)(?::?-([^{}]*)|:?\?[^{}]*)?\}")


@dataclass(frozen=True)
class Server:
    """A kind of server that tests often need."""

    name: str
    title: str
    port: int
    words: str
    """A pattern for its name in an image's name or in a client's error."""
    ready: str = ""
    """Empty for a built-in service."""


SERVERS = (
    Server("postgres", "PostgreSQL", 5432, r"postg(?:res|is)|pgvector|timescale|psycopg|asyncpg|PGSQL"),
    Server("redis", "Redis", 6379, r"redis|valkey"),
    Server("mysql", "MySQL", 3306, r"mysql|mariadb", "mysqladmin ping -h 127.0.0.1 || mariadb-admin ping"),
    Server("mongo", "MongoDB", 27017, r"mongo", "mongosh --quiet --eval 'db.version()'"),
    Server("rabbitmq", "RabbitMQ", 5672, r"rabbitmq|amqp", "rabbitmq-diagnostics -q check_port_connectivity"),
    Server("memcached", "memcached", 11211, r"memcache", "bash -c ': </dev/tcp/127.0.0.1/11211'"),
    Server("elasticsearch", "Elasticsearch", 9200, r"(?:elastic|open)search", "curl -fs localhost:9200"),
)


@dataclass(frozen=True)
class ComposeService:
    name: str
    """Also the host name by which the project's other containers reach it."""
    server: Server
    image: str
    env: Mapping[str, str]
    published_port: str | None = None


@dataclass
class Hints:
    variables: dict[str, str] = field(default_factory=dict)
    """With the example's values."""
    services: list[ComposeService] = field(default_factory=list)
    container_env: dict[str, str] = field(default_factory=dict)
    """What the Compose file gives the project's own containers."""
    notes: list[str] = field(default_factory=list)


def read_hints(tree: Tree) -> Hints:
    """Of two files that name the same thing, the one nearer the top and with the plainer name counts."""
    hints = Hints()
    paths = [path for path in tree.entries if path.count("/") <= MAX_DEPTH]
    for pattern, read in ((_EXAMPLE_FILE, _read_example), (_COMPOSE_FILE, _read_compose)):
        for path in sorted(filter(pattern.search, paths), key=lambda path: (path.count("/"), len(path))):
            text = _text(tree, path, hints)
            if text:
                read(text, one_line(path), hints)
    return hints


def _text(tree: Tree, path: str, hints: Hints) -> str:
    if tree.entries[path].mode == "symlink":
        return ""
    try:
        return decode(tree.content(path).data[:MAX_FILE_BYTES])
    except UnicodeDecodeError:
        hints.notes.append(f"{one_line(path)} is not UTF-8 text, so it gave no hint.")
        return ""


def _read_example(text: str, path: str, hints: Hints) -> None:
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        if binding.key and _NAME.fullmatch(binding.key):
            value = binding.value or ""
            if not source.partition("=")[2].lstrip().startswith("'"):
                value = _expanded(value, hints.variables)
            hints.variables.setdefault(binding.key, value)
        elif binding.error or binding.key:
            line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            hints.notes.append(f"Line {line} of {path} is not NAME=VALUE, so it gave no hint.")


def _expanded(value: str, variables: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda found: variables.get(found[1]) or found[2] or "", value)[:10_000]


def _read_compose(text: str, path: str, hints: Hints) -> None:
    import yaml

    class Loader(yaml.SafeLoader):
        """Compose has tags of its own, such as `!reset`."""

    Loader.add_multi_constructor("!", lambda loader, suffix, node: None)
    try:
        services = table(yaml.load(text, Loader), "services")
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        hints.notes.append(f"{path} is not valid YAML, so it gave no hint: {one_line(str(error))}")
        return
    if not services:
        hints.notes.append(f"{path} has no `services`, so it gave no hint.")
    for name, given in services.items():
        env = _environment(table(given).get("environment"), hints.variables)
        image = _expanded(_scalar(table(given).get("image")), hints.variables)
        server = _server_in(image)
        if server is None:
            if "build" in table(given):
                hints.container_env = env | hints.container_env
        elif all(known.server != server for known in hints.services):
            port = _published_port(table(given).get("ports"), server, hints.variables)
            hints.services.append(ComposeService(str(name), server, image, env, port))


def _server_in(image: str) -> Server | None:
    name = image.rpartition("/")[2].partition(":")[0]
    # Tools that only look at a server are named after it.
    if re.search(r"admin|exporter|express|commander|insight|backup|rest$", name):
        return None
    for server in SERVERS:
        if re.search(server.words, name, re.IGNORECASE):
            return server
    return None


def _scalar(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return str(value)
    return ""


def _environment(given: object, variables: Mapping[str, str]) -> dict[str, str]:
    """It is a table, or a list of NAME=VALUE. A name alone takes its value from `.env`."""
    pairs = list(table(given).items())
    if isinstance(given, list):
        for line in map(_scalar, given):
            pairs.append((line.partition("=")[0], line.partition("=")[2]))
    env = {}
    for name, value in pairs:
        text = re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", _scalar(value))
        text = _expanded(text, variables) or variables.get(name, "")
        if text and _NAME.fullmatch(str(name)):
            env[name] = text
    return env


def _published_port(ports: object, server: Server, variables: Mapping[str, str]) -> str | None:
    for port in ports if isinstance(ports, list) else ():
        text = _scalar(port) or f"{table(port).get('published')}:{table(port).get('target')}"
        match = re.search(rf"(?:^|:)(\d+):{server.port}(?:/tcp)?$", _expanded(text, variables))
        if match:
            return match[1]
    return None
