"""Codex, driven through `codex exec` and its JSON events."""

import asyncio
import json
import os
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

from goal_auditor.agents.base import flags
from goal_auditor.agents.base.commands import LONGEST_CALL_S, SOCKET_VARIABLE, relay_command
from goal_auditor.agents.base.driver import AgentTurn, Driver, run_to_end
from goal_auditor.agents.base.events import objects_in, since, text_of, tokens
from goal_auditor.agents.base.launch import start_agent
from goal_auditor.agents.base.login import START_TIMEOUT_S, asking, settings_directory
from goal_auditor.agents.base.tools import SERVER
from goal_auditor.agents.codex import SETTINGS, login
from goal_auditor.core.report import Usage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.models import ModelChoice
from goal_auditor.models.outages import outage_in
from goal_auditor.system.channel import Message, json_object
from goal_auditor.system.tree import ProgramFailed

_CONFIG = ("-c", "--config")
_GRANTS = ("--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
_PROFILE_KEYS = ("model", "model_provider", "openai_base_url", "model_reasoning_effort", "sandbox_mode")
_REFUSED = {
    **dict.fromkeys(("-C", "--cd", "--worktree", "--cloud", "--remote"), flags.ELSEWHERE),
    "--ephemeral": flags.NOT_SAVED,
}
_NOT_APPROVED = (
    "codex asked for approval, and nobody is there to ask. "
    "To let it work within its sandbox unasked, add `-c approval_policy=never` to its flags."
)
_READ_ONLY = (
    "codex may not write to the project, and nobody is there to ask. "
    "To allow it, start the run with `-- codex --sandbox workspace-write`."
)


class CodexDriver(Driver):
    keeps_failed_prompt = True

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        self.flags = [flag for flag in self.flags if flag not in ("exec", "--json", "-")]
        self._read_only: bool | None = None
        flags.refuse(self.name, self.flags, _REFUSED)
        flags.refuse(
            self.name, self.flags[:1], dict.fromkeys(("resume", "fork", "review"), flags.OWN_CONVERSATION)
        )
        if self.untrusted:
            flags.refuse(self.name, self.flags, {"--trust": "the run is --untrusted"})

    async def model(self, root: Path) -> ModelChoice | None:
        """Its events do not name the model, so ask its app server, with the same settings."""
        home = settings_directory(*SETTINGS, root)
        model = flags.value_of(self.flags, "-m", "--model")
        if "--oss" in self.flags:
            return ModelChoice(flags.value_of(self.flags, "--local-provider"), model) if model else None
        with tempfile.TemporaryDirectory(prefix="goal-auditor-", ignore_cleanup_errors=True) as no_config:
            env = dict(os.environ)
            if "--ignore-user-config" in self.flags:
                env["CODEX_HOME"] = no_config
            async with asking(self._app_server(home), env) as channel:
                choice = await login.complete_choice(await login.connect(channel), ModelChoice(model=model))
        return choice if choice.model else None

    async def take_turn(self, prompt: str, turn: AgentTurn) -> None:
        def on_stderr(line: str) -> None:
            if "approval is not supported in exec mode" in line and not self._read_only:
                self.advise(turn, _NOT_APPROVED)

        if self._read_only is None:
            self._read_only = await self._is_read_only(turn)
        if self._read_only:
            self.advise(turn, _READ_ONLY)
        events = CodexEvents(turn)
        ended = await run_to_end(self._command(turn), turn.root, turn.env, prompt, events.read, on_stderr)
        if turn.conversation and "no rollout found" in ended.stderr_tail:
            turn.conversation_lost()
        self.check_end(ended, events.error, finished=events.finished, outage=outage_in(events.error or ""))

    def _command(self, turn: AgentTurn) -> list[str]:
        program, *arguments = relay_command(turn.env[SOCKET_VARIABLE])
        ours = {
            f"mcp_servers.{SERVER}.command": program,
            f"mcp_servers.{SERVER}.args": arguments,
            f"mcp_servers.{SERVER}.enabled": True,
            f"mcp_servers.{SERVER}.required": True,
            f"mcp_servers.{SERVER}.startup_timeout_sec": 120,
            f"mcp_servers.{SERVER}.tool_timeout_sec": LONGEST_CALL_S,
            f"mcp_servers.{SERVER}.default_tools_approval_mode": "approve",
            # Codex has an `update_goal` of its own, which audits nothing.
            "features.goals": False,
            # Else our tools hide inside its script tool, which stops waiting after 30 s.
            "features.code_mode.direct_only_tool_namespaces": [f"mcp__{SERVER}"],
        }
        settings = [_setting(key, value) for key, value in ours.items()] + self._distrust(turn.root)
        resume = ["resume", turn.conversation] if turn.conversation else []
        return [self.program, "exec", *self.flags, *settings, "--json", *resume, "-"]

    def _distrust(self, root: Path) -> list[str]:
        if not self.untrusted:
            return []
        project = json.dumps(str(root), ensure_ascii=False)
        return [f'-cprojects={{{project}={{trust_level="untrusted"}}}}', "-cproject_doc_max_bytes=0"]

    def _app_server(self, home: Path) -> list[str]:
        """It takes no --profile, so what we need of one is passed as settings."""
        profile: Message = {}
        if name := flags.value_of(self.flags, "-p", "--profile"):
            with suppress(OSError, ValueError):  # `codex exec` will say what is wrong with it.
                profile = tomllib.loads((home / f"{name}.config.toml").read_text("utf-8"))
        settings = [_setting(key, profile[key]) for key in _PROFILE_KEYS if isinstance(profile.get(key), str)]
        given = [f"-c{value}" for _, value in flags.take(self.flags, _CONFIG)[0]]
        return [self.program, "app-server", *settings, *given, *login.BARE]

    async def _is_read_only(self, turn: AgentTurn) -> bool:
        """Asked beforehand, because a command that its sandbox stops leaves no event."""
        if mode := flags.value_of(self.flags, "-s", "--sandbox"):
            return mode == "read-only"
        if any(flag in _GRANTS for flag in self.flags):
            return False
        with suppress(ProgramFailed, TimeoutError):
            command = self._app_server(settings_directory(*SETTINGS, None)) + self._distrust(turn.root)
            async with asyncio.timeout(START_TIMEOUT_S), start_agent(command, turn.root, turn.env) as channel:
                rpc = await login.connect(channel)
                # Naming the directory in the request would have Codex save it as trusted.
                match await rpc.call("thread/start", {"ephemeral": True}):
                    case {"sandbox": {"type": "readOnly"}}:
                        return True
        return False


class CodexEvents:
    def __init__(self, turn: AgentTurn) -> None:
        self._turn = turn
        self._begun: set[str] = set()
        self.error: str | None = None
        self.finished = False

    def read(self, line: str) -> None:
        turn = self._turn
        match json_object(line):
            case {"type": "thread.started", "thread_id": str(conversation)}:
                turn.conversation_is(conversation)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                turn.said(text)
            case {"type": "item.started" | "item.completed" as stage, "item": {"id": str(call)} as item}:
                self._tool(call, item, done=stage == "item.completed")
            case {"type": "turn.completed", "usage": used}:
                # The whole thread's, so it also makes up for a turn that was cut short.
                total = Usage(
                    input_tokens=tokens(used, "input_tokens"),
                    output_tokens=tokens(used, "output_tokens"),
                    cache_read_tokens=tokens(used, "cached_input_tokens"),
                    cache_write_tokens=tokens(used, "cache_write_input_tokens"),
                )
                turn.spent(since(total, turn.conversation_usage))
                self.finished = True
            case {"type": "error", "message": str(notice)} if notice.startswith("Reconnecting..."):
                why = notice.partition("(")[2].removesuffix(")") or notice
                outage = outage_in(f"codex: {why}")
                if outage:
                    turn.retrying(outage)
            case {"type": "turn.failed", "error": {"message": why}}:
                self.error = f"codex: {one_line(str(why), 1000)}"

    def _tool(self, call: str, item: Message, *, done: bool) -> None:
        output = ""
        match item:
            case {"type": "command_execution", "command": str(command)}:
                tool, shown, output = "shell", command, str(item.get("aggregated_output") or "")
            case {"type": "file_change", "changes": list(changes)}:
                tool = "apply_patch"
                shown = " ".join(str(change.get("path")) for change in objects_in(changes))
            case {"type": "mcp_tool_call", "server": str(server), "tool": str(name)}:
                tool, shown = f"{server}.{name}", json.dumps(item.get("arguments"), ensure_ascii=False)
                output = str(item.get("error") or "")
                if isinstance(item.get("result"), dict):
                    output = text_of(item["result"].get("content"))
            case {"type": "web_search" | "collab_tool_call"}:
                tool, shown = item["type"], str(item.get("query") or item.get("tool") or "")
            case _:
                return
        if call not in self._begun:
            self._begun.add(call)
            self._turn.used_tool(tool, shown, shown if tool == "shell" else None)
        if done:
            self._turn.tool_returned(tool, output, ok=item.get("status", "completed") == "completed")


def _setting(key: str, value: object) -> str:
    """For strings, numbers and lists of them, JSON is TOML."""
    return f"-c{key}={json.dumps(value, ensure_ascii=False)}"
