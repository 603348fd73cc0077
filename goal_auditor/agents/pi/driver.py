"""pi, driven through its JSON event stream."""

import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from goal_auditor.agents.base import flags
from goal_auditor.agents.base.driver import AgentTurn, Driver, run_to_end
from goal_auditor.agents.base.events import report_call, text_of, tokens
from goal_auditor.agents.base.login import settings_directory
from goal_auditor.agents.base.tools import CLAIM_BY_SHELL, GOAL_TOOLS, TOOL_NAMES
from goal_auditor.agents.pi import SETTINGS
from goal_auditor.agents.pi.login import ask_model, message_usage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.models import ModelChoice
from goal_auditor.models.outages import outage_in
from goal_auditor.system.channel import json_object

_EXTENSION = Path(__file__).with_name("relay.js")
_HIDDEN = "goal-auditor: update_goal is hidden"
_MODEL_FLAGS = ("--provider", "--model", "--models", "--thinking", "--api-key")
_SESSION_FLAGS = ("--session", "--session-id", "--fork")
_SESSION_SWITCHES = ("--continue", "-c")
_REFUSED = {
    "--mode": flags.OWN_FORMAT,
    "--no-session": flags.NOT_SAVED,
    **dict.fromkeys(("--resume", "-r"), "nobody is there to pick a session; use --session ID"),
}
_CANNOT_SEE = (
    "pi cannot see the update_goal tool, so it is now told to claim from its shell. "
    "Take the tool out of --exclude-tools, or turn off the extension that hides it."
)


class PiDriver(Driver):
    keeps_failed_prompt = True

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        flags.refuse(self.name, self.flags, _REFUSED)

    async def model(self, root: Path) -> ModelChoice | None:
        """Ask pi itself, in an empty directory: it knows its patterns and defaults, and no project is read."""
        settings_directory(*SETTINGS, root)
        chosen = flags.only(self.flags, _MODEL_FLAGS, ("--offline",))
        chosen += flags.without_project_files(self.flags, ("--agent-dir", "--extension", "-e"), root)
        choice = (await ask_model(self.program, chosen, os.environ)).choice
        return choice if choice.model else None

    async def take_turn(self, prompt: str, turn: AgentTurn) -> None:
        def on_stderr(line: str) -> None:
            if line == _HIDDEN:
                self.how_to_claim = CLAIM_BY_SHELL
                self.advise(turn, _CANNOT_SEE)

        events = PiEvents(turn)
        env = {**turn.env, "GOAL_AUDITOR_TOOLS": json.dumps(GOAL_TOOLS)}
        ended = await run_to_end(
            self._command(turn.conversation), turn.root, env, prompt, events.read, on_stderr
        )
        self.check_end(ended, events.error, finished=events.settled, outage=outage_in(events.error or ""))

    def _command(self, conversation: str | None) -> list[str]:
        session = flags.only(self.flags, _SESSION_FLAGS, _SESSION_SWITCHES)
        given = flags.without(self.flags, _SESSION_FLAGS, _SESSION_SWITCHES)
        if conversation or not session:
            session = ["--session-id", conversation or str(uuid.uuid4())]
        if self.untrusted:
            given = ["--no-approve", "--no-context-files", *flags.without(given, (), ("--approve", "-a"))]
        ours = ["--mode", "json", "-e", str(_EXTENSION), *session]
        return [self.program, *ours, *_allow_goal_tools(given)]


class PiEvents:
    """Reads pi's stream. pi exits 0 after a provider's error, so only the events tell."""

    def __init__(self, turn: AgentTurn) -> None:
        self._turn = turn
        self.error: str | None = None
        self.settled = False

    def read(self, line: str) -> None:
        turn = self._turn
        match event := json_object(line):
            case {"type": "session", "id": str(conversation)}:
                turn.conversation_is(conversation)
            case {"type": "tool_execution_start", "toolName": str(tool), "args": dict(arguments)}:
                report_call(turn, tool, arguments)
            case {"type": "tool_execution_end", "toolName": str(tool), "result": dict(result)}:
                turn.tool_returned(tool, text_of(result.get("content")), ok=not event.get("isError"))
            case {"type": "message_end", "message": {"role": "assistant", **message}}:
                turn.said(text_of(message.get("content")))
                turn.spent(message_usage(message.get("usage")))
                failed = message.get("stopReason") in ("error", "aborted")
                self.error = f"pi: {message.get('errorMessage') or message['stopReason']}" if failed else None
            case {"type": "auto_retry_start", "errorMessage": str(why)}:
                outage = outage_in(f"pi: {why}")
                if outage:
                    turn.retrying(outage, tokens(event, "delayMs") / 1000)
            case {"type": "agent_settled"}:
                self.settled = True


def _allow_goal_tools(given: Sequence[str]) -> list[str]:
    """Add our two tools to the user's allow-list, if there is one, and nothing else."""
    ours = ",".join(TOOL_NAMES)
    allowed = flags.value_of(given, "--tools", "-t")
    if allowed is None:
        switches, others = flags.take(given, (), ("--no-tools", "-nt"))
        if switches:
            return ["--tools", ours, *others]
    elif not allowed.startswith(("+", "-")):  # Those only change the default list, which has ours.
        return ["--tools", f"{allowed},{ours}", *flags.without(given, ("--tools", "-t"))]
    return list(given)
