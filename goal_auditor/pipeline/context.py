"""All that is fixed before an audit: the project, its baseline, the settings, a sandbox and the models."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from goal_auditor.agents.registry import logins
from goal_auditor.core.brief import Budget
from goal_auditor.core.decide import Policy, SecondOpinionPolicy
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit, Event, step_if_slow
from goal_auditor.core.hiding import HiddenValues
from goal_auditor.core.outage import OutageLimit
from goal_auditor.core.run import AuditOptions
from goal_auditor.evidence import EvidenceOptions, LastFailures
from goal_auditor.isolation import OpenBox, Project, Sandbox, SandboxOptions, choose_sandbox
from goal_auditor.isolation.automatic import AUTOMATIC, with_automatic_setup
from goal_auditor.isolation.services.serving import service_variables
from goal_auditor.models import Model, ModelChoice, resolve_model
from goal_auditor.models.hiding import HidingModel
from goal_auditor.models.keys import refuse_provider_keys
from goal_auditor.pipeline.background import Background
from goal_auditor.settings import Loaded, Settings, agent_dir, load_settings, state_dir
from goal_auditor.settings.schema import seconds
from goal_auditor.settings.services import read_services
from goal_auditor.settings.variables import Variables, environment_digest, read_variables
from goal_auditor.store import Store
from goal_auditor.system.installation import Installation, about_changes
from goal_auditor.workspace import Baseline, Snapshot, Workspace

T = TypeVar("T")


class AuditContext:
    """The sandbox and the models are found on first use; a failure to find one is not remembered."""

    def __init__(
        self,
        root: Path,
        options: AuditOptions,
        settings: Settings,
        emit: Emit,
        variables: Variables | None = None,
    ) -> None:
        """`variables` are those that an earlier context has read, where they are not to be read afresh."""
        if any(not command.strip() for command in options.checks):
            raise UsageError('--check is empty. Give it a command, such as --check "pytest -q".')
        self.root = root
        self.options = options
        self.settings = settings
        self.hidden = HiddenValues()
        self.services = read_services(settings)
        self.use_variables(variables or read_variables(settings, options, root))
        self.emit: Emit = partial(_emit_hidden, emit, self.hidden)
        self.store = Store(state_dir(), self.hidden)
        self.workspace = Workspace(root, state_dir(), untrusted=options.untrusted)
        self.baseline = Baseline(tree=None, id=None, description="none was chosen")
        self.agent: str | None = None
        self.agent_model: ModelChoice | None = None
        self.model_slot: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
        """Held for each conversation with a model. Waiting for it counts against no timer."""
        self.notices: tuple[str, ...] = ()
        """For every report, such as the settings that were ignored."""
        self.loaded: Loaded | None = None
        """Where the settings came from, if this context read them."""
        self.by_agent = False
        """Whether the command was given from inside an agent."""
        self.installation: Installation | None = None
        """goal-auditor's own files as they were before the agent started, where there is an agent."""
        self.outages: OutageLimit | None = None
        """Set for a goal, whose providers' outages are waited out."""
        self.memo: dict[str, str] = {}
        self.last_failures = LastFailures()
        self.contract_blocked = False
        """Whether a check of the user's contract failed at the last claim."""
        self.rehearsal = Background()
        """What is left of it once the agent starts."""
        self._agent_dir = agent_dir(root)
        self._sandbox: Sandbox | None = None
        self._model: Model | None = None
        self._verifier: Model | None = None

    @classmethod
    def configured(cls, root: Path, options: AuditOptions, emit: Emit) -> Self:
        """With the settings as they are now."""
        flags = options.as_settings()
        loaded = load_settings(root, flags, strict=options.untrusted)
        for warning in loaded.warnings:
            emit(Event("warning", warning))
        context = cls(root, options, loaded.settings, emit)
        context.loaded = loaded
        context.notices = loaded.warnings
        return context

    def use_variables(self, variables: Variables) -> None:
        """Call it before the sandbox is first used."""
        for given in (variables.values, *(service.env for service in self.services)):
            refuse_provider_keys(given, agent_dir(self.root))
        self.variables = variables
        self.hidden.add(variables.secrets)

    @property
    def environment_digest(self) -> str | None:
        return environment_digest(self.variables, self.services)

    def moved_to(self, root: Path) -> Self:
        """The same settings and models for another checkout of the project. It needs a baseline of its own."""
        moved = copy(self)
        moved.root = root
        moved.settings = self.settings.model_copy(
            update={"projects": {str(root): self.settings.project(self.root)}}
        )
        moved.workspace = Workspace(root, state_dir(), untrusted=self.options.untrusted)
        moved.memo = {}
        moved.last_failures = LastFailures()
        moved._sandbox = None
        return moved

    def installation_problem(self) -> str | None:
        """Why nothing can be approved, if goal-auditor's own files have been changed."""
        if self.installation is None:
            return None
        changed = self.installation.changed_files()
        if not changed:
            return None
        return about_changes(changed)

    async def preflight(self) -> None:
        """Raise the `AuditFault` that any audit would end in, before work is spent."""
        self.store.check()
        if self.options.use_model:
            models = [await self.model()]
            if self.policy.second and self.policy.second.required:
                models.append(await self.verifier())
            with step_if_slow(self.emit, "Reaching the auditor's model"):
                for model in models:
                    await model.check_access()
        await self.sandbox()

    async def in_thread(self, title: str, work: Callable[..., T], *arguments: object) -> T:
        """For work on the project's files, which is worth a line of progress only on a large project."""
        with step_if_slow(self.emit, title):
            return await asyncio.to_thread(work, *arguments)

    async def snapshot(self) -> Snapshot:
        return await self.in_thread("Reading the project", self.workspace.snapshot, self.baseline)

    async def save_baseline(self) -> None:
        """Make the project, as it is now, the baseline."""
        self.baseline = await self.in_thread("Saving the baseline", self.workspace.save_baseline)

    async def sandbox(self) -> Sandbox:
        if self._sandbox is None:
            options = await self.planned_sandbox()
            with step_if_slow(self.emit, "Starting the sandbox"):
                self._sandbox = await choose_sandbox(options, self.root, self.emit)
        return self._sandbox

    async def planned_sandbox(self) -> SandboxOptions:
        """With `--setup auto` worked out. Before there is a baseline, the project is about to become one."""
        options = self.sandbox_options
        if options.setup != AUTOMATIC:
            return options
        tree = self.baseline.tree or (await self.snapshot()).tree
        return with_automatic_setup(options, tree)

    async def boxes(self, snapshot: Snapshot) -> OpenBox:
        project = Project(self.root, snapshot.masks, snapshot.git_dir, snapshot.git_masks)
        return partial((await self.sandbox()).open, project)

    async def model(self) -> Model:
        if self._model is None:
            self._model = await self.resolve(self.settings.provider, self.settings.model)
        return self._model

    async def verifier(self) -> Model:
        wanted = self.settings.verifier
        if wanted is None or not (wanted.provider or wanted.model):
            return await self.model()
        if self._verifier is None:
            self._verifier = await self.resolve(wanted.provider, wanted.model)
        return self._verifier

    async def resolve(self, provider: str | None, model: str | None) -> Model:
        wanted = ModelChoice(provider, model, self.settings.thinking_level)
        with step_if_slow(self.emit, "Finding a model"):
            found = await resolve_model(
                wanted,
                self.agent_model,
                agent_dir=self._agent_dir,
                emit=self.emit,
                logins=logins(),
                agent=self.agent,
                root=self.root,
            )
        return HidingModel(found, self.hidden) if self.hidden else found

    @property
    def policy(self) -> Policy:
        verifier = self.settings.verifier
        second = None
        if verifier is not None:
            second = SecondOpinionPolicy(
                strategy=verifier.combination_strategy,
                veto_floor=verifier.veto_floor,
                required=verifier.required or self.options.untrusted,
                band=verifier.trigger.band,
            )
        return Policy(self.options.use_model, self.settings.min_confidence, second, self.settings.require)

    @property
    def budget(self) -> Budget:
        settings = self.settings
        return Budget(
            total_s=seconds(settings.timeout_ms),
            idle_s=seconds(settings.idle_timeout_ms),
            command_s=seconds(settings.command_timeout_ms),
            outages=self.outages,
        )

    @property
    def sandbox_options(self) -> SandboxOptions:
        settings = self.settings
        return SandboxOptions(
            backend=settings.sandbox,
            image=settings.image,
            setup=settings.setup,
            setup_network=settings.setup_network,
            untrusted=self.options.untrusted,
            memory_mb=settings.memory_mb,
            pids=settings.pids,
            cpus=settings.cpus,
            disk_mb=settings.disk_mb,
            mounts=[Path(mount) for mount in settings.mounts],
            env=self.variables.values,
            secrets=self.variables.secrets,
            services=self.services,
        )

    @property
    def evidence_options(self) -> EvidenceOptions:
        project = self.settings.project(self.root)
        return EvidenceOptions(
            checks=self.options.checks or project.checks,
            known_failures=project.known_failures,
            timeout_s=seconds(self.settings.check_timeout_ms),
            variables=frozenset({*self.variables.values, *service_variables(self.sandbox_options)}),
            use_spare_cores=True,
        )


def _emit_hidden(emit: Emit, hidden: HiddenValues, event: Event) -> None:
    emit(replace(event, text=hidden.hide(event.text), detail=hidden.hide(event.detail)))
