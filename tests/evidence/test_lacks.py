"""What a failure says that the sandbox lacks, and the setting that is proposed for it."""

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.core.run import AuditOptions
from goal_auditor.core.tree import Tree
from goal_auditor.evidence.checks.diagnostics import errors_in, last_words
from goal_auditor.evidence.checks.hints import read_hints
from goal_auditor.evidence.checks.lacks import Lack, lacks_in
from goal_auditor.pipeline import AuditContext
from goal_auditor.pipeline.provisions import Provisions
from tests.support.projects import write

EXAMPLE = (
    "# Copy to .env\nexport DB_USER=shop\nSECRET_KEY='not so $ecret'\nDEBUG=1\nPAGE_SIZE=20\nUNUSED=1\nMAIL_TOKEN=\n"
    "DATABASE_URL=postgres://${DB_USER}:pw@db:5432/shop\nCACHE_URL=redis://localhost:6380/1\n"
)
COMPOSE = """\
services:
  db:
    image: postgres:16
    environment: [POSTGRES_USER=$DB_USER, "POSTGRES_DB=${DB_NAME:-shop}", PGDATA=/data]
  admin: {image: dpage/pgadmin4-postgres, ports: !reset []}
  cache: {image: "valkey/valkey:8", ports: ["127.0.0.1:6380:6379"]}
  queue: {image: "rabbitmq:4"}
"""
SETTINGS = """\
a = os.environ["SECRET_KEY"], env("DATABASE_URL"), env("CACHE_URL"), env("DEBUG"), env("PAGE_SIZE", 10)
"""
PROJECT = {".env.example": EXAMPLE, "compose.yaml": COMPOSE, "settings.py": SETTINGS}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            'OperationalError: connection to server at "127.0.0.1", port 5432 failed: Connection refused',
            "postgres",
        ),
        ('django.db.utils.OperationalError: could not translate host name "db" to address', "postgres"),
        (
            "redis.exceptions.ConnectionError: Error -3 connecting to x. Temporary failure in name resolution.",
            "redis",
        ),
        ("Error: connect ECONNREFUSED 127.0.0.1:6380", "redis"),
        ("dial tcp 127.0.0.1:3306: connect: connection refused", "mysql"),
        (
            "    connect(('localhost', 5432))\nConnectionRefusedError: [Errno 111] Connection refused",
            "postgres",
        ),
        ('  File "a.py", line 5432, in f\nConnectionRefusedError: [Errno 111] Connection refused', None),
        ("Error: connect ECONNREFUSED 127.0.0.1:3000", None),
        ("Error: getaddrinfo EAI_AGAIN example.invalid", ""),
        ("  File \"<frozen os>\", line 679, in __getitem__\nKeyError: 'API_URL'", "API_URL"),
        ("    prices[code]\nKeyError: 'EUR'", None),
        ("ImproperlyConfigured: Set the API_URL environment variable", "API_URL"),
        ("Error: MAIL_TOKEN is not set", "MAIL_TOKEN"),
        ("Error: FLOUR_KG is not set", None),
        ("NameError: name 'MAIL_TOKEN' is not defined", None),
        ("a.c:3:1: error: MAIL_TOKEN undefined", None),
        ("E   assert 'MAIL_TOKEN is required' in ''", None),
        ("E   mail_token\nE     Field required [type=missing]", "MAIL_TOKEN"),
    ],
)
def test_a_lack_is_told_from_a_bug(tmp_path, output, expected):
    names = [lack.name for lack in lacks_in(output, (), Tree.of(PROJECT), tmp_path)]
    assert names == ([] if expected is None else [expected])


