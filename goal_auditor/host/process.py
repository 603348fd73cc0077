"""The host of an interactive goal, as a process of its own.

It reads one order on stdin, and answers on stdout with its socket and a token. Whoever started it is the user,
and proves that with the token; anyone else on the socket gets only the agent's tools. A host for pi ends with
its stdin. One for `goal set` goes on until its goal is no longer open, or until its link has been removed,
which is how the user's other commands send it away.
"""

import asyncio
import json
import os
import secrets
import signal
import sys
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.tools import GOAL_TOOLS
from goal_auditor.core.errors import SettingsChanged, UsageError
from goal_auditor.core.reason import EXIT_USAGE
from goal_auditor.core.run import AuditOptions, Consent
from goal_auditor.goals.current import CurrentGoal, status_line
from goal_auditor.goals.hooks import HookHandler
from goal_auditor.goals.session import Session
from goal_auditor.host import discovery
from goal_auditor.host.audience import remember_agent_of
from goal_auditor.host.pi_commands import GoalCommand, VerifyCommand
from goal_auditor.host.server import Server
from goal_auditor.host.tools import TOOLS, Caller, Handler, Result
from goal_auditor.pipeline import fault_of
from goal_auditor.settings import state_dir
from goal_auditor.workspace import find_root

TICK_S = 0.25
IDLE_HOURS = 12


class InteractiveHost:
    def __init__(self, order: Mapping[str, Any]) -> None:
        self._order = order
        self._for_pi = "pi_session" in order
        self._token = secrets.token_hex(16)
        self._handlers: dict[str, Any] = {}
        self._server = Server(self._handlers)
        self._calls: dict[str, asyncio.Task[Any]] = {}
        self._heard_at = time.monotonic()

    async def serve(self, stdin: asyncio.StreamReader) -> None:
        signalled = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        async with self._server:
            self._open()
            tools = [*GOAL_TOOLS, *(tool.declaration() for tool in TOOLS.values())]
            _greet(socket=self._session.socket, token=self._token, tools=tools)
            why = await self._watch(stdin, signalled)
            # After an interruption the links stay, so that the conversation's next hook tells the user.
            if self._for_pi or why is None:
                discovery.unmark(self._session.socket)
            self._server.goal = self._session.interrupt(why)
        await self._session.release()

    def _open(self) -> None:
        if self._for_pi:
            root = find_root(Path(self._order["cwd"]).resolve())
            key, agent = discovery.of_conversation(self._order["pi_session"]), "pi"
        else:
            root = Path(self._order["root"])
            key, agent = discovery.of_project(root), None
        self._server.root = root
        self._session = session = Session(
            root, CurrentGoal(key), str(self._server.path), self._server.publish, agent
        )
        self._hooks = HookHandler(session)
        for_agent: dict[str, Handler] = {"cancel": self._cancel}
        for tool in GOAL_TOOLS:
            for_agent[tool["name"]] = partial(self._goal_tool, tool["name"])
        for_agent["checks"] = self._checks
        for name in TOOLS:
            for_agent[name] = partial(self._tool, name)
        if self._for_pi:
            for_user = GoalCommand(session).handlers() | VerifyCommand(session, self._server).handlers()
        else:
            for_user = {"start": self._start}
            for_agent["hook"] = self._hook
        for name, handler in (for_agent | for_user).items():
            self._handlers[name] = partial(self._handle, handler, name in for_user)

    async def _watch(self, stdin: asyncio.StreamReader, signalled: asyncio.Event) -> str | None:
        """Returns when the host is no longer wanted, with the reason if that interrupts the goal."""
        session = self._session
        while not signalled.is_set():
            await asyncio.sleep(TICK_S)
            if session.gate and discovery.socket_of(session.current.key) != session.socket:
                return None
            if not stdin.at_eof():
                continue
            if self._for_pi:
                return "pi was closed."
            if not session.gate or not (session.is_open or self._hooks.working or self._calls):
                return None
            if not self._calls and time.monotonic() - self._heard_at > IDLE_HOURS * 3600:
                return f"Nothing happened for {IDLE_HOURS} hours."
        return "Its host process was told to end."

    async def _handle(self, handler: Handler, for_user: bool, arguments: Mapping[str, Any]) -> Result:
        """Every failure is an answer: the host outlives it."""
        task, call = asyncio.current_task(), secrets.token_hex(8)
        assert task is not None
        try:
            arguments = dict(arguments)
            caller = Caller.model_validate(arguments.pop("caller", None) or {})
            call = caller.call or call
            self._calls[call] = task
            helper = os.getpid() if self._for_pi else caller.process
            if helper:
                remember_agent_of(helper, self._session.current.store)
            if for_user and not secrets.compare_digest(caller.token.encode(), self._token.encode()):
                raise UsageError("Only the user can do that, by a slash command or at a terminal.")
            result = await handler(arguments, caller)
        except SettingsChanged as error:
            result = {"text": str(error), "exit_code": EXIT_USAGE, "error": "usage", "accept": error.token}
        except UsageError as error:
            result = {"text": str(error), "exit_code": EXIT_USAGE, "error": "usage"}
        except Exception as error:
            fault = fault_of(error, self._session.current.store.directory)
            result = {"text": fault.message, "exit_code": fault.reason.exit_code, "error": fault.reason}
        finally:
            self._calls.pop(call, None)
            self._heard_at = time.monotonic()
        if self._session.gate:
            result = {"status": status_line(self._session.gate.goal), **result}
        return result

    async def _cancel(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        if task := self._calls.get(str(arguments.get("call"))):
            task.cancel()
            await asyncio.wait([task])
        return {}

    async def _start(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        consent = Consent(**arguments.get("consent", {}))
        if "text" in arguments:
            await self._session.set(arguments["text"], AuditOptions(**arguments["options"]), None, consent)
        else:
            await self._session.resume(None, consent, move=arguments["move"])
        return {}

    async def _hook(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        return await self._hooks.answer(arguments)

    async def _tool(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> Result:
        return await TOOLS[name].call(self._session.context(caller.model), arguments)

    async def _checks(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        if self._session.gate is None:
            return {"text": "", "exit_code": 0}
        return await self._session.gate.checks(arguments)

    async def _goal_tool(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> Result:
        if self._for_pi:
            return await self._session.answer(name, arguments)
        return await self._hooks.answer_goal_tool(name, arguments, caller.process)


def _greet(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


async def _serve() -> None:
    stdin = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdin), sys.stdin)
    if order := await stdin.readline():
        try:
            await InteractiveHost(json.loads(order)).serve(stdin)
        except Exception as error:
            _greet(error=fault_of(error, state_dir()).message)


if __name__ == "__main__":
    asyncio.run(_serve())
