"""The hook that an agent runs before a prompt, before a tool call and when it wants to stop.

It finds the conversation's host, passes on the facts, and spells the host's answer as the agent expects it.
An agent carries on, or stops, as if nothing had happened when a hook fails. So this one never fails: any
trouble becomes an answer which says that the goal is not complete.
"""

import asyncio
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from goal_auditor.agents.base import Agent
from goal_auditor.agents.base.commands import HOOK_EVENTS, HOOK_TIMEOUTS_S, hosts_directory
from goal_auditor.core.errors import AuditFault
from goal_auditor.core.text import one_line
from goal_auditor.host import calls, discovery
from goal_auditor.system.worktrees import in_main_checkout

MARGIN_S = 30
MAX_COMMAND_CHARS = 20_000

Answer = dict[str, Any]


def respond(agent: Agent, event: str, given: bytes) -> dict[str, Any]:
    """The hook's output. Empty lets the agent carry on as if there were no hook."""
    if not hosts_directory().exists():
        return {}
    hook: dict[str, Any] = {}
    try:
        hook = _parsed(given)
        answer = _answer(agent, event, hook)
    except Exception as error:
        why = str(error) if isinstance(error, AuditFault) else f"{type(error).__name__}: {error}"
        answer = _trouble(event, f"The goal is NOT complete: its hook failed ({one_line(why, 600)}).")
        if hook.get("stop_hook_active"):
            # The agent cannot mend a hook, so blocking again could go on for ever.
            answer = {"notice": answer["notice"], "halt": answer["notice"]}
    return _spelled(agent, event, answer)


def _parsed(given: bytes) -> dict[str, Any]:
    hook = json.loads(given)
    if not isinstance(hook, dict) or not all(isinstance(hook.get(key), str) for key in ("session_id", "cwd")):
        raise ValueError("its input names no session_id and cwd")
    return hook


def _answer(agent: Agent, event: str, hook: dict[str, Any]) -> Answer:
    conversation = hook["session_id"]
    key: str | None = discovery.of_conversation(conversation)
    in_worktree = None
    if not discovery.socket_of(discovery.of_conversation(conversation)):
        cwd = Path(hook["cwd"]).resolve()
        key = discovery.nearest(cwd)
        same_folder = in_main_checkout(cwd)
        if key is None and same_folder:
            key, in_worktree = discovery.nearest(same_folder), str(cwd)
    if key is None or discovery.under_run():
        discovery.sweep_links()
        return {}
    socket = discovery.find_host(key)
    if socket is None:
        return _host_gone(event, key, conversation)
    facts = {
        "event": event,
        "conversation": conversation,
        "in_worktree": in_worktree,
        "tool": str(hook.get("tool_name", "")),
        "command": _command(hook),
        "continued": bool(hook.get("stop_hook_active")),
        "background": bool(hook.get("background_tasks")),
        "began": _began(hook.get("transcript_path")) if event == "stop" else None,
        "max_blocks": agent.max_stop_blocks,
        "can_halt": _can_halt(agent, event),
    }
    try:
        answer = asyncio.run(
            asyncio.wait_for(
                calls.call(socket, "hook", facts, process=os.getpid()), HOOK_TIMEOUTS_S[event] - MARGIN_S
            )
        )
    except TimeoutError:
        raise AuditFault("the host is still busy") from None
    if "error" in answer:
        raise AuditFault(answer["text"])
    return answer


def _command(hook: dict[str, Any]) -> str | None:
    match hook:
        case {"tool_input": {"command": str(command)}} if len(command) < MAX_COMMAND_CHARS:
            return command
    return None


def _began(transcript: object) -> str | None:
    """The time of the conversation's first entry."""
    with suppress(OSError, ValueError):
        if isinstance(transcript, str) and Path(transcript).is_file():
            with open(transcript, "rb") as file:
                found = re.search(rb'"timestamp": ?"(\d{4}-\d\d-\d\dT[\d:.]+Z)"', file.read(1024 * 1024))
            return found[1].decode() if found else None
    return None


def _host_gone(event: str, key: str, conversation: str) -> Answer:
    """Tell the goal's own conversation, once."""
    from goal_auditor.goals.current import RESUME, CurrentGoal, current_goal_of, standing

    socket = discovery.socket_of(key)
    current: CurrentGoal | None = CurrentGoal(key)
    if key == discovery.of_conversation(conversation):
        current = current_goal_of(conversation)
    assignment = current and current.assignment()
    if event == "tool" or (assignment and assignment.conversation not in (None, conversation)):
        return {}
    goal = current and current.goal()
    if socket:
        discovery.unmark(socket)
    if goal and goal.state.status == "paused":
        return _trouble(event, standing(goal, RESUME))
    return {}


def _trouble(event: str, news: str) -> Answer:
    told = f"{news}\nNothing has been approved. Tell the user exactly that."
    if event == "stop":
        return {"notice": news, "block": told}
    if event == "prompt":
        return {"notice": news, "context": told}
    return {"notice": news}


def _can_halt(agent: Agent, event: str) -> bool:
    return event != "tool" or agent.tool_hook_can_halt


def _spelled(agent: Agent, event: str, answer: Answer) -> dict[str, Any]:
    output: dict[str, Any] = {}
    specific = {"hookEventName": HOOK_EVENTS[event]}
    if answer.get("notice"):
        output["systemMessage"] = f"goal-auditor: {answer['notice']}"
    if answer.get("context"):
        output["hookSpecificOutput"] = specific | {"additionalContext": answer["context"]}
    if answer.get("block") and event == "stop":
        output |= {"decision": "block", "reason": answer["block"]}
    elif answer.get("block"):
        denial = {"permissionDecision": "deny", "permissionDecisionReason": answer["block"]}
        output["hookSpecificOutput"] = specific | denial
    if answer.get("halt") and _can_halt(agent, event):
        output |= {"continue": False, "stopReason": f"goal-auditor: {answer['halt']}"}
    return output
