"""Variables, services and the settings of one project: how they add up, and the error for each wrong one."""

import json

import pytest

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AuditOptions
from goal_auditor.pipeline import AuditContext
from goal_auditor.settings.validation import redacted
from goal_auditor.settings.variables import parse_env_file


@pytest.fixture
def configured(user_dirs, tmp_path):
    def context(settings=None, root=tmp_path, **flags):
        (user_dirs / "pi" / "goal-auditor.json").write_text(json.dumps(settings or {}))
        return AuditContext.configured(root, AuditOptions(**flags), ignore)

    return context


def test_each_source_adds_to_the_last_and_only_outside_values_are_secrets(configured, tmp_path, monkeypatch):
    for name in "ABCDEF":
        monkeypatch.setenv(name, f"{name} of the host")
    (tmp_path / "vars").write_text("C=C of the env file\nD=D of the env file\nSHORT=1234567\n")
    settings = {
        "env": {"A": "general", "B": "general", "PORT": 8000, "DEBUG": True},
        "passEnv": ["C", "E", "F"],
        "projects": {str(tmp_path): {"passEnv": ["B"], "env": {"E": "of the project"}}},
    }
    context = configured(settings, env=("D=of the flag", "A", "EMPTY="), env_files=(str(tmp_path / "vars"),))
    options = context.sandbox_options
    secrets = {"A": "A of the host", "B": "B of the host", "C": "C of the env file", "F": "F of the host"}
    plain = {"D": "of the flag", "E": "of the project", "PORT": "8000", "DEBUG": "true", "EMPTY": ""}
    assert options.env == {**secrets, **plain, "SHORT": "1234567"}
    assert options.secrets == secrets and not context.notices
    assert "of the host" not in repr(options) + repr(context.variables)


def test_a_projects_settings_follow_it_into_a_worktree(configured, tmp_path):
    main, worktree = tmp_path / "main", tmp_path / "feature"
    (main / ".git/worktrees/feature").mkdir(parents=True)
    worktree.mkdir()
    (worktree / ".git").write_text(f"gitdir: {main}/.git/worktrees/feature\n")
    (main / ".git/worktrees/feature/gitdir").write_text(f"{worktree}/.git\n")
    own = {
        "sandbox": "bubblewrap",
        "memoryMb": 99,
        "checkTimeoutMs": 0,
        "mounts": ["/own"],
        "services": ["Postgres", "redis"],
        "checks": ["make test"],
        "knownFailures": ["t"],
        "contract": "off",
    }
    general = {"memoryMb": 7, "mounts": ["/all"], "services": {"postgres": {"image": "postgis"}}}
    settings = {**general, "projects": {str(main): own}}
    context = configured(settings, worktree, services=("postgres",))
    options, evidence = context.sandbox_options, context.evidence_options
    assert (options.backend, options.memory_mb, context.settings.contract) == ("bubblewrap", 99, "off")
    assert list(map(str, options.mounts)) == ["/all", "/own"]
    assert [(each.name, each.image) for each in options.services] == [
        ("postgres", "postgis"),
        ("redis", None),
    ]
    assert (evidence.checks, evidence.known_failures, evidence.timeout_s) == (["make test"], ["t"], None)
    elsewhere = configured(settings).sandbox_options
    assert (elsewhere.memory_mb, len(elsewhere.mounts), len(elsewhere.services)) == (7, 1, 1)


