"""The goal tools, how an agent is told to use them, and how to tell their use from real work."""

import os
import re
import shlex
from typing import Any

GET_GOAL: dict[str, Any] = {
    "name": "get_goal",
    "description": "Show the user's goal, its status and the auditor's open objections.",
    "parameters": {"type": "object", "properties": {}},
}
UPDATE_GOAL: dict[str, Any] = {
    "name": "update_goal",
    "description": (
        'Claim that the goal is met ("complete"), or say that you need a person ("blocked"). A claim starts '
        "an independent audit, which can take minutes; the result is its verdict and objections."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "status": {"type": "string", "enum": ["complete", "blocked"]},
            "completionSummary": {
                "type": "string",
                "description": "What you did and how you checked it, or what you need from the user.",
            },
        },
        "required": ["status"],
    },
}
GOAL_TOOLS = (GET_GOAL, UPDATE_GOAL)
TOOL_NAMES = tuple(tool["name"] for tool in GOAL_TOOLS)
SERVER = "goal"
"""The name of the MCP server through which a run gives an agent these tools."""

CLAIM_BY_TOOL = (
    'When it is met, call the `update_goal` tool with status "complete" and a `completionSummary`; '
    'when you are blocked, call it with status "blocked". `get_goal` shows the goal and any open objections.'
)
CLAIM_BY_SHELL = (
    'When it is met, run `goal-auditor update-goal complete --summary "what you did"` and wait for its '
    'verdict; when you are blocked, run `goal-auditor update-goal blocked --summary "what you need"`.'
)
CLAIM_BY_EXIT = (
    "When it is met, finish: exiting with status 0 is your claim. "
    'When you are blocked, run `goal-auditor update-goal blocked --summary "what you need"`.'
)

_GOAL_TOOL = re.compile(r"((mcp_+)?goal([-_]auditor)?[_./:]+)?(get|update)_goal")
_SHELLS = {"sh", "bash", "zsh", "dash"}
_IDLE = {"cd", "echo", "printf", "true", ":", "sleep", "exit", "head", "tail", "cat"}


def is_real_work(tool: str, command: str | None = None) -> bool:
    """False for a goal tool, and for a shell `command` that does nothing but call one."""
    return not _GOAL_TOOL.fullmatch(tool) and not (command and _only_calls_goal_tools(command))


def _only_calls_goal_tools(command: str) -> bool:
    try:
        commands = _simple_commands(command)
    except ValueError:
        return False
    ours = [words for words in commands if _is_goal_command(words)]
    return bool(ours) and all(words in ours or (words[0] in _IDLE and ">" not in words) for words in commands)


def _is_goal_command(words: list[str]) -> bool:
    program = os.path.basename(words[0])
    if program in _SHELLS and len(words) == 3 and words[1].startswith("-") and "c" in words[1]:
        return _only_calls_goal_tools(words[2])
    if program in ("env", "exec", "command", "timeout", "time") or re.fullmatch(
        r"\w+=.*|\d+[smh]?", words[0]
    ):
        return len(words) > 1 and _is_goal_command(words[1:])
    if program.startswith("python") and words[1:3] == ["-m", "goal_auditor"]:
        return _is_goal_command(["goal-auditor", *words[3:]])
    return program == "goal-auditor" and words[1:2] in (["update-goal"], ["goal"])


def _simple_commands(command: str) -> list[list[str]]:
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    commands: list[list[str]] = [[]]
    for word in lexer:
        if word and not word.strip("();|&\n"):
            commands.append([])
        else:
            commands[-1].append(">" if word == ">>" else word)
    return [words for words in commands if words]
