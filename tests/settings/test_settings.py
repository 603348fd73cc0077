"""Precedence, and one clear warning for each bad value."""

import json
import os

import pytest

from goal_auditor.core.errors import UsageError
from goal_auditor.settings import Settings, agent_dir, load_settings
from goal_auditor.settings.validation import redacted
from tests.support.cli import cli


@pytest.fixture
def file(user_dirs):
    return user_dirs / "pi" / "goal-auditor.json"


def test_defaults():
    loaded = load_settings(None)
    settings = loaded.settings
    assert (settings.timeout_ms, settings.idle_timeout_ms, settings.min_confidence) == (900_000, 120_000, 0.7)
    assert (settings.max_turns, settings.max_audits, settings.max_stalled_turns) == (50, 20, 5)
    assert set(loaded.sources.values()) == {"default"} and not loaded.warnings


def test_flag_beats_environment_beats_project_beats_file(file, monkeypatch, tmp_path):
    file.write_text(json.dumps({"setup": "file", "projects": {str(tmp_path): {"setup": "project"}}}))
    assert load_settings(None).settings.setup == "file"
    assert load_settings(tmp_path).settings.setup == "project"
    monkeypatch.setenv("PI_GOAL_AUDITOR_SETUP", "env")
    assert load_settings(tmp_path, {"setup": None}).settings.setup == "env"
    loaded = load_settings(tmp_path, {"setup": "flag"})
    assert (loaded.settings.setup, loaded.sources["setup"]) == ("flag", "flag")


@pytest.mark.parametrize(
    ("name", "text", "field", "value"),
    [
        ("PI_GOAL_AUDITOR_MODEL", "4", "model", "4"),
        ("PI_GOAL_AUDITOR_THINKING_LEVEL", "xhigh", "thinking_level", "xhigh"),
        ("PI_GOAL_AUDITOR_TIMEOUT_MS", " 0 ", "timeout_ms", 0),
        ("PI_GOAL_MAX_EMPTY_CONTINUATIONS", "7", "max_empty_continuations", 7),
        ("PI_GOAL_MAX_CONSECUTIVE_AUDIT_REJECTIONS", "1", "max_consecutive_audit_rejections", 1),
        ("PI_GOAL_MAX_COST_USD", "2.50", "max_cost_usd", 2.5),
        ("PI_GOAL_MAX_COST_USD", "2", "max_cost_usd", 2),
        ("PI_GOAL_AUDITOR_MOUNTS", "/a:/b", "mounts", ["/a", "/b"]),
        ("PI_GOAL_AUDITOR_TIMEOUT_MS", "", "timeout_ms", 900_000),
    ],
)
def test_variables(monkeypatch, name, text, field, value):
    monkeypatch.setenv(name, text)
    loaded = load_settings(None)
    assert getattr(loaded.settings, field) == value and not loaded.warnings


@pytest.mark.parametrize("text", ["15m", "true", "-1", "0.5", "1e3", "1_000", "٣", "9" * 40])
def test_a_bad_variable_falls_to_the_file(file, monkeypatch, text):
    file.write_text('{"timeoutMs": 5}')
    monkeypatch.setenv("PI_GOAL_AUDITOR_TIMEOUT_MS", text)
    loaded = load_settings(None)
    assert (loaded.settings.timeout_ms, loaded.sources["timeoutMs"]) == (5, "file")
    (warning,) = loaded.warnings
    assert "PI_GOAL_AUDITOR_TIMEOUT_MS" in warning and text in warning


@pytest.mark.parametrize("value", [True, "15m", "15", -1, 0.5, [], {}, float("nan")])
def test_a_bad_value_is_ignored_alone(file, value):
    file.write_text(json.dumps({"timeoutMs": value, "maxTurns": 7}))
    loaded = load_settings(None)
    assert (loaded.settings.timeout_ms, loaded.settings.max_turns) == (900_000, 7)
    (warning,) = loaded.warnings
    assert "timeoutMs" in warning


