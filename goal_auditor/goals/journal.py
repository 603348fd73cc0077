"""Writes down each turn of a goal: the agent's words, its commands, its diff and the files that it left.

The files are saved as their difference from the baseline, whenever the life cycle reads the tree. A turn's
diff lies between two such savings. Tools' outputs are not kept: they are large, and often hold keys.

The journal is only for the user. If it cannot be written, that is a warning, and no result changes.
"""

import asyncio
import os
import re
from collections.abc import Sequence

from goal_auditor.core.journal import Step, TurnLog
from goal_auditor.core.report import ChangedFile
from goal_auditor.core.text import count, cut
from goal_auditor.core.tree import Change, Tree
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.turn import TurnContext
from goal_auditor.pipeline import fault_of
from goal_auditor.turn_check.transcript import TranscriptEntry
from goal_auditor.workspace import Snapshot, render_diff

MAX_TURNS = 200
MAX_STEP_CHARS = 4000
MAX_STEPS_CHARS = 60_000
MAX_DIFF_CHARS = 100_000
MAX_CHANGES = 500
MAX_SAVED_BYTES = 256 * 1024**2

_KEY_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_MIN_KEY_CHARS = 16


class Journal:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._fingerprint: str | None = None
        self._files: str | None = None
        self._tree: Tree | None = None
        """The files as they were last saved. None if the last try failed."""
        self._tree_at_turn_start: Tree | None = None
        self._warned: set[str] = set()
        latest = gate.context.store.turn_log(gate.goal.id, len(gate.goal.turns))
        self._saved_bytes = latest.saved_bytes if latest else 0

    def begin_turn(self) -> None:
        self._tree_at_turn_start = self._tree

    async def save_files(self, snapshot: Snapshot | None) -> None:
        """None says that the project could not be read."""
        if snapshot and snapshot.tree.fingerprint == self._fingerprint:
            return
        self._fingerprint = self._files = self._tree = None
        if snapshot is None:
            return
        try:
            self._files, self._tree = await asyncio.to_thread(self._save, snapshot)
        except Exception as error:
            self._warn("This turn's files were not saved for `restore`.", error)
        else:
            self._fingerprint = snapshot.tree.fingerprint

    async def end_turn(self, turn: TurnContext) -> None:
        """Call it after `save_files`."""
        try:
            await asyncio.to_thread(self._write, turn)
        except Exception as error:
            self._warn("This turn's words and diff were not recorded.", error)

    async def interrupt_turn(self, turn: TurnContext) -> bool:
        """For a turn that was cut off. Returns whether it is known to have changed a file."""
        try:
            snapshot = await self._gate.context.snapshot()
        except Exception as error:
            self._warn("The project could not be read after the interrupted turn.", error)
            snapshot = None
        await self.save_files(snapshot)
        await self.end_turn(turn)
        before = self._tree_at_turn_start
        return before is not None and snapshot is not None and before.entries != snapshot.tree.entries

    def _save(self, snapshot: Snapshot) -> tuple[str | None, Tree | None]:
        workspace, baseline = self._gate.context.workspace, self._gate.context.baseline
        if baseline.tree is None or snapshot.tree.entries == baseline.tree.entries:
            return baseline.id, baseline.tree
        files, size = workspace.save_turn(baseline, snapshot, MAX_SAVED_BYTES - self._saved_bytes)
        self._saved_bytes += size
        return files, workspace.load_turn(baseline, files)

    def _write(self, turn: TurnContext) -> None:
        goal, context = self._gate.goal, self._gate.context
        secrets = _secrets(context.variables.secrets)
        changes, diff = [], None
        if self._tree_at_turn_start is not None and self._tree is not None:
            change = Change(self._tree_at_turn_start, self._tree)
            for path, status in list(change.paths.items())[:MAX_CHANGES]:
                changes.append(ChangedFile(file=path, status=status))
            diff = _without(secrets, render_diff(change, MAX_DIFF_CHARS))
        log = TurnLog(
            index=turn.index,
            steps=steps_of(turn.transcript, secrets),
            changes=tuple(changes),
            diff=diff,
            pause=cut(goal.state.pause_detail, MAX_STEP_CHARS) or None,
            files=self._files,
            saved_bytes=self._saved_bytes,
        )
        context.store.save_turn_log(goal.id, log, keep=MAX_TURNS)

    def _warn(self, what: str, error: Exception) -> None:
        text = f"{what} {fault_of(error, self._gate.context.store.directory).message}"
        if text not in self._warned:
            self._warned.add(text)
            self._gate.warn(text)


def steps_of(transcript: Sequence[TranscriptEntry], secrets: dict[str, str]) -> tuple[Step, ...]:
    """Of a long turn, the start and the end."""
    steps = []
    for entry in transcript:
        if entry.kind != "result":
            text = cut(_without(secrets, entry.text), MAX_STEP_CHARS)
            steps.append(Step(kind=entry.kind, text=text, tool=entry.tool[:100]))
    first = _fitting(steps, MAX_STEPS_CHARS // 3)
    last = _fitting(steps[len(first) :][::-1], MAX_STEPS_CHARS * 2 // 3)[::-1]
    left_out = len(steps) - len(first) - len(last)
    if left_out:
        first.append(Step(kind="gap", text=f"{count(left_out, 'step')} not kept"))
    return (*first, *last)


def _fitting(steps: list[Step], room: int) -> list[Step]:
    for index, step in enumerate(steps):
        room -= len(step.text) + len(step.tool)
        if room < 0:
            return steps[:index]
    return steps


def _secrets(of_the_sandbox: dict[str, str]) -> dict[str, str]:
    """By name. The agent has the host's whole environment, and may repeat any of it."""
    secrets = dict(of_the_sandbox)
    for name, value in os.environ.items():
        if _KEY_NAME.search(name) and len(value) >= _MIN_KEY_CHARS:
            secrets[name] = value
    return secrets


def _without(secrets: dict[str, str], text: str) -> str:
    for name, value in sorted(secrets.items(), key=lambda secret: -len(secret[1])):
        text = text.replace(value, f"[{name}]")
    return text
