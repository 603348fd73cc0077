"""Configures the command with a settings file and a variable, and reads its JSON and its exit codes."""

import json
import os
import subprocess
from pathlib import Path

SETTINGS = {
    "model": "anthropic/claude-sonnet-4-5",
    "thinkingLevel": "medium",
    "maxCostUsd": 5,
    "verifier": {"mode": "challenger", "trigger": {"confidenceBelow": 0.9}},
    "projects": {
        os.getcwd(): {"checks": ["sh test.sh"], "knownFailures": ["tests/test_mail.py::test_sends"]},
    },
}
Path(os.environ["PI_CODING_AGENT_DIR"], "goal-auditor.json").write_text(json.dumps(SETTINGS))
os.environ["PI_GOAL_MAX_TURNS"] = "10"


def goal_auditor(*words, code=0):
    done = subprocess.run(["goal-auditor", *words], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


# With --untrusted, any setting that is not understood is an error.
config = goal_auditor("config", "--untrusted", "--json")
assert (config["maxCostUsd"]["value"], config["maxTurns"]["value"]) == (5, 10)

refused = goal_auditor("audit", "Make the tests pass", "--no-model", "--json", code=1)
assert (refused["verdict"], refused["reason"]) == ("disapproved", "checks_failed")
assert [(check["command"], check["status"]) for check in refused["checks"]] == [("sh test.sh", "failed")]

Path("answer.txt").write_text("42\n")
approved = goal_auditor("audit", "Make the tests pass", "--no-model", "--json")
assert goal_auditor("show", approved["id"][:6], "--exit-code", "--json") == approved

history = goal_auditor("history", "--verdict", "disapproved", "--since", "7d", "--json")
assert [entry["id"] for entry in history["entries"]] == [refused["id"]]

assert goal_auditor("audit", "--json", code=2)["error"] == "usage"