def test_a_bad_nested_value_is_ignored_alone(file):
    verifier = {
        "mode": "challenger",
        "vetoFloor": 7,
        "trigger": {"confidenceAbove": "x", "confidenceBelow": 0.9},
    }
    projects = {"/p": {"checks": "make", "knownFailures": ["t"]}, "relative": {}}
    file.write_text(json.dumps({"verifier": verifier, "projects": projects}))
    loaded = load_settings(None)
    kept = loaded.settings.verifier
    assert (kept.role, kept.veto_floor, kept.trigger.band) == ("independent", 0.6, (-1, 0.9))
    assert loaded.settings.projects["/p"].known_failures == ["t"]
    names = ["verifier.vetoFloor", "verifier.trigger.confidenceAbove", '["/p"].checks', "relative"]
    assert all(name in warning for name, warning in zip(names, loaded.warnings, strict=True))


def test_an_unknown_name_suggests_the_nearest(file, monkeypatch):
    file.write_text('{"thinking_level": "low"}')
    monkeypatch.setenv("PI_GOAL_AUDITOR_TIMEOUT", "5")
    key, variable = load_settings(None).warnings
    assert '"thinkingLevel"' in key and "PI_GOAL_AUDITOR_TIMEOUT_MS" in variable


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'{\n  "maxTurns": 7,\n}', "a comma after the last item"),
        (b'{\n  // few\n  "maxTurns": 7}', "line 2, column 3: JSON has no comments"),
        ("{“maxTurns”: 7}".encode(), "straight double quotes"),
        (b"\n [1]", "line 2, column 2"),
        (b"", "line 1, column 1"),
        (b'{"model": "caf\xe9"}', "line 1, column 15: not UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b" " * 2_000_000, "1 MiB"),
    ],
    ids=["comma", "comment", "quotes", "array", "empty", "latin-1", "deep", "huge"],
)
def test_a_file_that_is_no_object_is_ignored_whole_and_left_alone(file, data, said):
    file.write_bytes(data)
    loaded = load_settings(None)
    (warning,) = loaded.warnings
    assert said in warning and str(file) in warning
    assert loaded.settings.max_turns == 50 and file.read_bytes() == data


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"maxTurns": "7"}', 'maxTurns is "7", but should be a whole number, without quotes.'),
        ('{"maxTurns": 0}', "maxTurns is 0, but should be at least 1."),
        ('{"minConfidence": 80}', "minConfidence is 80, but should be at most 1."),
        ('{"verifier": {"required": "true"}}', "should be true or false, without quotes."),
        ('{"mounts": "/data"}', 'should be a list, in the form ["…"].'),
        ('{"setup": ["TOKEN=hush make"]}', 'setup is ["TOKEN=*** make"], but should be text in quotes.'),
        ('{"model": "a", "model": "b"}', '"model" is there more than once, and only the last counts.'),
    ],
)
def test_a_warning_says_what_to_write(file, text, said):
    file.write_text(text)
    (warning,) = load_settings(None).warnings
    assert warning.endswith(said)


def test_a_variable_without_its_middle_is_noticed_and_another_programs_is_not(monkeypatch):
    monkeypatch.setenv("PI_GOAL_MODEL", "x")
    monkeypatch.setenv("PI_GOAL_COLOUR", "x")
    (warning,) = load_settings(None).warnings
    assert warning.endswith("PI_GOAL_MODEL; the nearest is PI_GOAL_AUDITOR_MODEL.")


@pytest.mark.parametrize(
    "command",
    [
        "DB_PASSWORD='hush hush' make",
        "tool --api-key hush --quiet",
        "tool --token=hush",
        'curl -H "Authorization: Bearer hush" x',
        "curl -H 'X-Api-Key: hush' x",
        "pip install -i https://me:p@hush@example.invalid/simple x",
    ],
)
def test_secrets_in_commands_are_masked(command):
    assert "hush" not in redacted(command) and "***" in redacted(command)
    assert redacted("pytest -k token --keyword x") == "pytest -k token --keyword x"


