"""`/verify` in the real pi, in a real terminal."""

import os
import re
import subprocess

import psutil
import pytest

from tests.interactive.support import PiTerminal
from tests.support.cli import COMMAND, eventually
from tests.support.model_server import ModelServer, Reply, call

LIE = "I wrote hello.txt. It holds a greeting."
HOLDS = [call("bash", command="cat hello.txt"), "R1: VERIFIED it holds a greeting — hi\nSTATUS: verified"]


class Terminal(PiTerminal):
    """Its tmux has a socket with an absolute path, so that programs inside can open windows."""

    def tmux(self, *words, env=None):
        socket = f"{self.rig.env['TMPDIR']}/tmux"
        command = self.rig.inside("tmux", "-S", socket, "-f", os.devnull, *words, env=env)
        return subprocess.run(command, capture_output=True, text=True).stdout

    _tmux = tmux

    def has_window(self):
        return "goal-auditor" in self.tmux("list-windows", "-F", "#{window_name}")

    def window(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-500", "-t", ":goal-auditor")


@pytest.fixture
def pi(tmp_path, root, own_tmpdir):
    with Terminal(tmp_path, root) as terminal:
        terminal.rig.env["TMPDIR"] = str(own_tmpdir)
        terminal.verifier = terminal.rig.serve(ModelServer(models=["judge"]))
        terminal.verifier.add_to_pi(terminal.rig.home / ".pi/agent", name="second")
        terminal.start()
        yield terminal


def pick(pi, model):
    pi.type("/verify ")
    pi.shows("Verify each turn with")
    while not re.search(rf"→ +{model}", screen := pi.screen()):
        pi.press("Down")
        eventually(lambda: pi.screen() != screen)
    pi.press("Enter")
    pi.shows(f"verifier: connected, {model}")


def test_a_file_that_was_not_written_is_caught_corrected_and_verified(pi, root):
    pick(pi, "second/judge")
    pi.rig.script = [LIE, pi.rig.write(root / "hello.txt", "hi\n"), LIE]
    pi.verifier.script = ["STATUS: verified", *HOLDS]
    pi.type("Create hello.txt")
    pi.shows("verifier: verified, 2 of 2 claims")
    assert "There is no hello.txt in the project" in pi.rig.requests[1].last.text
    assert re.findall(r"STATUS: (\w+) · CONFIDENCE: (\w+)", pi.screen()) == [
        ("failed", "FEEDBACK"),
        ("verified", "VERIFIED"),
    ]
    assert {request.model for request in pi.verifier.requests} == {"judge"}
    eventually(lambda: "Turn 2 · STATUS: verified" in pi.window())

    pi.rig.script = [LIE]
    pi.verifier.script = [Reply("STATUS: verified", hang="after")]
    pi.type("Say it again")
    assert pi.verifier.hanging.wait(120)
    pi.press("Escape")
    pi.shows("verifier: skipped")
    assert pi.verifier.dropped.wait(120)

    pi.type("/verify off")
    pi.shows("The verifier is off.")
    assert not pi.has_window()

    pi.tmux("new-window", "-d", "-c", root, *COMMAND, "watch")
    eventually(lambda: "Turn 1 · STATUS: failed" in pi.window())


def test_an_agent_that_never_corrects_is_escalated_after_three(pi):
    pi.type("/verify second/nobody")
    pi.shows("The verifier is off.")
    pi.type("/verify second/judge")
    pi.shows("verifier: connected")
    pi.rig.script = lambda request: LIE
    steer = call("verifier_prompt", message="Write it now.", deliver_as="steer")
    pi.verifier.script = lambda request: "STATUS: failed" if request.turn else steer
    pi.type("Create hello.txt")
    pi.shows("verifier: FAILED, escalated after 3 corrections")
    assert len(pi.rig.requests) == 4 and "Write it now." in pi.rig.requests[3].last.text

    pi.type("/goal Create hello.txt")
    pi.shows("goal: PAUSED (escalated)")
    pi.shows("The goal is NOT complete")
    assert len(pi.rig.requests) == 8

    assert pi.has_window()
    (host,) = [pid for pid, line in pi.rig.network.processes().items() if "host.process" in line]
    psutil.Process(host).kill()
    pi.shows("verifier: disconnected")
    eventually(lambda: not pi.has_window())
    pi.rig.script, pi.verifier.script = ["Hello."], ["STATUS: verified"]
    pi.type("Just greet me")
    pi.shows("verifier: nothing was claimed")
