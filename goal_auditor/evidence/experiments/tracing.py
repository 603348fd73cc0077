"""Tells which of the changed lines a command ran.

The command runs in a box where the changed files hold markers, and their log is read afterwards. A marker
in the log shows that its line ran. A marker that is absent shows less, since the command may have run a
bundle, an installed copy or a prebuilt binary. So a line counts as not run only if the traced run ended as
the plain one did, and one of these holds:

- The command starts a single program, and that loaded the marked file.
- Each program that the command starts is vouched for by its language, or runs no code, as `grep` does.

Every other line is unknown, and is left out.
"""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

from goal_auditor.core.report import FileLines
from goal_auditor.core.tree import Change, Content, Edits
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.changed_code import mark_change
from goal_auditor.evidence.experiments.programs import programs_in
from goal_auditor.isolation.protocol import Box
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Focus, hook_text
from goal_auditor.languages.tracing import FOLDER, LOG

MAX_LOG_BYTES = 16 * 1024 * 1024

Likeness = Literal["same output", "same result", "different"]
"""How a traced run compares with the plain one."""

_TRACERS = [language.tracer for language in LANGUAGES if language.tracer]


@dataclass(frozen=True)
class Trace:
    """The default says that nothing is known."""

    lines: tuple[FileLines, ...] = ()
    idle: bool = False
    """The change adds code in a traced language, and the command surely ran none of the change."""


class Tracing:
    """The markers of one change, and what they have shown so far."""

    def __init__(self, change: Change, root: str) -> None:
        self._tree = change.after
        self._root = root
        self.code, self.adds_code = mark_change(change)
        self._reached: set[int] = set()
        self.traced_checks: dict[tuple[Check, Focus | None], tuple[Run, bytes | None]] = {}
        """The traced runs of the project's checks and their logs, which a spare core may have made."""
        self.tracing_a_check = asyncio.Lock()

    @property
    def all_ran(self) -> bool:
        """Whether every changed line has been seen to run, by any command."""
        return self._is_all(self._reached)

    def shows_all_ran(self, log: bytes | None) -> bool:
        return self._is_all(_markers_in(_entries(log or b"")))

    def _is_all(self, reached: set[int]) -> bool:
        for file in self.code.files:
            for markers in file.lines.values():
                if markers.isdisjoint(reached):
                    return False
        return True

    def is_needed_for(self, command: str) -> bool:
        return self.code.adds_traced_code and programs_in(command) != []

    def without_running(self, command: str) -> Trace:
        """The trace of a command for which no traced run `is_needed_for`."""
        return self._trace(Counter(), command, "same output")

    def edits(self) -> Edits:
        edits = {}
        for file in self.code.files:
            edits[file.path] = file.content
        project = {"root": self._root, "traced": list(edits)}
        edits[LOG] = Content(b"")
        edits[f"{FOLDER}/project.json"] = Content(json.dumps(project).encode())
        for tracer in _TRACERS:
            for path, name in tracer.witness_files.items():
                edits[f"{FOLDER}/{path}"] = Content(hook_text(tracer.name, name).encode())
        return edits

    def witnessed(self, command: str) -> str:
        """The command as it is to be run in a box that has the `edits`."""
        for tracer in _TRACERS:
            command = f"{tracer.witness_prelude}\n{command}"
        return command

    def interpret(self, log: bytes | None, command: str, likeness: Likeness) -> Trace:
        if log is None:
            return Trace()
        if len(log) >= MAX_LOG_BYTES:
            likeness = "different"
        return self._trace(_entries(log), command, likeness)

    def _trace(self, log: Counter[str], command: str, likeness: Likeness) -> Trace:
        reached = _markers_in(log)
        self._reached |= reached
        programs = programs_in(command)
        saw_a_copy = any(map(self._shows_a_copy, log))
        loading_tells = all_is_known = False
        if programs is not None and likeness != "different" and not saw_a_copy:
            vouched_for = self._vouched_for(programs, log, command)
            loading_tells = vouched_for or len(programs) == 1
            # Markers that keep a file from compiling would not be reached either, but would show in the output.
            all_is_known = vouched_for and likeness == "same output"

        idle = self.code.adds_traced_code and not (self.code.has_other_effects and programs)
        lines = []
        for file in self.code.files:
            known = all_is_known or (loading_tells and file.loaded in reached)
            ran, not_run = [], []
            for line, markers in file.lines.items():
                if markers & reached:
                    ran.append(line)
                elif known:
                    not_run.append(line)
            if ran or not_run:
                lines.append(FileLines(file=file.path, ran=tuple(ran), not_run=tuple(not_run)))
            if ran or file.removals & reached or not known:
                idle = False
        return Trace(tuple(lines), idle)

    def _shows_a_copy(self, entry: str) -> bool:
        word, _, path = entry.partition(" ")
        return word == "copy" or (word == "script" and path not in self._tree)

    def _vouched_for(self, programs: Sequence[str], log: Counter[str], command: str) -> bool:
        unclaimed = len(programs)
        for tracer in _TRACERS:
            own = sum(bool(re.match(tracer.programs, program)) for program in programs)
            unclaimed -= own
            started, cleared = log[f"started {tracer.name}"], log[f"cleared {tracer.name}"]
            if not own <= started == cleared and not tracer.needs_no_witness(self._tree, command):
                return False
        return unclaimed == 0


async def read_log(box: Box) -> bytes | None:
    return await box.read(LOG, max_bytes=MAX_LOG_BYTES)


def _entries(log: bytes) -> Counter[str]:
    return Counter(log.decode("utf-8", "replace").splitlines())


def _markers_in(entries: Counter[str]) -> set[int]:
    return {int(entry) for entry in entries if re.fullmatch(r"\d{1,9}", entry)}


_TRACINGS: WeakKeyDictionary[CheckRunner, Tracing] = WeakKeyDictionary()


async def tracing_for(runner: CheckRunner) -> Tracing:
    """The tests, the contract and the proofs of one audit share one."""
    if runner not in _TRACINGS:
        tracing = await asyncio.to_thread(Tracing, runner.change, str(runner.root))
        _TRACINGS.setdefault(runner, tracing)
    return _TRACINGS[runner]
