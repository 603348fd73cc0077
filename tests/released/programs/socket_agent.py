"""Has `run` drive an agent that speaks to the host's socket itself, as a relay and as a watcher."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path


class Peer:
    def __init__(self, role):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.environ["GOAL_AUDITOR_SOCKET"])
        self.lines = connection.makefile("rw", encoding="utf-8")
        self.send(type="hello", version=1, role=role)
        welcome = self.wait_for("hello_ack")
        assert (welcome["version"], welcome["root"]) == (1, os.getcwd()) and welcome["pid"] > 0

    def send(self, **message):
        print(json.dumps(message), file=self.lines, flush=True)

    def wait_for(self, kind):
        while True:
            message = json.loads(self.lines.readline())
            if message["type"] == kind:
                return message
            if message["type"] == "ping":
                self.send(type="pong")

    def call(self, tool, **arguments):
        self.send(type="call", id=tool, tool=tool, arguments=arguments)
        result = self.wait_for("result")
        assert result["id"] == tool and result["text"]
        return result


def be_the_agent():
    assert "Make the tests pass" in sys.stdin.read()
    relay, watcher = Peer("relay"), Peer("watcher")
    relay.send(type="ping")
    relay.wait_for("pong")
    assert relay.call("get_goal")["goal"]["goal"] == "Make the tests pass"

    refused = relay.call("update_goal", status="complete", completionSummary="Done")
    assert (refused["exit_code"], refused["report"]["reason"], refused["stop"]) == (1, "checks_failed", False)
    assert watcher.wait_for("event").keys() >= {"kind", "text", "detail", "ok", "seconds"}
    seen = watcher.wait_for("report")
    assert (seen["kind"], seen["report"]["id"]) == ("audit", refused["report"]["id"])
    watcher.send(type="call", id=1, tool="get_goal", arguments={})
    assert watcher.wait_for("bye")["error"]

    Path("answer.txt").write_text("42\n")
    subprocess.run(["goal-auditor", "update-goal", "complete", "--summary", "Fixed it"], check=True)


def start_the_run():
    flags = ["--no-model", "--check", "sh test.sh", "--json"]
    command = ["goal-auditor", "run", "Make the tests pass", *flags, "--", sys.executable, __file__]
    run = json.loads(subprocess.check_output(command))
    assert (run["status"], run["pause_reason"], run["turns"]) == ("complete", None, 1)
    assert [audit["reason"] for audit in run["audits"]] == ["checks_failed", "approved"]


if "GOAL_AUDITOR_SOCKET" in os.environ:
    be_the_agent()
else:
    start_the_run()
