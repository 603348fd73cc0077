"""Run a command's asynchronous work, with progress on stderr and signals as cancellation."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from goal_auditor.core.events import Emit, Event
from goal_auditor.core.report import Record
from goal_auditor.core.secrecy import event_for_agent
from goal_auditor.core.text import json_text
from goal_auditor.reports.live import live_view

T = TypeVar("T")


def run_with_progress(work: Callable[[Emit], Awaitable[T]], *, beside_agent: bool = False) -> T:
    """Ctrl+C, SIGTERM and SIGHUP cancel `work`. If it lets that through, this raises KeyboardInterrupt.

    `beside_agent` says that an agent works meanwhile. Progress that goes to no terminal may then be a log
    which the agent can read.
    """

    async def cancellable(emit: Emit) -> T:
        task = asyncio.current_task()
        assert task is not None
        signalled = False

        def cancel() -> None:
            # A second signal must not interrupt the clean-up that the first began.
            nonlocal signalled
            if not signalled:
                signalled = task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(number, cancel)
        return await work(emit)

    with live_view(sys.stderr) as show:

        def emit(event: Event) -> None:
            if event.report or event.kind == "tool":
                from goal_auditor.host.audience import in_agent_shell

                if (beside_agent and not sys.stderr.isatty()) or in_agent_shell():
                    event = event_for_agent(event)
            show(event)

        try:
            return asyncio.run(cancellable(emit))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None


def print_json(record: Record) -> None:
    print(json_text(record.model_dump(mode="json")), flush=True)
