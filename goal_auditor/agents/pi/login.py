"""pi's login, through its RPC mode. An extension turns each call of our tools into a question to us."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from goal_auditor.agents.base.events import dollars, level_named, objects_in, text_of, tokens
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
    in_empty_directory,
    settings_directory,
    settings_text,
)
from goal_auditor.agents.pi import SETTINGS
from goal_auditor.core.errors import ModelError, ModelUnresolved
from goal_auditor.core.report import Usage
from goal_auditor.core.text import one_line
from goal_auditor.models.outages import outage_in
from goal_auditor.models.protocol import ModelChoice, Reply, Tool, ToolCall, ToolResult
from goal_auditor.system.channel import Channel, Message, json_object
from goal_auditor.system.rpc import Refused

RPC = ("--mode", "rpc", "--no-session", "--no-approve", "--no-mcp")

_BARE = ("--no-extensions", "--no-skills", "--no-prompt-templates", "--no-context-files", "--no-themes")
_EXTENSION = Path(__file__).with_name("login.js")


class PiLogin(ProgramLogin):
    agent = provider = "pi"
    route_name = "pi's models.json"

    def route(self) -> str:
        return settings_text(*SETTINGS, "models.json")

    def environment(self, agent_dir: Path | None, root: Path | None) -> dict[str, str]:
        return {"PI_CODING_AGENT_DIR": str(agent_dir or settings_directory(*SETTINGS, root))}

    async def ask(self, launch: Launch) -> ModelStatus:
        wanted = _full_name(launch.choice)
        status = await ask_model(launch.program, [*_BARE, *_model_flags(launch.choice)], launch.env)
        found, name = status.choice, _full_name(status.choice)
        # pi takes a pattern, and settles for the nearest model.
        if launch.choice.model and wanted not in (name, found.model):
            raise ModelUnresolved(f"pi has no model `{one_line(wanted or '')}`. The nearest is `{name}`.")
        if launch.choice.provider not in (None, found.provider):
            raise ModelUnresolved(
                f"Name one of `{launch.choice.provider}`'s models: `pi --list-models` lists them."
            )
        return replace(status, choice=ModelChoice(None, name, found.thinking_level))

    @asynccontextmanager
    async def converse(
        self, launch: Launch, system: str, tools: Sequence[Tool]
    ) -> AsyncIterator["PiConversation"]:
        # Under their plain names, pi's own `bash` and `read` would stand in if the extension did not load.
        names = ",".join(f"{SERVER}_{tool.name}" for tool in tools)
        command = [launch.program, *RPC, *_BARE, *_model_flags(launch.choice), "--extension", str(_EXTENSION)]
        command += ["--tools", names] if tools else ["--no-tools"]
        command += ["--system-prompt", system, "--append-system-prompt", ""]
        listed = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in tools]
        env = {**launch.env, "GOAL_AUDITOR_SANDBOX_TOOLS": json.dumps(listed)}
        async with in_empty_directory(command, env) as channel:
            yield PiConversation(channel)


class PiConversation(LoginConversation):
    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._last: Message = {}

    def say(self, text: str) -> None:
        self._last = {}
        self.channel.send({"type": "prompt", "message": text})

    def answer(self, result: ToolResult) -> None:
        answer: Message = {"text": result.without_image().text, "isError": result.is_error}
        if result.image:
            image = {"type": "image", "data": result.image.encoded, "mimeType": "image/png"}
            answer["withImage"] = [{"type": "text", "text": result.text}, image]
        value = json.dumps(answer)
        self.channel.send({"type": "extension_ui_response", "id": result.call_id, "value": value})

    def read(self, event: Message) -> Step:
        match event:
            case {
                "type": "extension_ui_request",
                "id": str(request),
                "title": str(tool),
                "placeholder": str(given),
            }:
                return Reply("", (ToolCall(request, tool, json_object(given)),))
            case {"type": "message_update"}:
                return Streamed((event.get("assistantMessageEvent") or {}).get("delta"))
            case {"type": "auto_retry_start"}:
                return Retry(tokens(event, "delayMs") / 1000)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._last = message
                self.usage = Usage.total([self.usage, message_usage(message.get("usage"))])
                if message.get("stopReason") == "length":
                    raise ModelError("pi: the reply was stopped by the token limit. Lower `thinkingLevel`.")
            case {"type": "response", "success": False}:
                raise ModelError(f"pi: {one_line(str(event.get('error')), 1000)}")
            case {"type": "agent_settled"}:
                if self._last.get("stopReason") == "stop":
                    return Reply(text_of(self._last.get("content")))
                failure = f"pi: {one_line(str(self._last.get('errorMessage') or 'it gave no reply.'), 1000)}"
                raise ModelError(failure, outage_in(failure))
        return None


async def ask_model(program: str, flags: Sequence[str], env: Mapping[str, str]) -> ModelStatus:
    async with asking([program, *RPC, *flags], env) as channel:
        state = await _command(channel, "get_state")
        usable = (await _command(channel, "get_available_models")).get("models")
    match state:
        case {"model": {"provider": str(provider), "id": str(model)}} if model != "unknown":
            choice = ModelChoice(provider, model, level_named(state.get("thinkingLevel")))
            if any(record.get("provider") == provider for record in objects_in(usable)):
                return ModelStatus(choice)
            return ModelStatus(choice, f"pi is not logged in to {provider}. Run `pi auth login {provider}`.")
    return ModelStatus(ModelChoice(), "pi has no model. Run `pi auth login PROVIDER`.")


def message_usage(usage: object) -> Usage:
    cost = usage.get("cost") if isinstance(usage, dict) else None
    return Usage(
        input_tokens=tokens(usage, "input", "cacheRead", "cacheWrite"),
        output_tokens=tokens(usage, "output"),
        cache_read_tokens=tokens(usage, "cacheRead"),
        cache_write_tokens=tokens(usage, "cacheWrite"),
        cost_usd=dollars(cost.get("total")) if isinstance(cost, dict) else None,
    )


async def _command(channel: Channel, command: str) -> Message:
    channel.send({"type": command})
    while True:
        match await channel.receive():
            case {"type": "response", "data": dict(data)}:
                return data
            case {"type": "response", **refusal}:
                raise Refused(f"pi: {one_line(str(refusal.get('error')))}")


def _full_name(choice: ModelChoice) -> str | None:
    return f"{choice.provider}/{choice.model}" if choice.provider and choice.model else choice.model


def _model_flags(choice: ModelChoice) -> list[str]:
    flags = []
    if choice.model:
        flags += ["--model", str(_full_name(choice))]
    if choice.thinking_level:
        flags += ["--thinking", choice.thinking_level]
    return flags
