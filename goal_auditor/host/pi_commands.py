"""The host's side of pi's `/goal` and `/verify`.

A result may hold `text` for the user and a `prompt` for the agent. When the agent is about to stop, the
extension first has the turn checked, and calls `settle` only if no correction was delivered.
"""

import asyncio
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.tools import is_real_work
from goal_auditor.agents.pi.driver import PiEvents
from goal_auditor.agents.registry import logins
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Event, ignore
from goal_auditor.core.report import Record, Text
from goal_auditor.core.run import ACCEPT_ALL, AuditOptions, Consent, Goal
from goal_auditor.goals.current import standing, status_line, summary
from goal_auditor.goals.prompts import AFTER_OUTAGE
from goal_auditor.goals.session import Session
from goal_auditor.host import discovery
from goal_auditor.host.server import Server
from goal_auditor.host.tools import Caller, Handler, Result
from goal_auditor.host.window import close_window, offer_window
from goal_auditor.models import Model, ModelChoice, resolve_model
from goal_auditor.models.outages import outage_in
from goal_auditor.models.waiting import waiting_event
from goal_auditor.pipeline import AuditContext
from goal_auditor.reports.turns import turn_plain
from goal_auditor.settings import agent_dir
from goal_auditor.turn_check import Transcript, TranscriptEntry, TurnChecker

RESUME = "/goal resume"
_FLAG = "(?:--fresh|--accept-settings)"
NO_GOAL = "There is no goal. Set one with /goal TEXT."
NOT_DELIVERED = "pi did not confirm that it got the correction."


class GoalCommand:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._one_at_a_time = asyncio.Lock()

    def handlers(self) -> dict[str, Handler]:
        return {"goal": self.command, "event": self.event, "settle": self.settle}

    async def command(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        """The user typed `/goal WORDS`."""
        session = self._session
        words, consent = _without_flags(str(arguments["words"]))
        async with self._one_at_a_time:
            match words:
                case "" | "status":
                    pass
                case "pause":
                    await session.pause()
                case "clear":
                    await session.clear()
                case "resume":
                    await session.resume(caller.model, consent)
                    return self._result(prompt=session.next_prompt())
                case _:
                    await session.set(words, AuditOptions(), caller.model, consent)
                    return self._result(prompt=session.next_prompt())
            return self._told(summary)

    async def event(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        """The agent called a tool or finished a message."""
        if self._session.is_open:
            turn = await self._session.begin_turn()
            PiEvents(turn).read(json.dumps(arguments))
        return self._result()

    async def settle(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        """The agent is about to stop. With `wait_s`, the extension keeps the prompt back for that long."""
        session, error = self._session, arguments.get("error")
        outage = outage_in(f"pi: {error or ''}")
        if outage and session.is_open:
            await session.begin_turn()
            wait = session.wait_after(outage)
            if wait is not None:
                return self._result(prompt=AFTER_OUTAGE, wait_s=wait, text=waiting_event(outage, wait).text)
        prompt = await session.end_turn(error)
        if prompt:
            return self._result(prompt=prompt)
        await session.release()
        discovery.unmark(session.socket)
        result = self._told(standing)
        session.emit(Event("info", result["text"]))
        return result

    def _told(self, describe: Callable[[Goal, str], str]) -> Result:
        goal = self._session.goal
        if goal is None:
            return self._result(text=NO_GOAL)
        return self._result(text=describe(goal, RESUME))

    def _result(self, **more: object) -> Result:
        goal = self._session.goal
        status = status_line(goal) if goal else ""
        return {"open": self._session.is_open, "status": status, **more}


def _without_flags(words: str) -> tuple[str, Consent]:
    """Flags stand before a goal's text or after `resume`, so that a goal may speak of them."""
    found = re.fullmatch(
        rf"(resume(?=(?:\s+{_FLAG})+$))?\s*((?:{_FLAG}(?:\s+|$))*)(.*)", words.strip(), re.DOTALL
    )
    assert found is not None
    resume, flags, text = found.groups()
    accepted = ACCEPT_ALL if "--accept-settings" in flags else None
    return resume or text, Consent(fresh="--fresh" in flags, settings=accepted)


class _PiTurn(Record):
    entries: list[TranscriptEntry]
    request: Text = ""
    prompted: bool = False
    """The user has spoken since the last turn."""
    cwd: str


class VerifyCommand:
    def __init__(self, session: Session, server: Server) -> None:
        self._session = session
        self._server = server
        self._checker: TurnChecker | None = None
        self._indexes = count(1)
        self._window = ExitStack()

    def handlers(self) -> dict[str, Handler]:
        return {"verify_on": self.start, "verify_off": self.stop, "verify_turn": self.turn}

    async def start(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        context = self._session.context(caller.model)
        if arguments.get("model"):
            model = await _picked_model(context, str(arguments["model"]))
        else:
            model = await context.model()
        await model.check_access()
        await context.sandbox()
        await context.save_baseline()
        self._checker = await TurnChecker.configured(context, model, saw_start=bool(arguments.get("fresh")))
        await asyncio.to_thread(self._window.close)
        window = await offer_window(context.root, self._server.path, context.emit)
        where = "`goal-auditor watch` follows it"
        if window:
            self._window.callback(close_window, context.root, window)
            where = "Its window is named goal-auditor"
        context.emit(Event("turn_check", f"connected, {model.ref}"))
        return {"text": f"{model.ref} now verifies every turn. {where}; /verify off ends it."}

    async def stop(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        self._checker = None
        self._session.emit(Event("turn_check", "off"))
        await asyncio.to_thread(self._window.close)
        return {}

    async def turn(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        session = self._session
        checker = self._checker
        turn = _PiTurn.model_validate(arguments)
        if checker is None:
            raise UsageError("The verifier is off. Start it with /verify.")
        if session.active and not session.is_open:
            return {}  # The goal has just paused, and the agent must stay stopped.
        if turn.prompted:
            checker.forget()

        active = session.active
        if active is None:
            report = await checker.check(self._transcript(turn, next(self._indexes), ""))
        else:
            index = (await session.begin_turn()).index
            report = await checker.check(self._transcript(turn, index, active.gate.goal.text))
            if active is not session.active:
                return {}  # Meanwhile the user paused, cleared or replaced the goal.
            await session.keep_turn_report(report)

        corrected = False
        if report.feedback and not (active and active.gate.is_paused):
            corrected = await self._server.prompt(report.feedback)
            if not corrected:
                report = report.model_copy(update={"notices": (*report.notices, NOT_DELIVERED)})
        checker.announce(report)
        return {"text": turn_plain(report), "verdict": report.status, "corrected": corrected}

    def _transcript(self, turn: _PiTurn, index: int, goal: str) -> Transcript:
        entries = []
        for entry in turn.entries:
            if entry.kind != "tool" or is_real_work(entry.tool, entry.text):
                entries.append(entry)
        cwd = os.path.relpath(Path(turn.cwd).resolve(), self._session.root)
        return Transcript(index, entries, turn.request or goal, cwd)


async def _picked_model(context: AuditContext, name: str) -> Model:
    """As pi's own model is found: with a key if there is one, else through pi's login."""
    provider = None
    if "/" in name:
        provider, name = name.split("/", 1)
    choice = ModelChoice(provider, name, context.settings.thinking_level)
    return await resolve_model(
        ModelChoice(),
        choice,
        agent_dir=agent_dir(context.root),
        emit=ignore,
        logins=logins(),
        agent="pi",
        root=context.root,
    )