@pytest.mark.parametrize(
    ("settings", "flags", "said"),
    [
        ({}, {"services": ("postgresql",)}, 'no service "postgresql"; the nearest is postgres'),
        ({"services": ["reddis"]}, {}, 'no service "reddis"; the nearest is redis'),
        ({"services": {"mail": {"comand": "x"}}}, {}, 'no service "mail"'),
        ({"services": {"mail": {"command": "x"}}}, {}, "mail has no `ready`"),
        ({"services": {"../up": {"command": "x", "ready": "y"}}}, {}, '"../up" cannot name a service'),
        ({"services": {"redis": {"env": {"A B": "x"}}}}, {}, '"A B" in the `env` of the service redis'),
        ({}, {"env": ("MY-NAME=hush",)}, '"MY-NAME" in --env is not the name'),
        ({}, {"env": ("",)}, '"" in --env is not the name'),
        ({}, {"env": ("=hush",)}, "not the name of a variable"),
        ({"passEnv": ["A=hush"]}, {}, '"A=…" in `passEnv`'),
        ({}, {"env": ("NOT_SET_HERE",)}, "NOT_SET_HERE is to be passed to the sandbox, but is not set"),
        ({"env": {"PATH": "/x"}}, {}, "sets PATH itself"),
        ({"env": {"A": "a\0b"}}, {}, "value of A holds a NUL"),
        ({}, {"env_files": ("/no/such/file",)}, "--env-file /no/such/file: No such file"),
        ({}, {"env_files": ("/",)}, "--env-file / is not a regular file"),
        ({}, {"env": ("OPENAI_API_KEY",)}, "OPENAI_API_KEY holds a provider's key"),
        ({}, {"env": ("ANTHROPIC_API_KEY=hush",)}, "ANTHROPIC_API_KEY holds a provider's key"),
        ({}, {"env": ("ALIAS",)}, "ALIAS holds a provider's key"),
        ({}, {"env": ("MINE=stored-hush-key-of-pi",)}, "MINE holds a provider's key"),
    ],
)
def test_a_wrong_one_is_named(configured, monkeypatch, user_dirs, settings, flags, said):
    monkeypatch.setenv("OPENAI_API_KEY", "hush-hush-hush")
    monkeypatch.setenv("ALIAS", "Bearer hush-hush-hush")
    stored = {"openai": {"type": "api_key", "key": "stored-hush-key-of-pi"}}
    (user_dirs / "pi" / "auth.json").write_text(json.dumps(stored))
    with pytest.raises(UsageError) as caught:
        configured(settings, **flags)
    assert said in str(caught.value) and "hush" not in str(caught.value)


def test_a_value_of_the_wrong_type_is_ignored_alone(configured):
    context = configured({"env": {"A": ["x"], "B": "b"}, "services": {"redis": True, "postgres": 5}})
    assert context.variables.values == {"B": "b"} and [each.name for each in context.services] == ["redis"]
    assert 'env["A"]' in context.notices[0] and 'services["postgres"]' in context.notices[1]


def test_config_shows_no_secret_variable():
    env = {"SECRET_KEY_BASE": "hush", "URL": "postgres://me:hush@localhost/db", "DEBUG": "1"}
    shown = json.dumps(redacted({"env": env, "services": {"db": {"env": env}}}))
    assert "hush" not in shown and shown.count('"DEBUG": "1"') == 2


ENV_FILE = """\
# A comment

export HOST=localhost
URL=redis://${HOST}:6379/0 # the cache
SPACED = two words
QUOTED="a # b\\n"
LITERAL='${HOME} $1'
EMPTY=
KEY="-----BEGIN
é
-----END"
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_env_file_as_users_save_it(encoding, newline):
    assert parse_env_file(ENV_FILE.replace("\n", newline).encode(encoding), ".env") == {
        "HOST": "localhost",
        "URL": "redis://localhost:6379/0",
        "SPACED": "two words",
        "QUOTED": "a # b\n",
        "LITERAL": "${HOME} $1",
        "EMPTY": "",
        "KEY": "-----BEGIN\né\n-----END",
    }


@pytest.mark.parametrize(
    "line", [b"hush hush", b"hush", b'B="hush', b"B=hush\xe9", b"B=hush${HOME}", b"B: hush"]
)
def test_a_bad_line_is_named_by_its_number_alone(line):
    with pytest.raises(UsageError, match=r"[Ll]ine 3 of --env-file \.env") as caught:
        parse_env_file(b"A=1\n\n" + line + b"\n", ".env")
    assert "hush" not in str(caught.value)
