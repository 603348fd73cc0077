"""What version 0.1.0 wrote into users' set-ups keeps working after an upgrade in place.

`released/` holds the files that its `install` wrote into an empty home, with one skill standing for all. The
leading dot of each path is left off, and the three paths that differ between machines are placeholders.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

import goal_auditor
from tests.support.cli import cli
from tests.support.projects import contents, write

RELEASED = Path(__file__).with_name("released")


def install_as_released(agent, home):
    for name, body in contents(RELEASED / agent).items():
        text = body.decode().replace("@HOME@", str(home)).replace("@PYTHON@", sys.executable)
        write(home, {f".{name}": text.replace("@PACKAGE@", str(Path(goal_auditor.__file__).parent))})


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    return home


@pytest.mark.parametrize("agent", ["pi", "claude", "codex"])
def test_uninstall_removes_it_and_install_replaces_it(agent, home):
    install_as_released(agent, home)
    assert "Removed" in cli("uninstall", agent).stdout and contents(home) == {}

    assert cli("install", agent).code == 0
    fresh = contents(home)
    install_as_released(agent, home)
    assert contents(home) != fresh
    assert cli("install", agent).code == 0 and contents(home) == fresh


@pytest.mark.parametrize(
    ("agent", "file"), [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")]
)
def test_its_hooks_still_answer(agent, file, home, root):
    install_as_released(agent, home)
    (home / ".local/state/goal-auditor/hosts").mkdir(parents=True)
    hooks = json.loads((home / file).read_text())["hooks"]
    assert len(hooks) == 3
    for groups in hooks.values():
        command = groups[0]["hooks"][0]["command"]
        done = subprocess.run(command, shell=True, cwd=root, input=b"{}", capture_output=True, check=True)
        assert "names no session_id" in json.loads(done.stdout)["systemMessage"]


async def test_its_mcp_server_still_offers_the_goal_tools(home, root):
    install_as_released("claude", home)
    install_as_released("codex", home)
    server = json.loads((home / ".claude.json").read_text())["mcpServers"]["goal-auditor"]
    same = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["goal-auditor"]
    assert (same["command"], same["args"]) == (server["command"], server["args"])
    async with Client(
        StdioServerParameters(command=server["command"], args=server["args"], cwd=root)
    ) as client:
        assert "update_goal" in [tool.name for tool in (await client.list_tools()).tools]


@pytest.mark.parametrize("agent", ["pi"])
def test_its_loader_still_starts_a_host_for_the_real_pi(rig, root):
    install_as_released("pi", rig.home)
    command = rig.inside("pi", "--print", "/goal status")
    done = subprocess.run(command, cwd=root, input="", capture_output=True, text=True, timeout=120)
    assert "There is no goal" in done.stderr and not rig.requests
