"""goal-auditor hook, which `install` writes into an agent's configuration"""

import json
import sys

from goal_auditor.agents.base.commands import HOOK_EVENTS
from goal_auditor.agents.registry import AGENTS, named_with_hooks
from goal_auditor.core.errors import UsageError


def hook(agent: str, event: str) -> None:
    """Answer one of an agent's hooks. Its input is on stdin."""
    from goal_auditor.host.hook import respond

    if agent not in named_with_hooks() or event not in HOOK_EVENTS:
        agents, events = "|".join(named_with_hooks()), "|".join(HOOK_EVENTS)
        raise UsageError(f"There is no such hook. Use: goal-auditor hook {agents} {events}")
    if output := respond(AGENTS[agent], event, sys.stdin.buffer.read()):
        print(json.dumps(output))
