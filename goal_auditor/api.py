"""The Python interface."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Literal

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.report import Report
from goal_auditor.core.run import AuditOptions, absolute_paths, contract_choice
from goal_auditor.host.audience import in_agent_shell
from goal_auditor.pipeline import Submission, audit_project

_log = logging.getLogger("goal_auditor")


def audit(
    goal: str,
    *,
    root: str | os.PathLike[str] | None = None,
    claim: str | None = None,
    base: str | None = None,
    checks: Sequence[str] = (),
    no_model: bool = False,
    sandbox: Literal["auto", "docker", "bubblewrap"] | None = None,
    setup: str | None = None,
    untrusted: bool = False,
    contract: str | os.PathLike[str] | None = None,
    require: Literal["contract", "proofs", "tests"] | None = None,
    env: Mapping[str, str | None] | None = None,
    env_file: str | os.PathLike[str] | None = None,
    services: Sequence[str] = (),
) -> Report:
    """Audit a project as it stands. The arguments are the flags of `goal-auditor audit`.

    In `env`, the value None passes on the host's.
    Wrong usage raises `UsageError`. Any other failure is a report that is not approved.
    Progress and warnings go to the `goal_auditor` logger.
    """
    if _in_event_loop():
        raise UsageError("audit() would block the running event loop. Use `await audit_async(…)`.")
    return asyncio.run(
        audit_async(
            goal,
            root=root,
            claim=claim,
            base=base,
            checks=checks,
            no_model=no_model,
            sandbox=sandbox,
            setup=setup,
            untrusted=untrusted,
            contract=contract,
            require=require,
            env=env,
            env_file=env_file,
            services=services,
        )
    )


async def audit_async(
    goal: str,
    *,
    root: str | os.PathLike[str] | None = None,
    claim: str | None = None,
    base: str | None = None,
    checks: Sequence[str] = (),
    no_model: bool = False,
    sandbox: Literal["auto", "docker", "bubblewrap"] | None = None,
    setup: str | None = None,
    untrusted: bool = False,
    contract: str | os.PathLike[str] | None = None,
    require: Literal["contract", "proofs", "tests"] | None = None,
    env: Mapping[str, str | None] | None = None,
    env_file: str | os.PathLike[str] | None = None,
    services: Sequence[str] = (),
) -> Report:
    """As `audit`. Cancelling it stops the model and the sandbox."""
    if isinstance(contract, os.PathLike):
        contract = os.path.abspath(os.path.expanduser(contract))  # A path is a file, even one named `off`.
    options = AuditOptions(
        checks=(checks,) if isinstance(checks, str) else tuple(checks),
        use_model=not no_model,
        sandbox=sandbox,
        setup=setup,
        untrusted=untrusted,
        contract=contract_choice(contract),
        require=require,
        env=tuple(name if value is None else f"{name}={value}" for name, value in (env or {}).items()),
        env_files=absolute_paths([] if env_file is None else [env_file]),
        services=(services,) if isinstance(services, str) else tuple(services),
    )
    location = None if root is None else os.fspath(root)
    return await audit_project(
        location, Submission(goal, claim), base, options, _to_log, by_agent=in_agent_shell()
    )


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _to_log(event: Event) -> None:
    level = logging.WARNING if event.kind in ("warning", "waiting") else logging.INFO
    _log.log(level, "%s", f"{event.text}: {event.detail}" if event.detail else event.text)
