"""Codex's login, through its app server: a thread with no environment has no shell and no files."""

import tomllib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from goal_auditor.agents.base.events import level_named, object_with, objects_in, tokens
from goal_auditor.agents.base.login import (
    SERVER,
    Launch,
    LoginConversation,
    ModelStatus,
    ProgramLogin,
    Retry,
    Step,
    Streamed,
    asking,
    chosen_keys,
    in_empty_directory,
    settings_directory,
    settings_text,
)
from goal_auditor.agents.codex import SETTINGS
from goal_auditor.core.errors import ModelError
from goal_auditor.core.report import ThinkingLevel, Usage
from goal_auditor.core.text import one_line
from goal_auditor.models.outages import outage_in
from goal_auditor.models.protocol import ModelChoice, Reply, Tool, ToolCall, ToolResult
from goal_auditor.models.spec import LEVELS, ModelSpec
from goal_auditor.system.channel import Channel, Message
from goal_auditor.system.rpc import Refused, Rpc

_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation", "sleep_tool"),
    *("apps", "plugins", "hooks", "tool_suggest", "skill_mcp_dependency_install", "memories", "goals"),
    *("multi_agent", "multi_agent_v2", "browser_use", "computer_use", "unbounded_connection_retries"),
)
# Through -c, unlike --disable, a feature that this version of Codex lacks is no error.
BARE = (
    *(f"-cfeatures.{feature}=false" for feature in _FEATURES_OFF),
    "-cagents.enabled=false",
    '-cweb_search="disabled"',
    "-cnotify=[]",
    "-cproject_root_markers=[]",
    "-cproject_doc_max_bytes=0",
    "-cskills.include_instructions=false",
    "-cinclude_environment_context=false",
    "-cinclude_permissions_instructions=false",
)
_HARMLESS_ITEMS = ("userMessage", "agentMessage", "reasoning", "plan", "dynamicToolCall", "contextCompaction")


class CodexLogin(ProgramLogin):
    agent = provider = "codex"
    route_name = "the provider in Codex's config.toml"

    def route(self) -> str:
        keys = (
            "model_provider",
            "model_providers",
            "openai_base_url",
            "chatgpt_base_url",
            "profile",
            "profiles",
        )
        return chosen_keys(settings_text(*SETTINGS, "config.toml"), tomllib.loads, keys)

    def environment(self, agent_dir: Path | None, root: Path | None) -> dict[str, str]:
        settings_directory(*SETTINGS, root)
        return {}

    async def ask(self, launch: Launch) -> ModelStatus:
        async with asking([launch.program, "app-server", *BARE], launch.env) as channel:
            rpc = await connect(channel)
            choice = await complete_choice(rpc, launch.choice)
            account = await rpc.call("account/read", {})
        if account.get("requiresOpenaiAuth") and not account.get("account") and choice.provider == "openai":
            return ModelStatus(choice, "Codex is not logged in. Run `codex login`, or set OPENAI_API_KEY.")
        return ModelStatus(choice)

    @asynccontextmanager
    async def converse(
        self, launch: Launch, system: str, tools: Sequence[Tool]
    ) -> AsyncIterator["CodexConversation"]:
        listed = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.schema,
            }
            for tool in tools
        ]
        async with in_empty_directory([launch.program, "app-server", *BARE], launch.env) as channel:
            rpc = await connect(channel)
            thread = {
                "ephemeral": True,
                "environments": [],
                "sandbox": "read-only",
                "approvalPolicy": "never",
                "model": launch.choice.model,
                "modelProvider": launch.choice.provider,
                "baseInstructions": system,
                "developerInstructions": "",
                "config": await _confinement(rpc),
                "dynamicTools": [{"type": "namespace", "name": SERVER, "description": "", "tools": listed}],
            }
            match await rpc.call("thread/start", thread):
                case {"thread": {"id": str(thread_id), "environments": []}}:
                    yield CodexConversation(rpc, thread_id, launch.choice.thinking_level)
                case _:
                    raise Refused(
                        "codex could not be kept from the host. Update it, or audit with an API key."
                    )


