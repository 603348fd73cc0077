"""Claude Code's login. Our tools are an in-process MCP server, served over its own stdin and stdout."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from goal_auditor.agents.base.events import dollars, level_named, text_of, tokens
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
from goal_auditor.agents.claude import SETTINGS
from goal_auditor.agents.claude.outages import outage_of_result, reset_time
from goal_auditor.core.errors import ModelError
from goal_auditor.core.report import Usage
from goal_auditor.core.text import one_line
from goal_auditor.models.protocol import ModelChoice, Reply, Tool, ToolCall, ToolResult
from goal_auditor.system.channel import Channel, Message
from goal_auditor.system.rpc import Refused

STREAMING = ("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json")

# The user's settings still load, since they may hold the way to the provider; their hooks and plugins do not.
_BARE = (
    "--safe-mode",
    "--setting-sources=user",
    "--strict-mcp-config",
    "--tools=",
    "--no-session-persistence",
)
_VARIABLES = {
    # Else `@/some/path` in a diff would have that file read from the host and attached.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_MAX_RETRIES": "3",
    "MCP_TOOL_TIMEOUT": "86400000",
}


class ClaudeLogin(ProgramLogin):
    agent = "claude"
    provider = "claude-code"
    route_name = "the provider in Claude Code's settings.json"

    def route(self) -> str:
        keys = ("env", "apiKeyHelper", "modelOverrides")
        return chosen_keys(settings_text(*SETTINGS, "settings.json"), json.loads, keys)

    def environment(self, agent_dir: Path | None, root: Path | None) -> dict[str, str]:
        settings_directory(*SETTINGS, root)
        return _VARIABLES

    async def ask(self, launch: Launch) -> ModelStatus:
        return await ask_model(launch.program, _model_flags(launch.choice), launch.env)

    @asynccontextmanager
    async def converse(
        self, launch: Launch, system: str, tools: Sequence[Tool]
    ) -> AsyncIterator["ClaudeConversation"]:
        server = {"mcpServers": {SERVER: {"type": "sdk", "name": SERVER, "alwaysLoad": True}}}
        command = [
            launch.program,
            *STREAMING,
            *_BARE,
            *_model_flags(launch.choice),
            "--include-partial-messages",
            "--disable-slash-commands",
            "--permission-mode=dontAsk",
            f"--allowedTools=mcp__{SERVER}",
            f"--mcp-config={json.dumps(server)}",
            f"--system-prompt={system}",
        ]
        async with in_empty_directory(command, launch.env) as channel:
            channel.send(control_request("initialize", sdkMcpServers=[SERVER]))
            yield ClaudeConversation(channel, tools)


class ClaudeConversation(LoginConversation):
    def __init__(self, channel: Channel, tools: Sequence[Tool]) -> None:
        super().__init__(channel)
        self._tools = tools
        self._waiting: dict[str, object] = {}
        self._said: list[str] = []
        self._resets_at: int | None = None

    def say(self, text: str) -> None:
        self.channel.send(user_message(text))

    def answer(self, result: ToolResult) -> None:
        parts = [{"type": "text", "text": result.text}]
        if result.image:
            parts.append({"type": "image", "data": result.image.encoded, "mimeType": "image/png"})
        content = {"content": parts, "isError": result.is_error}
        self._respond(result.call_id, self._waiting.pop(result.call_id), content)

    def read(self, event: Message) -> Step:
        match event:
            case {
                "type": "control_request",
                "request_id": str(request),
                "request": {"message": dict(message)},
            }:
                return self._serve(request, message)
            case {"type": "system", "subtype": "init", "tools": list(offered)}:
                self._check(offered)
            case {"type": "system", "subtype": "model_fallback"}:
                raise ModelError(
                    f"claude would not stay with the model. {one_line(str(event.get('content')), 600)}"
                )
            case {"type": "system", "subtype": "api_retry"}:
                return Retry(tokens(event, "retry_delay_ms") / 1000)
            case {"type": "rate_limit_event"}:
                self._resets_at = reset_time(event)
            case {"type": "stream_event", "event": dict(piece)}:
                return self._streamed(piece)
            case {"type": "assistant", "message": {"content": content}}:
                self._said.append(text_of(content))
            case {"type": "user"}:
                self._said.clear()
            case {"type": "result"}:
                return self._finished(event)
        return None

    def _streamed(self, piece: Message) -> Step:
        match piece:
            case {"type": "message_start", "message": {"usage": dict(used)}}:
                self._said.clear()
                self.usage = Usage.total([self.usage, _message_usage(used | {"output_tokens": 0})])
            case {"type": "content_block_start"}:
                return Streamed("")
            case {"type": "content_block_delta", "delta": dict(delta)}:
                return Streamed(delta.get("text") or delta.get("thinking") or delta.get("partial_json"))
            case {"type": "message_delta", "delta": {"stop_reason": reason}}:
                output = Usage(output_tokens=tokens(piece.get("usage"), "output_tokens"))
                self.usage = Usage.total([self.usage, output])
                if reason == "max_tokens":  # Claude Code would carry on, and join the halves.
                    raise ModelError(
                        "claude: the reply was stopped by the token limit. Lower `thinkingLevel`."
                    )
        return None

    def _finished(self, result: Message) -> Reply:
        self.usage = total_usage(result.get("modelUsage"), result.get("total_cost_usd"))
        if result.get("is_error") is not False or result.get("stop_reason") != "end_turn":
            why = failure_in(result)
            raise ModelError(why, outage_of_result(result, why, self._resets_at))
        said, self._said = self._said, []
        return Reply("\n".join(filter(None, said)))

    def _check(self, offered: list[object]) -> None:
        if sorted(map(str, offered)) != sorted(f"mcp__{SERVER}__{tool.name}" for tool in self._tools):
            raise ModelError(
                f"claude could not be confined to the sandbox's tools: it has {one_line(str(offered), 400)}. "
                "Update it, or audit with an API key."
            )

    def _serve(self, request: str, message: Message) -> Reply | None:
        result: Message = {}
        match message:
            case {"method": "tools/call", "params": {"name": str(name), **params}}:
                self._waiting[request] = message.get("id")
                given = params.get("arguments", {})
                return Reply("", (ToolCall(request, name, given if isinstance(given, dict) else None),))
            case {"method": "initialize", "params": {"protocolVersion": version}}:
                about = {"name": SERVER, "version": "1"}
                result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
            case {"method": "tools/list"}:
                listed = [
                    {"name": t.name, "description": t.description, "inputSchema": t.schema}
                    for t in self._tools
                ]
                result = {"tools": listed}
        self._respond(request, message.get("id"), result)
        return None

    def _respond(self, request: str, number: object, result: Message) -> None:
        answer = {"mcp_response": {"jsonrpc": "2.0", "id": number, "result": result}}
        response = {"subtype": "success", "request_id": request, "response": answer}
        self.channel.send({"type": "control_response", "response": response})


async def ask_model(program: str, flags: Sequence[str], env: Mapping[str, str]) -> ModelStatus:
    async with asking([program, *STREAMING, *_BARE, *flags], env) as channel:
        account = (await _control(channel, "initialize")).get("account")
        settings = await _control(channel, "get_settings")
    match settings:
        case {"applied": {"model": str(model), **applied}}:
            served_by = str(applied.get("apiProvider", "firstParty"))
            provider = "anthropic" if served_by == "firstParty" else served_by
            level = "off" if "--thinking=disabled" in flags else level_named(applied.get("effort"))
            choice = ModelChoice(provider, model, level, _address(settings))
        case _:
            return ModelStatus(ModelChoice(), "claude does not say which model it uses. Update it.")
    match account:
        case {"tokenSource": "none", **rest} if provider == "anthropic" and not rest.get("apiKeySource"):
            return ModelStatus(
                choice, "Claude Code is not logged in. Run `claude auth login`, or set ANTHROPIC_API_KEY."
            )
    return ModelStatus(choice)


def _address(settings: Message) -> str | None:
    match settings:
        case {"effective": {"env": {"ANTHROPIC_BASE_URL": str(address)}}}:
            return address or None
    return None


def user_message(text: str) -> Message:
    return {"type": "user", "message": {"role": "user", "content": text}}


def control_request(subtype: str, **fields: object) -> Message:
    return {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}}


def failure_in(result: Message) -> str:
    errors = result.get("errors")
    why = " ".join(map(str, errors)) if isinstance(errors, list) and errors else result.get("result")
    if not (why and result.get("is_error")):
        why = f"the reply ended with {result.get('stop_reason') or result.get('subtype')}."
    return f"claude: {one_line(str(why), 1000)}"


def total_usage(by_model: object, cost: object) -> Usage:
    """The whole conversation's, with its sub-agents and its earlier runs."""
    records = list(by_model.values()) if isinstance(by_model, dict) else []

    def summed(*keys: str) -> int:
        return sum(tokens(record, *keys) for record in records)

    return Usage(
        input_tokens=summed("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
        output_tokens=summed("outputTokens"),
        cache_read_tokens=summed("cacheReadInputTokens"),
        cache_write_tokens=summed("cacheCreationInputTokens"),
        cost_usd=dollars(cost),
    )


def _message_usage(usage: object) -> Usage:
    return Usage(
        input_tokens=tokens(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        output_tokens=tokens(usage, "output_tokens"),
        cache_read_tokens=tokens(usage, "cache_read_input_tokens"),
        cache_write_tokens=tokens(usage, "cache_creation_input_tokens"),
    )


async def _control(channel: Channel, subtype: str) -> Message:
    channel.send(control_request(subtype))
    while True:
        match await channel.receive():
            case {"type": "control_response", "response": {"response": dict(answer)}}:
                return answer
            case {"type": "control_response", "response": dict(refusal)}:
                raise Refused(f"claude: {one_line(str(refusal.get('error')))}")


def _model_flags(choice: ModelChoice) -> list[str]:
    flags = []
    if choice.model:
        flags.append(f"--model={choice.model}")
    if choice.thinking_level == "off":
        flags.append("--thinking=disabled")
    elif choice.thinking_level == "minimal":
        flags.append("--effort=low")
    elif choice.thinking_level:
        flags.append(f"--effort={choice.thinking_level}")
    return flags
