"""A real agent program against a scripted model, in a private network with an empty environment.

    with AgentRig("claude", tmp_path) as rig:
        rig.script = [rig.write(root / "done.txt", "yes"), rig.claim(), "Finished."]
        done = rig.run("Create done.txt", "--no-model", "--check", "test -f done.txt", cwd=root)

The programs come from PATH; `.ci/tools.sh` installs them.
"""

import json
import os
import shutil
import signal
import sys
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support import cli
from tests.support.gemini_server import GeminiServer
from tests.support.model_server import Call, ModelServer, Reply, call, http_error
from tests.support.network import PrivateNetwork
from tests.support.projects import write

AGENTS = ("pi", "claude", "codex", "opencode", "gemini")

# What a user adds so that the agent may write files and run commands unattended.
PERMISSIONS = {
    "pi": [],
    "claude": ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
    "codex": ["--sandbox", "workspace-write"],
    "opencode": [],
    "gemini": ["--yolo"],
}
_TOOL_PREFIX = {"claude": "mcp__goal__", "opencode": "goal_", "gemini": "mcp_goal_"}


@pytest.mark.agent
class AgentRig:
    """`env` is the whole environment. `server` is the agent's model; `serve` adds another, for an auditor."""

    def __init__(self, agent, directory):
        assert shutil.which(agent), f"{agent} is not on PATH: run .ci/tools.sh and add .tools/bin"
        self.agent = agent
        self.home = Path(directory) / f"{agent}-home"
        self.script = []
        self.requests = []
        """The agent's requests that offer tools. Those for a title or a summary are answered unscripted."""
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "PI_GOAL_AUDITOR_SANDBOX": "bubblewrap",
        }

    @property
    def script(self):
        """Replies as for `ModelServer`, or a function of the request."""
        return self._script

    @script.setter
    def script(self, script):
        self._script = script if callable(script) else deque(script)

    def __enter__(self):
        self._stack = ExitStack()
        self.network = self._stack.enter_context(PrivateNetwork(self.home))
        self.server = self.serve((GeminiServer if self.agent == "gemini" else ModelServer)(self._reply))
        self.home.mkdir(parents=True)
        self.add(self.agent)
        return self

    def __exit__(self, *error):
        with self._stack:
            for pid in self.network.processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def add(self, agent):
        """Set up another agent in the same home, on the same model."""
        self.env |= _SET_UP[agent](self.home, self.server)

    def serve(self, server):
        """Start a `ModelServer` that can be reached from inside."""
        self._stack.enter_context(server)
        self.network.admit(server.port)
        return server

    def inside(self, *command, env=None):
        """The words that run any command in the private network, with nothing of the test's environment."""
        variables = [f"{name}={value}" for name, value in (self.env | (env or {})).items()]
        return [*self.network.enter, "env", "-i", *variables, *map(str, command)]

    def start(self, *args, cwd, env=None):
        """goal-auditor, as `cli.start` gives it."""
        return cli.start(*args, cwd=cwd, command=self.inside(*cli.COMMAND, env=env))

    def cli(self, *args, cwd, env=None, stdin=""):
        return cli.finish(self.start(*args, cwd=cwd, env=env), stdin)

    def run_words(self, goal, *options, flags=None):
        """The arguments of `run --json`. `flags` are the agent's, by default those that let it work."""
        flags = PERMISSIONS[self.agent] if flags is None else flags
        return ["run", goal, "--json", *options, "--", self.agent, *flags]

    def run(self, goal, *options, cwd, env=None, flags=None):
        return self.cli(*self.run_words(goal, *options, flags=flags), cwd=cwd, env=env)

    def goal_tool(self, tool, **arguments):
        """A reply that calls one of the tools that `run` injects, by this agent's name for it."""
        namespace = "mcp__goal" if self.agent == "codex" else None
        return Reply(calls=[Call(_TOOL_PREFIX.get(self.agent, "") + tool, arguments, namespace)])

    def claim(self, summary="Done."):
        return self.goal_tool("update_goal", status="complete", completionSummary=summary)

    def shell(self, command):
        match self.agent:
            case "codex":
                return call("exec_command", cmd=command)
            case "gemini":
                return call("run_shell_command", command=command)
            case "claude":
                return call("Bash", command=command)
        return call("bash", command=command)

    def write(self, path, text):
        """A reply that creates a file, given by its absolute path, with the agent's own tool."""
        match self.agent:
            case "pi":
                return call("write", path=str(path), content=text)
            case "claude":
                return call("Write", file_path=str(path), content=text)
            case "opencode":
                return call("write", filePath=str(path), content=text)
            case "gemini":
                return call("write_file", file_path=str(path), content=text)
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return self.shell(
            f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\nEND"
        )

    def _reply(self, request):
        if not request.tools:
            return Reply("An aside", input_tokens=0, output_tokens=0)
        self.requests.append(request)
        reply = self._script
        if not callable(reply):
            reply = reply.popleft() if reply else http_error(400, "The script has no more replies.")
        return reply(request) if callable(reply) else reply


def _pi(home, server):
    agent_dir = write(
        home / ".pi/agent", {"settings.json": '{"defaultProvider": "mock", "defaultModel": "m"}'}
    )
    server.add_to_pi(agent_dir)
    return {"PI_OFFLINE": "1"}


def _claude(home, server):
    return {
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_API_KEY": "dummy-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def _codex(home, server):
    # No model is named: Codex treats tools differently for its real default than for a made-up name.
    provider = f'name = "mock"\nbase_url = "{server.url}/v1"\nwire_api = "responses"\nenv_key = "MOCK_KEY"\n'
    # Its plugins and analytics would wait for a network that is not there.
    quiet = "features.plugins = false\nanalytics.enabled = false\n"
    write(home, {".codex/config.toml": f'model_provider = "mock"\n{quiet}[model_providers.mock]\n{provider}'})
    return {"MOCK_KEY": "dummy-key"}


def _opencode(home, server):
    options = {"baseURL": f"{server.url}/v1", "apiKey": "dummy-key"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    config = {"$schema": "https://opencode.ai/config.json", "model": "mock/m", "provider": {"mock": provider}}
    write(home, {".config/opencode/opencode.json": json.dumps(config)})
    return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}


def _gemini(home, server):
    settings = {
        "model": {"name": "gemini-2.5-pro"},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    }
    write(home, {".gemini/settings.json": json.dumps(settings)})
    return {"GEMINI_API_KEY": "dummy-key", "GOOGLE_GEMINI_BASE_URL": server.url}


_SET_UP = {"pi": _pi, "claude": _claude, "codex": _codex, "opencode": _opencode, "gemini": _gemini}
