"""The commands by which an agent starts this very installation, whatever its own environment says."""

import os
import shlex
import sys

from goal_auditor.host import discovery
from goal_auditor.host.rendezvous import own_command

_TO_FIND_THE_HOST = ("HOME", "XDG_STATE_HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_TO_RUN_CHECKS = (
    *(
        "PATH",
        "LANG",
        "TMPDIR",
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "XDG_RUNTIME_DIR",
        "PI_CODING_AGENT_DIR",
    ),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOMODCACHE"),
    "PI_GOAL_AUDITOR_SANDBOX",
)


def host_command() -> list[str]:
    return [sys.executable, "-P", "-m", "goal_auditor.host.process"]


def mcp_command() -> list[str]:
    return [*_only(*_TO_FIND_THE_HOST, *_TO_RUN_CHECKS), *own_command(), "mcp"]


def hook_command(agent: str, event: str) -> str:
    """For a shell. While no goal is open anywhere, it does not even start Python."""
    words = [*_only(*_TO_FIND_THE_HOST), *own_command(), "hook", agent, event]
    return f"test ! -d {shlex.quote(str(discovery.directory()))} || exec {shlex.join(words)}"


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
