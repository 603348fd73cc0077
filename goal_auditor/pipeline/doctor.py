"""Try each part that an audit needs, and rehearse the project's checks, without auditing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.core.errors import AuditFault, SandboxError
from goal_auditor.core.events import Emit
from goal_auditor.core.run import AuditOptions
from goal_auditor.isolation import Diagnosis, diagnose
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.cures import Cure, merged, paste_into, project_entry
from goal_auditor.pipeline.rehearsal import rehearse_for_doctor
from goal_auditor.settings import load_settings


@dataclass
class Health:
    diagnoses: list[Diagnosis] = field(default_factory=list)
    obstacles: list[Diagnosis] = field(default_factory=list)
    """Those that keep an audit from running, or from ever approving."""
    some_cannot_run: bool = False
    """Whether a check waits for something that can be installed or written in the project."""
    cure: Cure | None = None
    """What to add to the settings."""
    paste_into: str = ""

    def add(self, diagnosis: Diagnosis, *, needed: bool = True) -> None:
        self.diagnoses.append(diagnosis)
        if needed and not diagnosis.ok:
            self.obstacles.append(diagnosis)


async def examine(root: Path, options: AuditOptions, emit: Emit, *, full: bool = False) -> Health:
    """`full` waits for each check to end, and not only to start."""
    loaded = load_settings(root, options.as_settings())
    context = AuditContext(root, options, loaded.settings, emit)
    context.loaded = loaded
    health = Health()
    for warning in loaded.warnings:
        health.add(Diagnosis("settings", False, warning, "Correct or remove it."), needed=options.untrusted)
    if not loaded.warnings:
        source = loaded.file or "no file; the defaults and the environment apply"
        health.add(Diagnosis("settings", True, str(source)))
    if context.settings.setup:
        # An audit would fetch its images too. If that fails, the next lines say why.
        with suppress(SandboxError):
            await context.sandbox()
    # The first line on sandboxes sums up the others.
    sandboxes = await asyncio.to_thread(diagnose, await context.planned_sandbox())
    for diagnosis in sandboxes:
        health.add(diagnosis, needed=not sandboxes[0].ok)
    records = _store(context)
    health.add(records)
    if options.use_model:
        health.add(await _model(context))
    # Someone who has just installed it may ask from their home directory, which is no project.
    if sandboxes[0].ok and records.ok and not Path.home().resolve().is_relative_to(root):
        await _rehearse(context, health, full)
    return health


def _store(context: AuditContext) -> Diagnosis:
    try:
        context.store.check()
    except AuditFault as fault:
        return Diagnosis("records", False, str(fault))
    return Diagnosis("records", True, str(context.store.path))


async def _model(context: AuditContext) -> Diagnosis:
    try:
        model = await context.model()
        await model.check_access()
    except AuditFault as fault:
        return Diagnosis("model", False, str(fault))
    return Diagnosis("model", True, str(model.ref))


async def _rehearse(context: AuditContext, health: Health, full: bool) -> None:
    try:
        outcomes = await rehearse_for_doctor(context, full=full)
    except AuditFault as fault:
        detail = context.hidden.hide(str(fault))
        health.add(Diagnosis("checks", False, detail), needed=isinstance(fault, SandboxError))
        return
    if not outcomes:
        health.add(Diagnosis("checks", False, "none was found", "Name one with --check CMD."), needed=False)
    for outcome in outcomes:
        diagnosis = Diagnosis(f"check {outcome.check.name}", not outcome.fault, outcome.detail, outcome.fix)
        health.add(diagnosis, needed=outcome.stops_a_run)
        if outcome.cannot_run and (outcome.check.kind == "test" or outcome.check.required):
            health.some_cannot_run = True
    if not all(outcome.ended for outcome in outcomes):
        detail = "some had not ended, so more may fail"
        health.add(Diagnosis("checks", False, detail, "`goal-auditor doctor --full` waits."), needed=False)
    cure = merged(outcome.cure for outcome in outcomes)
    if cure:
        health.cure, health.paste_into = project_entry(cure, context), paste_into(context)
