"""One turn, as the turn check reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from goal_auditor.core.text import cut

MAX_SAID_CHARS = 30_000
MAX_ACTIONS_CHARS = 30_000
MAX_CALL_CHARS = 500
MAX_RESULT_CHARS = 1200


class TranscriptEntry(NamedTuple):
    """One line of a turn's transcript."""

    kind: Literal["said", "tool", "result"]
    text: str
    tool: str = ""
    ok: bool = True


@dataclass(frozen=True)
class Transcript:
    index: int
    entries: Sequence[TranscriptEntry]
    request: str = ""
    """What the agent was asked to do."""
    cwd: str = "."
    """Where the agent works, relative to the project."""

    @property
    def said(self) -> str:
        return _words(self.entries)

    @property
    def conclusion(self) -> str:
        """What it said after its last tool call. Earlier words may describe a state that it then changed."""
        start = 0
        for at, entry in enumerate(self.entries):
            if entry.kind == "tool":
                start = at + 1
        return _words(self.entries[start:])

    def calls(self) -> list[tuple[TranscriptEntry, TranscriptEntry | None]]:
        """Each tool call, with its result if it had one."""
        calls: list[tuple[TranscriptEntry, TranscriptEntry | None]] = []
        for entry in self.entries:
            if entry.kind == "tool":
                calls.append((entry, None))
            elif entry.kind == "result":
                for at, (call, result) in enumerate(calls):
                    if result is None and call.tool == entry.tool:
                        calls[at] = (call, entry)
                        break
        return calls

    def actions(self) -> str:
        lines = []
        for entry in self.entries:
            if entry.kind == "said":
                continue
            if entry.kind == "tool":
                label, text = "call", cut(entry.text, MAX_CALL_CHARS)
            else:
                label, text = "result" if entry.ok else "error", cut(entry.text, MAX_RESULT_CHARS)
            # Indented, so that a tool's output cannot pass for another call.
            lines.append(f"{label} {entry.tool}: " + text.replace("\n", "\n    "))
        return cut("\n".join(lines), MAX_ACTIONS_CHARS)


def _words(entries: Sequence[TranscriptEntry]) -> str:
    return cut("\n".join(entry.text for entry in entries if entry.kind == "said"), MAX_SAID_CHARS).strip()
