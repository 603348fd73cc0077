"""Gathers evidence about small changes, in a real sandbox and with the real tools."""

import os
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from goal_auditor.core.decide import Policy, decide
from goal_auditor.core.events import ignore
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather
from tests.support.projects import write
from tests.support.sandboxes import box_opener, share_go_cache

NODE_MODULES = Path(__file__).parents[2] / ".tools/stacks/node_modules"


@dataclass
class Audited:
    evidence: Evidence
    commands: list[str]
    """`full` or `narrow`, for each run of a check."""

    @property
    def reason(self):
        return decide(self.evidence, Policy(use_model=False)).reason.value

    def kinds(self, *levels):
        levels = levels or ("blocking", "suspect")
        return {finding.kind for finding in self.evidence.findings if finding.level in levels}

    def finding(self, kind):
        [found] = [finding for finding in self.evidence.findings if finding.kind == kind]
        return found


@pytest.mark.tools
async def stage(root, before, edits, after_first_run=None):
    """Write the project as it is after `edits`; returns the change, a box opener and the commands it ran."""
    after = {name: body for name, body in {**(before or {}), **edits}.items() if body is not None}
    root = write(root, after).resolve()
    if "package.json" in after and not (root / "node_modules").exists():
        assert NODE_MODULES.is_dir(), "run .ci/tools.sh"
        (root / "node_modules").mkdir()
        for package in NODE_MODULES.iterdir():
            (root / "node_modules" / package.name).symlink_to(package)
    if "go.mod" in after:
        share_go_cache(Path(os.environ["XDG_CACHE_HOME"]).parent)
    opener = await box_opener(root, mounts=[NODE_MODULES] if "package.json" in after else [])
    commands = []

    @asynccontextmanager
    async def open_box():
        async with opener() as box:
            yield _Watched(box, commands, after_first_run)

    return Change(None if before is None else Tree.of(before), Tree.of(after)), open_box, commands


async def audit(root, before, edits, *, checks=(), known=(), timeout_s=300, memo=None, after_first_run=None):
    change, open_box, commands = await stage(root, before, edits, after_first_run)
    options = EvidenceOptions(checks, known, timeout_s)
    async with CheckRunner(change, root.resolve(), open_box, options, memo) as runner:
        return Audited(await gather(runner, ignore), commands)


class _Watched:
    def __init__(self, box, commands, after_first_run):
        self._after_first_run = after_first_run
        self.apply, self.read, self._box, self._commands = box.apply, box.read, box, commands

    async def run(self, command, **options):
        self._commands.append("narrow" if "GOAL_AUDITOR_FOCUS" in options.get("env", {}) else "full")
        result = await self._box.run(command, **options)
        if self._after_first_run and len(self._commands) == 1:
            self._after_first_run()
        return result
