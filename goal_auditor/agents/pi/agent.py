"""pi, driven through its JSON event stream."""

import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from goal_auditor.agents import flags
from goal_auditor.agents.process import run_to_end
from goal_auditor.agents.reporting import Advice, remember, report_call
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import prompts
from goal_auditor.goals.agent import TurnContext, TurnFailed
from goal_auditor.goals.tools import GOAL_TOOLS
from goal_auditor.models import ModelChoice
from goal_auditor.models.logins.pi import pi_standing
from goal_auditor.models.logins.program import own_home, text_of
from goal_auditor.models.logins.usage import pi_message
from goal_auditor.system import json_object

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


class PiAgent:
    name = "pi"
    reports_tools = True

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        self.how_to_claim = prompts.CLAIM_BY_TOOL
        self._program, *self._flags = plan.command
        self._untrusted = options.untrusted
        self._advice = Advice()
        flags.refuse(self.name, self._flags, _REFUSED)

    async def model(self, root: Path) -> ModelChoice | None:
        """Ask pi itself, in an empty directory: it knows its patterns and defaults, and no project is read."""
        own_home("PI_CODING_AGENT_DIR", "~/.pi/agent", root)
        chosen = flags.words(flags.take(self._flags, _MODEL_FLAGS, ("--offline",))[0])
        chosen += flags.without_project_files(self._flags, ("--agent-dir", "--extension", "-e"), root)
        choice = (await pi_standing(self._program, chosen, os.environ)).choice
        return choice if choice.model else None

    async def take_turn(self, prompt: str, turn: TurnContext) -> None:
        def on_stderr(line: str) -> None:
            if line == _HIDDEN:
                self.how_to_claim = prompts.CLAIM_BY_SHELL
                self._advice.give(turn, _CANNOT_SEE)

        events = PiEvents(turn)
        env = {**turn.env, "GOAL_AUDITOR_TOOLS": json.dumps(GOAL_TOOLS)}
        ended = await run_to_end(
            self._command(turn.conversation), turn.root, env, prompt, events.read, on_stderr
        )
        if events.error:
            raise TurnFailed(events.error)
        if ended.code != 0 or not events.settled:
            raise TurnFailed(ended.describe("pi"))

    def _command(self, conversation: str | None) -> list[str]:
        session, given = flags.take(self._flags, _SESSION_FLAGS, _SESSION_SWITCHES)
        if conversation or not session:
            session = [("--session-id", conversation or str(uuid.uuid4()))]
        if self._untrusted:
            given = ["--no-approve", "--no-context-files", *flags.take(given, (), ("--approve", "-a"))[1]]
        ours = ["--mode", "json", "-e", str(_EXTENSION), *flags.words(session)]
        return [self._program, *ours, *_allow_goal_tools(given)]


class PiEvents:
    """Reads pi's stream. pi exits 0 after a provider's error, so only the events tell."""

    def __init__(self, turn: TurnContext) -> None:
        self._turn = turn
        self.error: str | None = None
        self.settled = False

    def read(self, line: str) -> None:
        turn = self._turn
        match event := json_object(line):
            case {"type": "session", "id": str(conversation)}:
                remember(turn, conversation)
            case {"type": "tool_execution_start", "toolName": str(tool), "args": dict(arguments)}:
                report_call(turn, tool, arguments)
            case {"type": "tool_execution_end", "toolName": str(tool), "result": dict(result)}:
                turn.tool_returned(tool, text_of(result.get("content")), ok=not event.get("isError"))
            case {"type": "message_end", "message": {"role": "assistant", **message}}:
                turn.said(text_of(message.get("content")))
                turn.spent(pi_message(message.get("usage")))
                failed = message.get("stopReason") in ("error", "aborted")
                self.error = f"pi: {message.get('errorMessage') or message['stopReason']}" if failed else None
            case {"type": "agent_settled"}:
                self.settled = True


def _allow_goal_tools(given: Sequence[str]) -> list[str]:
    """Add our two tools to the user's allow-list, if there is one, and nothing else."""
    ours = ",".join(tool["name"] for tool in GOAL_TOOLS)
    lists, others = flags.take(given, ("--tools", "-t"))
    if lists and not (allowed := lists[-1][1] or "").startswith(("+", "-")):
        return ["--tools", f"{allowed},{ours}", *others]
    switches, others = flags.take(given, (), ("--no-tools", "-nt"))
    return ["--tools", ours, *others] if switches and not lists else list(given)
