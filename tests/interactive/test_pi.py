"""`/goal` in the real pi, in a real terminal."""

import json
import os
import signal
import subprocess

import pytest

from tests.interactive.support import GOAL, PiTerminal
from tests.support.cli import eventually
from tests.support.model_server import ModelServer, Reply, call, http_error
from tests.support.outages import outage_for
from tests.support.projects import write

LOOK = call("bash", command="ls")
DISAPPROVAL = "R1: FAILED done.txt does not exist\n<disapproved/>"
APPROVAL = "done.txt exists.\n<approved/>"


@pytest.fixture
def pi(tmp_path, root):
    with PiTerminal(tmp_path, root) as terminal:
        yield terminal
        print(terminal.screen())


def hosts(pi):
    return [pid for pid, line in pi.rig.network.processes().items() if "host.process" in line]


def test_talk_is_continued_a_false_claim_is_rejected_and_the_fix_completes(pi, root):
    rig = pi.rig
    # The auditor inherits pi's model, so one script serves both.
    rig.script = [
        "I shall think about it.",
        rig.claim("It exists."),
        *(LOOK, DISAPPROVAL),
        rig.write(root / "done.txt", "yes"),
        rig.shell("goal-auditor goal clear; goal-auditor goal"),
        rig.claim("Now it does."),
        *(LOOK, APPROVAL),
        "Finished.",
    ]
    pi.start()
    pi.type(f"/goal {GOAL}")
    pi.shows("goal: complete")

    said = [request.last.text for request in rig.requests if "update_goal" in request.tools]
    assert GOAL in said[0] and "verify" in rig.requests[0].tools
    assert "The goal is still open" in said[1] and GOAL in said[1]
    assert "Not approved (rejected)" in said[2] and "done.txt does not exist" in said[2]
    assert "Only the user can clear" in said[4] and "The goal is open" in said[4]
    assert said[5].startswith("Approved") and not rig.script

    pi.press("C-d")
    eventually(lambda: not hosts(pi))


def test_both_caps_pause_and_the_user_resumes_pauses_and_clears(pi, root):
    rig = pi.rig
    auditor = rig.serve(ModelServer(lambda request: DISAPPROVAL))
    rig.script = lambda request: "Nothing to do."
    pi.start(env=auditor.env("openai"))
    pi.type(f"/goal {GOAL}")
    pi.shows("goal: PAUSED (empty_continuations)")
    pi.shows("NOT complete")
    assert len(rig.requests) == 3

    rig.script = lambda request: rig.claim(f"Claim {len(rig.requests)}.")
    pi.type("/goal resume")
    pi.shows("goal: PAUSED (rejections)")
    pi.shows("3 claims in a row")
    assert (len(rig.requests), len(auditor.requests)) == (6, 3)

    rig.script = [Reply("Working", hang="after")]
    pi.type("/goal resume")
    eventually(rig.server.hanging.is_set)
    pi.type("/goal pause")
    pi.shows("The user paused it")
    pi.type("/goal clear")
    pi.shows("There is no goal")
    assert "goal: PAUSED" not in pi.screen() and len(rig.requests) == 7


def test_escape_aborts_the_audit_and_the_goal_stays_with_its_session(pi, root):
    rig = pi.rig
    auditor = rig.serve(ModelServer([Reply("Let me see", hang="after")]))
    rig.script = [rig.claim()]
    pi.start("--session-id", "first", env=auditor.env("openai"))
    pi.type(f"/goal {GOAL}")
    eventually(auditor.hanging.is_set)
    pi.shows("goal: auditing")
    pi.press("Escape")
    eventually(auditor.dropped.is_set)
    pi.shows("goal: open · 0 turns · 0 audits")
    assert len(rig.requests) == 1

    (host,) = hosts(pi)
    os.kill(host, signal.SIGKILL)
    eventually(lambda: not hosts(pi))
    rig.script = ["All done."]
    pi.type("Carry on")
    pi.shows("goal: PAUSED (aborted)")
    pi.shows("NOT complete")

    pi.type("/new")
    pi.shows("New session")
    pi.type("/goal status")
    pi.shows("There is no goal")


def test_a_goal_that_could_not_be_audited_is_not_set(pi):
    write(pi.rig.home, {".pi/agent/goal-auditor.json": json.dumps({"model": "nowhere/nothing"})})
    pi.start()
    pi.type(f"/goal {GOAL}")
    pi.shows("nowhere")
    pi.type("/goal status")
    pi.shows("There is no goal")
    assert not pi.rig.requests


def test_the_installed_extension_stands_aside_under_run(pi, root):
    rig = pi.rig
    rig.script = [rig.write(root / "done.txt", "yes"), rig.claim(), "Finished."]
    done = rig.run(GOAL, "--no-model", "--check", "test -f done.txt", cwd=root)
    assert done.code == 0
    assert rig.requests[0].tools.count("update_goal") == 1 and "verify" not in rig.requests[0].tools


def test_a_failing_provider_pauses_the_goal_without_a_terminal_too(pi, root):
    pi.rig.script = [*outage_for(pi.rig), *[http_error(400, "No credit is left.")] * 3]
    notified = root.parent / "notified.json"
    notify = {"PI_GOAL_AUDITOR_NOTIFY": f"cat >> {notified}"}
    command = pi.rig.inside("pi", "--print", f"/goal {GOAL}", env=notify)
    done = subprocess.run(command, cwd=root, input="", capture_output=True, text=True, timeout=400)
    assert "NOT complete: it is paused (agent_error)" in done.stderr and "No credit is left." in done.stderr
    assert len(pi.rig.requests) == 4 and not hosts(pi)
    result = json.loads(notified.read_text())
    assert (result["pause_reason"], result["turns"]) == ("agent_error", 3)


def test_an_outage_is_counted_down_while_pi_stays_free(pi, root):
    rig = pi.rig
    long_wait = http_error(429, "Monthly usage limit reached. Try again in 2h.")
    rig.script = [*outage_for(rig), long_wait]
    pi.start(env={"PI_GOAL_MAX_TURNS": "1"})
    pi.type(f"/goal {GOAL}")
    pi.shows("goal: waiting for the provider, 119:")
    assert GOAL in rig.requests[1].text and "was unavailable" in rig.requests[1].last.text
    pi.type("/goal pause")
    pi.shows("The user paused it")
    assert len(rig.requests) == 2
