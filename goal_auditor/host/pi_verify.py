"""The host's side of `/verify`."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.tools import is_real_work
from goal_auditor.agents.registry import logins
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Event, ignore
from goal_auditor.core.report import Record, Text
from goal_auditor.goals.gate import account_for
from goal_auditor.goals.session import Session
from goal_auditor.host.caller import Caller, Handler, Result
from goal_auditor.host.server import Server
from goal_auditor.host.window import close_window, offer_window
from goal_auditor.models import Model, ModelChoice, resolve_model
from goal_auditor.pipeline import AuditContext
from goal_auditor.reports.turns import turn_plain
from goal_auditor.settings import agent_dir
from goal_auditor.turn_check import Transcript, TranscriptEntry, TurnChecker

NOT_DELIVERED = "pi did not confirm that it got the correction."


class _Turn(Record):
    entries: list[TranscriptEntry]
    request: Text = ""
    prompted: bool = False
    """The user has spoken since the last turn."""
    cwd: str


def handlers(session: Session, server: Server) -> dict[str, Handler]:
    verifying = _Verifying(session, server)
    return {"verify_on": verifying.start, "verify_off": verifying.stop, "verify_turn": verifying.turn}


class _Verifying:
    def __init__(self, session: Session, server: Server) -> None:
        self._session = session
        self._server = server
        self._checker: TurnChecker | None = None
        self._indexes = count(1)
        self._window = ExitStack()

    async def start(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        context = self._session.context(caller.model)
        model = await (
            _picked(context, str(arguments["model"])) if arguments.get("model") else context.model()
        )
        await model.check_access()
        await context.sandbox()
        context.baseline = await asyncio.to_thread(context.workspace.save_baseline)
        self._checker = await TurnChecker.configured(context, model, saw_start=bool(arguments.get("fresh")))
        await asyncio.to_thread(self._window.close)
        if window := await offer_window(context.root, self._server.path, context.emit):
            self._window.callback(close_window, context.root, window)
        where = "Its window is named goal-auditor" if window else "`goal-auditor watch` follows it"
        context.emit(Event("turn_check", f"connected, {model.ref}"))
        return {"text": f"{model.ref} now verifies every turn. {where}; /verify off ends it."}

    async def stop(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        self._checker = None
        self._session.emit(Event("turn_check", "off"))
        await asyncio.to_thread(self._window.close)
        return {}

    async def turn(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        session, checker, turn = self._session, self._checker, _Turn.model_validate(arguments)
        if checker is None:
            raise UsageError("The verifier is off. Start it with /verify.")
        if session.turn and not session.is_open:
            return {}  # The goal has just paused, and the agent must stay stopped.
        if turn.prompted:
            checker.forget()
        gate = session.gate if session.is_open else None
        entries = [e for e in turn.entries if e.kind != "tool" or is_real_work(e.tool, e.text)]
        cwd = os.path.relpath(Path(turn.cwd).resolve(), session.root)
        request = turn.request or (gate.goal.text if gate else "")
        report = await checker.check(Transcript(next(self._indexes), entries, request, cwd))
        if gate:
            account_for(report, gate)
        corrected = False
        if report.feedback and not (gate and gate.paused.is_set()):
            corrected = await self._server.prompt(report.feedback)
            if not corrected:
                report = report.model_copy(update={"notices": (*report.notices, NOT_DELIVERED)})
        checker.announce(report)
        return {"text": turn_plain(report), "verdict": report.status, "corrected": corrected}


async def _picked(context: AuditContext, name: str) -> Model:
    """As pi's own model is found: with a key if there is one, else through pi's login."""
    provider, _, model = name.partition("/") if "/" in name else (None, "", name)
    choice = ModelChoice(provider, model, context.settings.thinking_level)
    return await resolve_model(
        ModelChoice(),
        choice,
        agent_dir=agent_dir(context.root),
        emit=ignore,
        logins=logins(),
        agent="pi",
        root=context.root,
    )
