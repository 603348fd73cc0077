"""Interactive agents' ends of the host: an MCP client, installed hooks, a user's terminal, and pi under tmux."""

import json
import os
import pty
import shlex
import subprocess
from contextlib import ExitStack
from unittest.mock import patch

import psutil
from mcp import Client, StdioServerParameters

from goal_auditor.agents.registry import installer
from goal_auditor.goals.current import CurrentGoal
from goal_auditor.host import discovery
from tests.support.agents import AgentRig
from tests.support.cli import COMMAND, Done, cli, eventually

GOAL = "Create done.txt"
EVIDENCE_ONLY = ("--no-model", "--check", "test -f done.txt")
CLAIM = {"status": "complete", "completionSummary": "Done."}


def environment(env=None):
    return {"PI_GOAL_AUDITOR_SANDBOX": "bubblewrap", **os.environ, **(env or {})}


def mcp_client(root, env=None, command=(*COMMAND, "mcp"), **options):
    program, *words = command
    return Client(
        StdioServerParameters(command=program, args=words, cwd=root, env=environment(env)), **options
    )


def set_goal(root, *options, env=None):
    done = cli("goal", "set", GOAL, "--json", *(options or EVIDENCE_ONLY), cwd=root, env=env)
    assert done.code == 0
    return done.json


def goal_of(root):
    return CurrentGoal(discovery.of_project(root)).get_goal()["goal"]


def host_of(root):
    socket = discovery.socket_of(discovery.of_project(root))
    return psutil.Process(int(socket.split("goal-auditor-host-")[1].partition("-")[0]))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def at_terminal(*args, cwd, env=None):
    master, slave = pty.openpty()
    with open(master), open(slave) as terminal:
        done = subprocess.run(
            [*COMMAND, *args], cwd=cwd, env=environment(env), stdin=terminal, capture_output=True, text=True
        )
    return Done(done.returncode, done.stdout, done.stderr)


def install_hooks(directory):
    """Claude Code's hook commands by event, as `install` wrote them."""
    with patch.dict(os.environ, CLAUDE_CONFIG_DIR=str(directory)):
        installer("claude").set_up(installed=True)
    hooks = json.loads((directory / "settings.json").read_text())["hooks"]
    return {event: groups[0]["hooks"][0]["command"] for event, groups in hooks.items()}


class Conversation:
    """Runs the installed hooks as an agent does."""

    def __init__(self, commands, root, name="one", env=None):
        self._commands, self._root, self._name, self._env = commands, root, name, env

    def prompt(self):
        return self.fire("UserPromptSubmit", prompt="Begin.")

    def tool(self, name="Bash", **tool_input):
        return self.fire("PreToolUse", tool_name=name, tool_input=tool_input)

    def stop(self, again=False, **more):
        return self.fire("Stop", stop_hook_active=again, **more)

    def fire(self, event, raw=None, **fields):
        given = json.dumps(
            {"session_id": self._name, "cwd": str(self._root), "hook_event_name": event, **fields}
        )
        done = subprocess.run(
            ["/bin/sh", "-c", self._commands[event]],
            cwd=self._root,
            env=environment(self._env),
            input=given if raw is None else raw,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")


class PiTerminal:
    """The real pi, with the extension installed, in a real terminal."""

    def __init__(self, directory, root, *flags):
        self.rig = AgentRig("pi", directory)
        self._root, self._flags = root, flags

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.rig)
            assert self.rig.cli("install", "pi", cwd=self._root).code == 0
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind, *error):
        with self._stack:
            if kind:
                print(self.screen())

    def start(self, *flags, env=None):
        """Returns when the extension's command can be typed."""
        command = shlex.join(["pi", *self._flags, *flags])
        self._tmux("new-session", "-d", "-x", "200", "-y", "120", "-c", self._root, command, env=env)
        self.shows("goal-auditor.js")
        eventually(lambda: any("host.process" in line for line in self.rig.network.processes().values()))

    def type(self, line):
        self._tmux("send-keys", "-l", line)
        self.shows(line[:40])
        self.press("Enter")

    def press(self, key):
        self._tmux("send-keys", key)

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-500")

    def shows(self, text):
        eventually(lambda: text in self.screen())

    def _tmux(self, *words, env=None):
        # A relative path keeps the socket's name short. This server is the test's own.
        command = self.rig.inside("tmux", "-S", "tmux.sock", "-f", os.devnull, *words, env=env)
        return subprocess.run(command, cwd=self.rig.home, capture_output=True, text=True).stdout
