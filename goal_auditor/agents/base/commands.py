"""The commands by which an agent starts this very installation, and how they find their host.

A project's configuration can set any variable for a process that the agent starts. So each command names our
own Python by its full path, and either fixes its variables beforehand or ignores the environment. Hooks and
the relay import this module, so at its top it imports only the standard library.
"""

import os
import shlex
import sys
from pathlib import Path

SOCKET_VARIABLE = "GOAL_AUDITOR_SOCKET"
"""Under `run`, this tells the agent's shell where the host is."""
LONGEST_CALL_S = 7 * 24 * 3600
"""For an MCP client's time-out. The host's own limits end an audit long before."""
HOOK_EVENTS = {"prompt": "UserPromptSubmit", "tool": "PreToolUse", "stop": "Stop"}
HOOK_TIMEOUTS_S = {"prompt": 120, "tool": 120, "stop": 3600}
"""What the agent is told to allow. A stop waits for an audit that is still running."""

_START = (
    "import sys; sys.path.append(sys.argv[1]); import goal_auditor.host.relay as m; m.main(*sys.argv[2:])"
)
_TO_FIND_THE_HOST = ("HOME", "XDG_STATE_HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_TO_RUN_CHECKS = (
    *("PATH", "LANG", "TMPDIR"),
    *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "PI_CODING_AGENT_DIR"),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"),
    "PI_GOAL_AUDITOR_SANDBOX",
)


def own_command() -> list[str]:
    """This very installation. -P keeps a project's `goal_auditor/` from shadowing it."""
    return [sys.executable, "-P", "-m", "goal_auditor"]


def relay_command(socket: str, patience_s: float = LONGEST_CALL_S) -> list[str]:
    """The MCP server of a run. `patience_s` is for a client whose time-out cannot be raised or held off."""
    installed_in = Path(__file__).parents[3]
    return [sys.executable, "-I", "-S", "-c", _START, str(installed_in), socket, str(patience_s)]


def listed_marker(socket: str) -> Path:
    """Exists once an agent has asked the relay for its tools."""
    return Path(socket).with_name("listed")


def hosts_directory() -> Path:
    """Exists only while an interactive goal is open somewhere."""
    import platformdirs

    # Not `settings.state_dir`: importing the settings would double the time that every hook takes.
    return platformdirs.user_state_path("goal-auditor") / "hosts"


def host_command() -> list[str]:
    return [sys.executable, "-P", "-m", "goal_auditor.host.process"]


def mcp_command() -> list[str]:
    from goal_auditor.languages import toolchains

    names = [*_TO_FIND_THE_HOST, *_TO_RUN_CHECKS]
    for toolchain in toolchains():
        names += toolchain.host_variables
    return [*_only(*names), *own_command(), "mcp"]


def hook_command(agent: str, event: str) -> str:
    """For a shell. While no goal is open anywhere, it does not even start Python."""
    words = [*_only(*_TO_FIND_THE_HOST), *own_command(), "hook", agent, event]
    return f"test ! -d {shlex.quote(str(hosts_directory()))} || exec {shlex.join(words)}"


def is_hook_command(command: object) -> bool:
    """Also for one that an earlier installation, somewhere else, left."""
    return isinstance(command, str) and " -m goal_auditor hook " in command


def _only(*names: str) -> list[str]:
    """A project's agent configuration can set any variable, so these are fixed now and the rest dropped."""
    return ["/usr/bin/env", "-i", *(f"{name}={value}" for name in names if (value := anchored(name)))]


def anchored(name: str) -> str:
    """A relative entry of a search path would be looked up in the project."""
    value = os.environ.get(name, "")
    return os.pathsep.join(filter(os.path.isabs, value.split(os.pathsep))) if name.endswith("PATH") else value
