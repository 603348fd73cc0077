"""Progress as it happens: spinners with elapsed time on a terminal, plain lines anywhere else."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rich.console import Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from goal_auditor.core.events import Emit, Event
from goal_auditor.core.report import STATUS_WORDS
from goal_auditor.core.text import one_line, printable, time_span
from goal_auditor.reports.text import console_on, duration, outcome_heading, report_text, show
from goal_auditor.reports.turns import turn_text

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


@contextmanager
def live_view(stream: IO[str]) -> Iterator[Emit]:
    view = _View(stream)
    if not view.console.is_terminal:
        yield view.emit
        return
    with Live(
        console=view.console,
        get_renderable=view.running,
        transient=True,
        refresh_per_second=8,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield view.emit


class _View:
    def __init__(self, stream: IO[str]) -> None:
        self.console = console_on(stream)
        self._lock = threading.Lock()
        self._steps: list[tuple[str, float]] = []
        self._turn: tuple[str, float] | None = None
        self._waits: dict[str, float] = {}
        """Why a provider is waited for, and until when."""

    def emit(self, event: Event) -> None:
        self._track(event)
        if (line := self._line(event)) is not None:
            # A closed terminal or pipe must not end the run that it was watching.
            with suppress(OSError):
                show(self.console, line)

    def running(self) -> RenderableType:
        with self._lock:
            steps = list(self._steps) or ([self._turn] if self._turn else [])
            waits = dict(self._waits)
        now = time.monotonic()
        frame = _FRAMES[int(now * 10) % len(_FRAMES)]
        countdowns = []
        for why, until in waits.items():
            if until > now:
                countdown = (f"{frame} Trying again in {time_span(until - now)}: ", "yellow")
                countdowns.append(Text.assemble(countdown, why, no_wrap=True, overflow="ellipsis"))
        return Group(
            *(
                Text.assemble((f"{frame} ", "cyan"), one_line(title), (f" {duration(now - since)}", "dim"))
                for title, since in steps
            ),
            *countdowns,
        )

    def _track(self, event: Event) -> None:
        with self._lock:
            if event.kind == "started":
                self._steps.append((event.text, time.monotonic()))
            elif event.kind == "finished":
                ended = next((step for step in self._steps if step[0] == event.text), None)
                self._steps = [step for step in self._steps if step is not ended]
            elif event.kind == "turn":
                self._turn = (f"{event.detail} is working", time.monotonic())
            elif event.kind == "waiting":
                now = time.monotonic()
                self._waits = {why: until for why, until in self._waits.items() if until > now}
                self._waits[one_line(event.detail)] = now + event.seconds

    def _line(self, event: Event) -> RenderableType | None:
        terminal = self.console.is_terminal
        text, detail = one_line(event.text), one_line(event.detail, 120)
        match event.kind:
            case "started":
                return None if terminal else Text(f"… {text}")
            case "finished":
                mark = ("✓ ", "green") if event.ok else ("✗ ", "red")
                if detail == STATUS_WORDS["unavailable"]:
                    mark = ("? ", "yellow")
                facts = ", ".join(filter(None, [detail, duration(event.seconds)]))
                return Text.assemble(mark, text, (f" ({facts})", "dim"))
            case "warning":
                return Text.assemble(("warning: ", "bold yellow"), printable(event.text))
            case "waiting":
                return Text.assemble(("waiting: ", "bold yellow"), printable(event.text))
            case "tool":
                return Text(f"    {text} {detail}", "dim", no_wrap=True, overflow="ellipsis")
            case "turn":
                title = f"{text} · {detail}"
                return Group(
                    Text(), Rule(Text(title, "bold"), align="left", style="dim") if terminal else title
                )
            case "agent_text":
                lines = printable(event.text).splitlines()
                return Group(*(Text.assemble(("│ ", "dim"), line) for line in lines))
            case "agent_tool":
                return Text.assemble(("│ ", "dim"), (text, "cyan"), (f" {detail}", "dim"))
            case "claim":
                return Text.assemble(("→ Claims the goal is met: ", "bold"), text)
            case "verdict" if event.report:
                return Padding(report_text(event.report), (1, 0), expand=False)
            case "turn_report" if event.turn_report:
                return Padding(turn_text(event.turn_report), (1, 0), expand=False)
            case "outcome":
                return Group(Text(), outcome_heading(event.ok, detail), Text(printable(event.text)))
            case "turn_check":
                return None
            case _:
                return Text(f"· {printable(event.text)}", "dim")
