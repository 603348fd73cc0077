"""`install` and `uninstall` on files as people keep them."""

import json
import os
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.agents.base.config_files import ConfigFile, edit_json
from goal_auditor.agents.registry import installer
from goal_auditor.core.errors import UsageError
from tests.support.cli import cli
from tests.support.projects import contents, write

SETTINGS = """{
    "model":   "opus", "ratio": 1.50, "name": "Zo\\u00eb and Zoë",
    "permissions": {"allow": ["Bash(ls)"], "deny": []},
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "say done"}]}
        ]
    }
}
"""
CONFIG = """# Mine.
model = "gpt"  # for now

[mcp_servers.docs]
command = 'docs'

[features]
# Keep this on.
web_search = true
"""
FILES = {
    ".claude/settings.json": SETTINGS,
    ".claude.json": '{"numStartups":3,"mcpServers":{"docs":{"command":"docs"}}}',
    ".codex/config.toml": CONFIG,
    ".codex/hooks.json": SETTINGS,
}
SAVED_AS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("    ", "\t"),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PI_GOAL_AUDITOR_SANDBOX", "bubblewrap")
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    return tmp_path


@pytest.mark.parametrize("agent", ["pi", "claude", "codex"])
def test_on_a_bare_home_installing_is_idempotent_and_uninstalling_leaves_no_file(home, agent, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-never-written")
    assert installer(agent).set_up(installed=False) == []
    assert "Updated" in cli("install", agent).stdout
    installed = contents(home)
    assert installed and not any(b"sk-never-written" in body for body in installed.values())
    assert installer(agent).set_up(installed=True) == [] and contents(home) == installed
    assert "Removed" in cli("uninstall", agent).stdout
    assert contents(home) == {}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_the_users_settings_keep_their_very_bytes(home, agent, saved_as):
    before = contents(write(home, {name: SAVED_AS[saved_as](text) for name, text in FILES.items()}))
    installer(agent).set_up(installed=True)
    hooks = home / (".claude/settings.json" if agent == "claude" else ".codex/hooks.json")
    theirs, ours = json.loads(hooks.read_text("utf-8-sig"))["hooks"]["Stop"]
    assert theirs["hooks"][0]["command"] == "say done" and f"hook {agent} stop" in ours["hooks"][0]["command"]
    assert '"model":   "opus", "ratio": 1.50' in hooks.read_text()
    assert (b"\r\n" in (body := hooks.read_bytes())) != (b"\n" in body.replace(b"\r\n", b""))
    assert "# Keep this on." in (home / ".codex/config.toml").read_text()
    installer(agent).set_up(installed=False)
    assert contents(home) == before


@pytest.mark.parametrize(
    "config",
    [
        'mcp_servers = { docs = { command = "docs" } }\nfeatures = { code_mode = true }\n',
        'mcp_servers.docs.command = "docs"\nfeatures.code_mode.enabled = true\nmodel = "gpt"\n',
        '[mcp_servers.docs]\ncommand = "docs"\n[features]\ncode_mode = true\n[mcp_servers.b]\ncommand = "b"',
        '[features.code_mode]\nenabled = true\ndirect_only_tool_namespaces = ["x"]\n'
        '[mcp_servers.docs]\ncommand = "docs"',
    ],
)
def test_every_way_of_writing_a_toml_table_is_understood(home, config):
    path = write(home, {".codex/config.toml": config}) / ".codex/config.toml"
    installer("codex").set_up(installed=True)
    found = tomllib.loads(path.read_text())
    assert {"docs", "goal-auditor"} <= set(found["mcp_servers"]) and found["features"]["code_mode"]["enabled"]
    assert "mcp__goal_auditor" in found["features"]["code_mode"]["direct_only_tool_namespaces"]
    installer("codex").set_up(installed=False)
    found = tomllib.loads(path.read_text())
    assert found["mcp_servers"] == tomllib.loads(config)["mcp_servers"] and "goal" not in path.read_text()


def test_links_and_permissions_survive(home):
    target = write(home, {"dotfiles/claude.json": "{}\n"}) / "dotfiles/claude.json"
    target.chmod(0o640)
    (home / ".claude").mkdir()
    (link := home / ".claude/settings.json").symlink_to("../dotfiles/claude.json")
    installer("claude").set_up(installed=True)
    assert link.is_symlink() and "hooks" in json.loads(target.read_text())
    installer("claude").set_up(installed=False)
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "{}\n", 0o640)


def test_installing_again_replaces_an_older_installation_in_its_place(home, monkeypatch):
    installer("codex").set_up(installed=True)
    path = home / ".codex/hooks.json"
    document = json.loads(path.read_text())
    document["hooks"]["Stop"].append(mine := {"hooks": [{"type": "command", "command": "say done"}]})
    path.write_text(json.dumps(document))
    monkeypatch.setenv("XDG_STATE_HOME", "/moved state")
    installer("codex").set_up(installed=True)
    ours, theirs = json.loads(path.read_text())["hooks"]["Stop"]
    assert "'XDG_STATE_HOME=/moved state'" in ours["hooks"][0]["command"] and theirs == mine


@pytest.mark.parametrize(
    ("agent", "name", "body", "reason"),
    [
        ("claude", ".claude/settings.json", '{\n  // mine\n  "a": 1}', "line 2, column 3"),
        ("claude", ".claude.json", '{"a": 1,}', "line 1"),
        ("claude", ".claude.json", "[]", "not a JSON object"),
        ("claude", ".claude.json", '{"a": 1, "a": 2}', "appears twice"),
        ("claude", ".claude.json", '{"a": NaN}', "NaN is not JSON"),
        ("claude", ".claude.json", "[" * 100_000, "recursion"),
        ("claude", ".claude.json", "{}".encode("utf-16"), "not UTF-8"),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": {}}}', '"Stop" should be a list'),
        ("claude", ".claude.json/file", "", "not a regular file"),
        ("codex", ".codex/config.toml", "model = \n", "line 1"),
        ("codex", ".codex/config.toml", "mcp_servers = 3\n", "should be a table"),
        ("pi", ".pi/agent/extensions/goal-auditor.js", "export default () => {}", "did not write it"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_cannot_be_understood_is_refused_and_nothing_changes(home, agent, name, body, reason):
    before = contents(write(home, {name: body}))
    with pytest.raises(UsageError, match=reason):
        installer(agent).set_up(installed=True)
    assert contents(home) == before


def test_when_the_second_file_cannot_be_written_the_first_is_not_either(home):
    before = contents(write(home, FILES))
    os.chmod(home / ".claude.json", 0o444)
    with pytest.raises(UsageError, match="read-only"):
        installer("claude").set_up(installed=True)
    assert contents(home) == before


VALUES = st.recursive(
    st.none() | st.integers(2, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from('ab"'), inner),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 0, 2, "\t"]))
def test_an_edit_of_any_json_says_what_it_should(old, new, indent):
    _, text = edit_json(
        ConfigFile(None, json.dumps(old, indent=indent)), lambda found: (found.clear(), found.update(new))
    )
    assert json.loads(text) == new
