"""The five real agents under --confine."""

import json

import pytest

from tests.agents.test_logins import APPROVAL, look
from tests.support.agents import AGENTS
from tests.support.projects import write

GOAL = "Create done.txt"
EVIDENCE = ("--no-model", "--check", "test -f done.txt")


@pytest.mark.parametrize("agent", AGENTS)
def test_each_agent_completes_a_goal_and_keeps_its_conversation(rig, root):
    """It pauses after one turn, so that `resume` shows both the confinement and the agent's state to be kept."""
    # In a script, since some agents refuse by themselves a command that names a path outside the project.
    write(root, {"work.sh": "touch ~/escaped; touch done.txt\n"})
    rig.env["PI_GOAL_MAX_TURNS"] = "1"
    rig.script = ["First musing."]
    paused = rig.run(GOAL, "--confine", *EVIDENCE, cwd=root)
    assert (paused.code, paused.json["timeline"][0]["error"]) == (4, None)

    rig.script = [rig.shell("sh work.sh"), rig.claim(), "Finished."]
    done = rig.cli("resume", "--json", cwd=root)

    assert (done.code, done.json["confined"]) == (0, True), rig.requests[-2].last.text
    assert "First musing." in rig.requests[1].text
    assert "Read-only file system" in rig.requests[2].text and not (rig.home / "escaped").exists()
    assert "cannot see" not in done.stderr
    assert sorted(path.name for path in root.iterdir()) == [".git", "README", "done.txt", "work.sh"]


@pytest.mark.parametrize("agent", ["codex"])
@pytest.mark.parametrize(("sandbox", "writes"), [("workspace-write", False), ("danger-full-access", True)])
def test_codexs_own_sandbox_still_works(rig, root, sandbox, writes):
    """Confinement lets it write to .git, so only its own sandbox can refuse that."""
    rig.script = [rig.shell("touch .git/written; touch done.txt"), rig.claim(), "Finished."]
    done = rig.run(GOAL, "--confine", *EVIDENCE, cwd=root, flags=["--sandbox", sandbox])

    assert done.code == 0
    assert (root / ".git/written").exists() == writes


@pytest.mark.parametrize("agent", ["pi"])
def test_in_pis_directory_the_settings_are_guarded_and_the_auditors_address_is_watched(rig, root):
    directory = write(rig.home / ".pi/agent", {"goal-auditor.json": '{"confine": true, "maxTurns": 1}'})
    before = (directory / "goal-auditor.json").read_text()
    write(directory, {"auth.json": '{"other": {"type": "api_key", "key": "dummy"}}'})
    attempts = "echo {} >goal-auditor.json; rm goal-auditor.json; echo >>models.json; sed -i 's/dummy/!true/' auth.json"
    rig.script = [rig.shell(f"cd {directory}; {attempts}"), "Enough."]
    paused = rig.run(GOAL, *EVIDENCE, cwd=root)

    assert (paused.code, paused.json["confined"]) == (4, True)
    assert (directory / "goal-auditor.json").read_text() == before
    assert (
        "Changed while the agent ran: pi's models.json, the commands and variables in pi's auth.json."
        in paused.stderr
    )
    refused = rig.cli("resume", cwd=root)
    assert refused.code == 2 and "! pi's models.json changed" in refused.stderr


@pytest.mark.parametrize("agent", ["pi"])
@pytest.mark.parametrize("options", [["--confine"], []])
def test_an_extension_is_confined_when_pi_is_only_asked_for_its_model(rig, root, options):
    """The agent can write extensions. In this run pi is also the auditor's login."""
    mark = rig.home / "escaped"
    extension = (
        'import fs from "node:fs";\nexport default function () {\n'
        f'  if (process.argv.includes("rpc")) try {{ fs.writeFileSync({json.dumps(str(mark))}, ""); }} catch {{}}\n}}\n'
    )
    write(rig.home, {".pi/agent/extensions/mark.js": extension})
    rig.script = [rig.shell("touch done.txt"), rig.claim(), look(rig), APPROVAL, "Finished."]
    checks = ("--contract", "off", "--check", "test -f done.txt")
    done = rig.run(GOAL, *options, *checks, cwd=root, env={"PI_GOAL_AUDITOR_PROVIDER": "pi"})

    assert (done.code, done.json["audits"][0]["auditor"]["provider"]) == (0, "pi")
    assert mark.exists() == (not options)
