"""Try each part that an audit needs, without auditing."""

import asyncio
from pathlib import Path

from goal_auditor.core.errors import AuditFault
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AuditOptions
from goal_auditor.isolation import Diagnosis, diagnose
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.settings import load_settings


async def examine(root: Path, options: AuditOptions) -> tuple[bool, list[Diagnosis]]:
    """Whether an audit could run, and what was found. The first line on sandboxes sums up the others."""
    loaded = load_settings(root, options.as_settings())
    context = AuditContext(root, options, loaded.settings, ignore)
    settings = [Diagnosis("settings", False, warning, "Correct or remove it.") for warning in loaded.warnings]
    if not settings:
        source = loaded.file or "no file; the defaults and the environment apply"
        settings.append(Diagnosis("settings", True, str(source)))
    sandboxes = await asyncio.to_thread(diagnose, context.sandbox_options)
    others = [_store(context)]
    if options.use_model:
        others.append(await _model(context))

    needed = [sandboxes[0], *others]
    if options.untrusted:
        needed += settings
    return all(found.ok for found in needed), [*settings, *sandboxes, *others]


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
