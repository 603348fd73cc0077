"""The settings that concern the sandbox."""

from pathlib import Path

from goal_auditor.isolation import SandboxOptions
from goal_auditor.settings import Settings


def sandbox_options(settings: Settings, *, untrusted: bool) -> SandboxOptions:
    return SandboxOptions(
        backend=settings.sandbox,
        image=settings.image,
        setup=settings.setup,
        setup_network=settings.setup_network,
        untrusted=untrusted,
        memory_mb=settings.memory_mb,
        pids=settings.pids,
        cpus=settings.cpus,
        disk_mb=settings.disk_mb,
        mounts=[Path(mount) for mount in settings.mounts],
    )
