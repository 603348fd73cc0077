"""goal-auditor hook, which `install` writes into an agent's configuration"""

import json
import sys
from enum import StrEnum


class Agent(StrEnum):
    claude = "claude"
    codex = "codex"


class Event(StrEnum):
    prompt = "prompt"
    tool = "tool"
    stop = "stop"


def hook(agent: Agent, event: Event) -> None:
    """Answer one of an agent's hooks. Its input is on stdin."""
    from goal_auditor.host.hook import respond

    if output := respond(agent.value, event.value, sys.stdin.buffer.read()):
        print(json.dumps(output))
