"""opencode. `opencode acp` takes few flags, so those of `opencode run` are carried out here."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.agents.acp.driver import AcpDriver, trial_session
from goal_auditor.agents.base import flags
from goal_auditor.agents.base.driver import AgentTurn
from goal_auditor.agents.base.events import level_named, object_with
from goal_auditor.agents.base.login import asking, settings_directory
from goal_auditor.agents.base.tools import SERVER, TOOL_NAMES
from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.core.outage import Outage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.models import ModelChoice
from goal_auditor.models.outages import outage_in
from goal_auditor.system.channel import Message, json_object
from goal_auditor.system.rpc import Rpc
from goal_auditor.system.tree import ProgramFailed

_NO_PROJECT = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
# In this order: an agent may bring its own model, and a variant belongs to a model.
_OPTIONS = {"mode": ("--agent",), "model": ("--model", "-m"), "thought_level": ("--variant",)}
_FAILED_REQUEST = re.compile(
    r'timestamp=\S+ level=ERROR run=\S+ message="stream error" .*? small=false .*?error\.error\S*?="?(?:\w+: )?(.*?)"?'
)
_REFUSED = {
    **dict.fromkeys(("--continue", "-c", "--session", "-s", "--fork"), flags.OWN_CONVERSATION),
    **dict.fromkeys(("--dir", "--cwd", "--attach"), flags.ELSEWHERE),
    "--format": flags.OWN_FORMAT,
    "--prompt": flags.OWN_PROMPT,
}


class OpencodeDriver(AcpDriver):
    to_see_tools = "If the project's configuration hides it, use --untrusted."

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        if self.flags[:1] in (["run"], ["acp"]):
            del self.flags[0]
        flags.refuse(self.name, self.flags, _REFUSED)
        valued = [name for names in _OPTIONS.values() for name in names]
        self.command = [self.program, "acp", *flags.without(self.flags, valued, ("--auto", "--print-logs"))]
        self.command.append("--print-logs")
        if flags.value_of(self.flags, "--log-level") is None:
            self.command.append("--log-level=ERROR")
        self._last_failure: str | None = None

    async def model(self, root: Path) -> ModelChoice | None:
        named = flags.value_of(self.flags, *_OPTIONS["model"]) or await self._default_model(root)
        provider, _, model = named.partition("/")
        level = level_named(flags.value_of(self.flags, "--variant"))
        return ModelChoice(provider, model, level, await self._address(provider)) if model else None

    def launch(self, turn: AgentTurn) -> tuple[list[str], Mapping[str, str]]:
        self._last_failure = None
        # Later rules win, so neither a general `ask` nor a project's `deny` covers our tools.
        rules = json_object(turn.env.get("OPENCODE_PERMISSION", ""))
        rules |= {f"{SERVER}_{tool}": "allow" for tool in TOOL_NAMES}
        env = {**turn.env, "OPENCODE_PERMISSION": json.dumps(rules)}
        return self.command, env | _NO_PROJECT if self.untrusted else env

    async def configure(self, rpc: Rpc, session: Message) -> None:
        for category, names in _OPTIONS.items():
            if value := flags.value_of(self.flags, *names):
                found = _option(session, category)
                if not found:
                    raise ProgramFailed(f"{self.name} offers no {names[0]} here. Leave that flag out.")
                change = {"sessionId": session["sessionId"], "configId": found.get("id"), "value": value}
                session |= await rpc.call("session/set_config_option", change)

    def retry_in(self, log_line: str) -> Outage | None:
        """opencode tells no HTTP status. But it repeats a request only for a passing fault, which gives that away."""
        failed = _FAILED_REQUEST.fullmatch(log_line)
        if failed is None:
            return None
        why = f"opencode: {one_line(failed[1], 500).rstrip('.')}."
        repeated, self._last_failure = why == self._last_failure, why
        outage = outage_in(why)
        if outage is None and repeated:
            return Outage(why)
        return outage

    def may(self, turn: AgentTurn, kind: str) -> bool:
        if "--auto" not in self.flags:
            self.advise(
                turn, self.denied(kind, "change its `permission` setting, or run `-- opencode --auto`")
            )
        return "--auto" in self.flags

    async def _address(self, provider: str) -> str | None:
        """Only these providers have a public address that the auditor would use by itself."""
        if provider not in ("anthropic", "openai", "google"):
            return None
        async with asking([self.program, "debug", "config"], {**os.environ, **_NO_PROJECT}) as channel:
            channel.close_input()
            config = json_object("\n".join([line async for line in channel.lines()]))
        if not config:
            raise ModelUnresolved("`opencode debug config` failed, so where its provider is cannot be known.")
        match (config.get("provider") or {}).get(provider):
            case {"options": {"baseURL": str(address)}}:
                return address or None
        return None

    async def _default_model(self, root: Path) -> str:
        settings_directory("XDG_CONFIG_HOME", "~/.config", root)
        session = await trial_session(self.command, _NO_PROJECT)
        return str(_option(session, "model").get("currentValue", ""))


def _option(session: Message, category: str) -> Message:
    return object_with(session.get("configOptions"), "category", category)
