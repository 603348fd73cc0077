"""Any agent that speaks the Agent Client Protocol (ACP) on its standard streams.

Each turn starts the program, opens a session or reopens the last one, and sends one prompt. The goal tools
are given as an MCP server of that session. ACP does not say whether the agent took them, so the relay leaves
a mark when it is asked for its tools; without the mark, the agent is told to claim from its shell instead.
The drivers of particular agents override `launch`, `configure`, `may` and `retry_in`.
"""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from goal_auditor.agents.acp.events import AcpEvents
from goal_auditor.agents.base.commands import LONGEST_CALL_S, SOCKET_VARIABLE, listed_marker, relay_command
from goal_auditor.agents.base.driver import AgentTurn, Driver, TurnFailed, for_a_turn
from goal_auditor.agents.base.login import START_TIMEOUT_S, asking
from goal_auditor.agents.base.tools import CLAIM_BY_SHELL, CLAIM_BY_TOOL, SERVER
from goal_auditor.core.outage import Outage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.models.outages import outage_in
from goal_auditor.system.channel import Message
from goal_auditor.system.rpc import Refused, Rpc
from goal_auditor.system.tree import ProgramFailed

PROTOCOL_VERSION = 1


class AcpDriver(Driver):
    """It names no model: ACP has no common way to name a provider, nor to keep a project from choosing one."""

    patience_s: float = LONGEST_CALL_S
    to_see_tools = "Check that it takes MCP servers from an ACP client."

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        self.command = list(plan.command)

    def launch(self, turn: AgentTurn) -> tuple[list[str], Mapping[str, str]]:
        if self.untrusted:
            self.advise(
                turn, f"ACP cannot tell {self.name} to ignore the project's configuration. Use its flags."
            )
        return self.command, turn.env

    async def configure(self, rpc: Rpc, session: Message) -> None:
        """Apply the flags that the agent takes only as options of a session."""

    def may(self, turn: AgentTurn, kind: str) -> bool:
        self.advise(turn, self.denied(kind, "give it its own flag or setting for working unattended"))
        return False

    def retry_in(self, log_line: str) -> Outage | None:
        """ACP is silent while an agent retries its provider, but a line on its standard error may tell."""
        return None

    def denied(self, kind: str, fix: str) -> str:
        action = {"edit": "write a file", "execute": "run a command"}.get(kind, "use a tool")
        return (
            f"{self.name} asked for permission to {action}, and nobody is there to ask. To allow it, {fix}."
        )

    async def take_turn(self, prompt: str, turn: AgentTurn) -> None:
        command, env = self.launch(turn)
        listed = listed_marker(turn.env[SOCKET_VARIABLE])
        events = AcpEvents(turn, partial(self.may, turn))

        def on_stderr(line: str) -> None:
            outage = self.retry_in(line)
            if outage:
                events.flush()
                events.retried = outage
                turn.retrying(outage)

        async with for_a_turn(command, turn.root, env, on_stderr) as channel:
            rpc = Rpc(channel)
            try:
                async with asyncio.timeout(START_TIMEOUT_S):
                    session = await self._open(rpc, turn)
                    await self.configure(rpc, session)
            except TimeoutError:
                raise TurnFailed(f"{self.name} did not answer. Does it need a flag to speak ACP?") from None
            asked = {"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": prompt}]}
            try:
                response = await rpc.call("session/prompt", asked, events.handle)
            except Refused as refusal:
                raise TurnFailed(str(refusal), _outage_of(refusal, events.retried)) from None
            finally:
                events.flush()
            events.finish(response)
        if self.how_to_claim == CLAIM_BY_TOOL and not listed.exists():
            self.how_to_claim = CLAIM_BY_SHELL
            shell = "so it is now told to claim from its shell"
            self.advise(turn, f"{self.name} cannot see the update_goal tool, {shell}. {self.to_see_tools}")
        if (reason := response.get("stopReason")) in ("refusal", "cancelled"):
            raise TurnFailed(f"{self.name} ended its turn with `{reason}`.")

    async def _open(self, rpc: Rpc, turn: AgentTurn) -> Message:
        program, *arguments = relay_command(turn.env[SOCKET_VARIABLE], self.patience_s)
        server = {"name": SERVER, "command": program, "args": arguments, "env": []}
        place = {"cwd": os.fspath(turn.root), "mcpServers": [server]}
        reopen = await _greet(rpc)
        if turn.conversation:
            # With no handler, the history that `session/load` replays is not counted again.
            with suppress(Refused):
                if reopen:
                    known = {"sessionId": turn.conversation}
                    return await rpc.call(reopen, place | known) | known
            self.advise(turn, f"{self.name} could not reopen its conversation, so it starts another.")
            turn.conversation_lost()
        session = await _new_session(rpc, place)
        turn.conversation_is(session["sessionId"])
        return session


def _outage_of(refusal: Refused, retried: Outage | None) -> Outage | None:
    """Gemini CLI gives the HTTP status as the error's code, but also 500 for any error that has none."""
    if isinstance(refusal.code, int) and 400 <= refusal.code < 600 and refusal.code != 500:
        return outage_in(str(refusal), refusal.code)
    return outage_in(str(refusal)) or retried


async def _greet(rpc: Rpc) -> str | None:
    """Returns the method that reopens a session, if the agent has one. It is offered no files and no terminal."""
    about = {"name": "goal-auditor", "version": "1"}
    hello = await rpc.call(
        "initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": about}
    )
    if (version := hello.get("protocolVersion")) != PROTOCOL_VERSION:
        raise ProgramFailed(
            f"{rpc.channel.name} speaks ACP version {one_line(str(version))}, not {PROTOCOL_VERSION}."
        )
    match hello.get("agentCapabilities"):
        case {"sessionCapabilities": {"resume": dict()}}:
            return "session/resume"
        case {"loadSession": True}:
            return "session/load"
    return None


async def _new_session(rpc: Rpc, place: Message) -> Message:
    session = await rpc.call("session/new", place)
    if not isinstance(session.get("sessionId"), str):
        raise ProgramFailed(f"{rpc.channel.name} gave its session no id.")
    return session


async def trial_session(command: list[str], variables: Mapping[str, str]) -> Message:
    """A new session in an empty directory, which shows the agent's defaults and spends no tokens."""
    async with asking(command, {**os.environ, **variables}) as channel:
        rpc = Rpc(channel)
        await _greet(rpc)
        return await _new_session(rpc, {"cwd": str(channel.cwd), "mcpServers": []})