def test_only_a_harmless_file_that_the_host_has_is_a_missing_mount(tmp_path):
    write(tmp_path, {"data/rates.csv": "", ".ssh/id": "", "project/own.txt": ""})
    paths = [tmp_path / name for name in ("data/rates.csv", "data/none", ".ssh/id", "project/own.txt", ".")]
    output = "\n".join(f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'" for path in paths)
    assert [lack.name for lack in lacks_in(output, (), Tree.of({}), tmp_path / "project")] == [str(paths[0])]


@pytest.mark.parametrize(
    ("output", "place"),
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'link/a.py'", "shared"),
        ("cat: ../shared/a.py: No such file or directory", "shared/a.py"),
        ("ModuleNotFoundError: No module named 'a'", "shared/a.py"),
        ("Error: Cannot find module 'a'", "shared"),
    ],
)
def test_a_link_out_of_the_project_is_a_missing_mount(tmp_path, output, place):
    write(tmp_path, {"shared/a.py": ""})
    editable = {".venv/pyvenv.cfg": "", ".venv/lib/python3/site-packages/a.pth": f"{tmp_path}/shared"}
    root = write(tmp_path / "project", {**editable, "node_modules/.keep": ""})
    for link in ("link", "node_modules/a"):
        (root / link).symlink_to(tmp_path / "shared")
    assert [lack.name for lack in lacks_in(output, (), Tree.of({}), root)] == [str(tmp_path / place)]


def cure(root, files, *lacks):
    provisions = Provisions(Tree.of(files), AuditContext.configured(root, AuditOptions(), ignore))
    return provisions.cure_for([Lack(kind, name, "") for kind, name in lacks]), provisions.advice()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_one_lack_brings_all_that_the_project_cannot_do_without(tmp_path, encoding):
    files = PROJECT | {
        name: PROJECT[name].replace("\n", "\r\n").encode(encoding) for name in list(PROJECT)[:2]
    }
    assert cure(tmp_path, files, ("variable", "SECRET_KEY"))[0] == {
        "services": {"postgres": {"env": {"POSTGRES_USER": "shop", "POSTGRES_DB": "shop"}}, "redis": {}},
        "env": {
            "SECRET_KEY": "not so $ecret",
            "DATABASE_URL": "postgres://shop:pw@127.0.0.1:5432/shop",
            "CACHE_URL": "redis://localhost:6379/1",
        },
    }


def test_the_users_values_are_never_printed_and_a_providers_key_never_proposed(tmp_path, monkeypatch):
    for name in ("MAIL_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, f"value of {name}")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hush@db.example.invalid/real")
    names = ("MAIL_TOKEN", "OPENAI_API_KEY", "DATABASE_URL", "NOBODY_HAS_IT")
    proposed, advice = cure(tmp_path, {}, *(("variable", name) for name in names))
    assert proposed == {
        "services": {"postgres": {}},
        "env": {"NOBODY_HAS_IT": "change-me"},
        "passEnv": ["MAIL_TOKEN"],
    }
    assert "cannot be given OPENAI_API_KEY" in advice


def test_another_server_comes_from_its_image(tmp_path):
    proposed, _ = cure(tmp_path, PROJECT, ("service", "rabbitmq"))
    assert proposed["services"]["rabbitmq"].keys() == {"image", "ready"}


def test_a_hint_that_cannot_be_read_is_a_note():
    hints = read_hints(
        Tree.of({".env.example": "A=1\n\nB: 2\n", "compose.yml": "services: [", "compose.yaml": "a"})
    )
    assert hints.variables == {"A": "1"}
    assert [note.partition(", so")[0] for note in hints.notes] == [
        "Line 3 of .env.example is not NAME=VALUE",
        "compose.yml is not valid YAML",
        "compose.yaml has no `services`",
    ]


@pytest.mark.parametrize(
    ("output", "exception"),
    [
        (
            'Traceback (most recent call last):\n  File "{file}", line 3, in f\n    raise ImproperlyConfigured(error)\n'
            "django.core.ImproperlyConfigured: no key\n",
            "django.core.ImproperlyConfigured: no key",
        ),
        (
            "ImportError while loading conftest\n{file}:3: in <module>\n    fail(error)\nE   KeyError: 'A'\n",
            "KeyError: 'A'",
        ),
    ],
)
def test_the_exception_is_quoted_and_not_the_line_above_it(tmp_path, output, exception):
    [error] = errors_in(output.format(file=tmp_path / "a.py"), tmp_path, ".")
    assert (error.file, error.line, error.message) == ("a.py", 3, exception)
    assert last_words(output.format(file="/usr/lib/a.py")) == exception