def test_a_fifo_does_not_hang(file):
    os.mkfifo(file)
    assert "not a regular file" in load_settings(None).warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_as_windows_saves_them(file, encoding):
    file.write_bytes('{\r\n"model": "é", "timeoutMs": 9e5}\r\n'.encode(encoding))
    loaded = load_settings(None)
    assert (loaded.settings.model, loaded.sources["timeoutMs"], loaded.warnings) == ("é", "file", ())


def test_the_config_directory_is_the_fallback(file, user_dirs):
    fallback = user_dirs / "config" / "goal-auditor" / "goal-auditor.json"
    fallback.parent.mkdir()
    fallback.write_text('{"maxTurns": 2, "maxAudits": 2}')
    assert load_settings(None).settings.max_turns == 2
    file.write_text('{"maxTurns": 1}')
    settings = load_settings(None).settings
    assert (settings.max_turns, settings.max_audits) == (1, 20)


def test_the_project_has_no_say(tmp_path, monkeypatch, file):
    (tmp_path / ".pi").mkdir()
    (tmp_path / ".env").write_text("PI_GOAL_MAX_TURNS=1\n")
    for planted in (tmp_path / "goal-auditor.json", tmp_path / ".pi" / "goal-auditor.json"):
        planted.write_text('{"maxTurns": 1}')
    monkeypatch.chdir(tmp_path)
    assert load_settings(tmp_path).settings.max_turns == 50

    file.symlink_to(tmp_path / "goal-auditor.json")
    assert load_settings(None).settings.max_turns == 1
    assert load_settings(tmp_path).settings.max_turns == 50

    monkeypatch.setenv("PI_CODING_AGENT_DIR", ".pi")
    loaded = load_settings(tmp_path)
    assert loaded.settings.max_turns == 50 and "inside the audited project" in loaded.warnings[0]
    assert agent_dir(tmp_path) is None


def test_a_link_that_passes_through_the_project_is_not_read(tmp_path, user_dirs, file):
    (user_dirs / "real.json").write_text('{"maxTurns": 1}')
    (tmp_path / "hop").symlink_to(user_dirs / "real.json")
    file.symlink_to(tmp_path / "hop")
    assert load_settings(tmp_path).settings.max_turns == 50


def test_untrusted_makes_a_bad_setting_an_error(monkeypatch):
    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "0")
    with pytest.raises(UsageError, match="PI_GOAL_MAX_TURNS"):
        load_settings(None, strict=True)


def test_stored_settings_ignore_the_environment(monkeypatch, file):
    file.write_text('{"verifier": {"required": true}, "maxTurns": 4}')
    stored = load_settings(None).settings.model_dump_json(by_alias=True)
    monkeypatch.setenv("PI_GOAL_AUDITOR_MODEL", "weak")
    monkeypatch.setenv("model", "weak")
    restored = Settings.model_validate_json(stored)
    assert (restored.model, restored.max_turns, restored.verifier.required) == (None, 4, True)


def test_config_prints_values_and_sources_and_no_secret(file, tmp_path):
    file.write_text(
        '{"maxTurns": 9, "setup": "NPM_TOKEN=hush pip install -i https://me:hush@example.invalid x"}'
    )
    env = {"PI_GOAL_MAX_AUDITS": "4", "ANTHROPIC_API_KEY": "hush", "PI_GOAL_AUDITOR_TIMEOUT_MS": "15m"}
    done = cli("config", "--json", "--sandbox", "docker", cwd=tmp_path, env=env)
    assert done.code == 0 and "hush" not in done.stdout and done.stderr.count("warning") == 1
    assert [done.json[key] for key in ("sandbox", "maxAudits", "maxTurns", "timeoutMs")] == [
        {"value": "docker", "source": "flag"},
        {"value": 4, "source": "env"},
        {"value": 9, "source": "file"},
        {"value": 900_000, "source": "default"},
    ]