class CodexConversation(LoginConversation):
    def __init__(self, rpc: Rpc, thread: str, level: ThinkingLevel | None) -> None:
        super().__init__(rpc.channel)
        self._rpc = rpc
        self._turn = {"threadId": thread, "effort": "none" if level == "off" else level}
        self._waiting: dict[str, object] = {}
        self._said = ""

    def say(self, text: str) -> None:
        self._said = ""
        self._rpc.request("turn/start", self._turn | {"input": [{"type": "text", "text": text}]})

    def answer(self, result: ToolResult) -> None:
        items = [{"type": "inputText", "text": result.text}]
        if result.image:
            items.append({"type": "inputImage", "imageUrl": result.image.url})
        content = {"contentItems": items, "success": not result.is_error}
        self._rpc.respond(self._waiting.pop(result.call_id), content)

    def read(self, event: Message) -> Step:
        match event:
            case {
                "method": "item/tool/call",
                "id": number,
                "params": {"tool": str(tool), "arguments": given},
            }:
                self._said, self._waiting[str(number)] = "", number
                return Reply("", (ToolCall(str(number), tool, given if isinstance(given, dict) else None),))
            case {"method": _, "id": number}:
                self._rpc.respond(number, None)
            case {"method": "item/started", "params": {"item": {"type": kind}}} if (
                kind not in _HARMLESS_ITEMS
            ):
                raise ModelError(
                    f"codex used a tool of its own ({one_line(str(kind))}). Audit with an API key."
                )
            case {
                "method": "item/completed",
                "params": {"item": {"type": "agentMessage", "text": str(text)}},
            }:
                self._said = text
            case {"method": str(method)} if method.startswith("item/") and method.lower().endswith("delta"):
                return Streamed((event.get("params") or {}).get("delta"))
            case {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": total}}}:
                self.usage = Usage(
                    input_tokens=tokens(total, "inputTokens"),
                    output_tokens=tokens(total, "outputTokens"),
                    cache_read_tokens=tokens(total, "cachedInputTokens"),
                    cache_write_tokens=tokens(total, "cacheWriteInputTokens"),
                )
            case {"method": "model/rerouted"}:
                raise ModelError("codex was sent to another model. Choose one that takes this request.")
            case {"method": "error", "params": {"willRetry": True}}:
                self._said = ""
                return Retry(0.0)
            case {"method": "turn/completed", "params": {"turn": {"status": "completed"}}}:
                return Reply(self._said)
            case {"method": "turn/completed", "params": {"turn": {"error": {"message": why}}}} | {
                "error": {"message": why}
            }:
                failure = f"codex: {one_line(str(why), 1000)}"
                raise ModelError(failure, outage_in(failure))
            case {"method": "turn/completed"}:
                raise ModelError("codex: the reply was interrupted.")
        return None


async def connect(channel: Channel) -> Rpc:
    rpc = Rpc(channel)
    about = {"name": "goal-auditor", "version": "1"}
    await rpc.call("initialize", {"clientInfo": about, "capabilities": {"experimentalApi": True}})
    channel.send({"method": "initialized"})
    return rpc


async def complete_choice(rpc: Rpc, wanted: ModelChoice) -> ModelChoice:
    """`wanted`, with the gaps filled as Codex would fill them."""
    config = await _config(rpc)
    offered = objects_in((await rpc.call("model/list", {"includeHidden": True})).get("data"))
    model = wanted.model or config.get("model") or object_with(offered, "isDefault", True).get("model")
    known = object_with(offered, "model", model)
    level = wanted.thinking_level or level_named(
        config.get("model_reasoning_effort") or known.get("defaultReasoningEffort")
    )
    efforts = objects_in(known.get("supportedReasoningEfforts"))
    if efforts:
        supported = [level_named(effort.get("reasoningEffort")) for effort in efforts]
        lacking = set(LEVELS).difference(supported)
        level = ModelSpec(thinking_level_map=dict.fromkeys(lacking)).nearest_level(level)
    provider = wanted.provider or config.get("model_provider") or "openai"
    address = config.get("openai_base_url") if provider == "openai" else None
    return ModelChoice(str(provider), model if isinstance(model, str) else None, level, address)


async def _confinement(rpc: Rpc) -> Message:
    """Turn off what can only be turned off by name: the user's MCP servers, and skills, which `$name` loads."""
    servers = (await _config(rpc)).get("mcp_servers") or {}
    places = objects_in((await rpc.call("skills/list", {})).get("data"))
    skills = [skill.get("path") for place in places for skill in objects_in(place.get("skills"))]
    return {
        "mcp_servers": {name: {"enabled": False} for name in servers},
        "skills.config": [{"path": path, "enabled": False} for path in skills],
        # Else our tools hide inside its script tool, which does not wait for a slow one.
        "features.code_mode.direct_only_tool_namespaces": [SERVER],
        "tool_output_token_limit": 30_000,
        # Reasoning that is not summarised is silence, and would run down the idle timer.
        "model_reasoning_summary": "auto",
    }


async def _config(rpc: Rpc) -> Message:
    config = (await rpc.call("config/read", {})).get("config")
    return config if isinstance(config, dict) else {}
