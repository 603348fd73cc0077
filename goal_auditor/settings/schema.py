"""Every setting, with its type, range and default."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from goal_auditor.core.report import ThinkingLevel
from goal_auditor.system.worktrees import in_main_checkout

MAX_NUMBER = 10**12


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _absolute(path: str) -> str:
    if not os.path.isabs(expanded := os.path.expanduser(path)):
        raise ValueError("Input should be an absolute path")
    return expanded


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, int | float) else value


def services_by_name(value: object) -> object:
    """A list of names, and `true` for a service, stand for empty settings. Letter case does not count."""
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        value = dict.fromkeys(value, True)
    if not isinstance(value, dict):
        return value
    return {name.strip().lower(): {} if given is True else given for name, given in value.items()}


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Millis = Annotated[int, Field(ge=0, le=MAX_NUMBER), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1, le=MAX_NUMBER), BeforeValidator(_whole)]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Amount = Annotated[float, Field(gt=0, le=MAX_NUMBER, allow_inf_nan=False)]
AbsolutePath = Annotated[Name, AfterValidator(_absolute)]
Value = Annotated[str, BeforeValidator(_as_text)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class ServiceSettings(Section):
    """A server that lives as long as a box. `postgres` and `redis` need none of these."""

    command: Name | None = None
    """A shell command that runs the server."""
    image: Name | None = None
    """An image that runs the server, for Docker."""
    ready: Name | None = None
    """A shell command that succeeds once the server answers."""
    env: dict[str, Value] = {}
    """Variables for the server and for every command in the box."""


Services = Annotated[
    dict[str, ServiceSettings],
    BeforeValidator(
        services_by_name, json_schema_input_type=list[str] | dict[str, ServiceSettings | Literal[True]]
    ),
]


class ProjectSettings(Section):
    """Settings for one project. Its mounts, variables and services add to the general ones."""

    checks: list[Name] = []
    """Commands that replace the detected checks and must pass."""
    check_timeout_ms: Millis | None = None
    command_timeout_ms: Millis | None = None
    sandbox: Literal["auto", "docker", "bubblewrap"] | None = None
    image: Name | None = None
    setup: Name | None = None
    setup_network: Name | None = None
    memory_mb: Count | None = None
    pids: Count | None = None
    cpus: Amount | None = None
    disk_mb: Count | None = None
    mounts: list[AbsolutePath] = []
    env: dict[str, Value] = {}
    pass_env: list[Name] = []
    services: Services = {}
    contract: Name | None = None
    require: Literal["contract", "proofs", "tests"] | None = None
    known_failures: list[Name] = []
    """Tests or checks that are allowed to go on failing."""


class Trigger(Section):
    """When to ask for a second opinion: always, or for a confidence strictly between two bounds."""

    always: bool | None = None
    confidence_above: Share | None = None
    confidence_below: Share | None = None

    @property
    def band(self) -> tuple[float, float] | None:
        if self.always or (self.confidence_above is None and self.confidence_below is None):
            return None
        return (
            -1.0 if self.confidence_above is None else self.confidence_above,
            2.0 if self.confidence_below is None else self.confidence_below,
        )


class VerifierSettings(Section):
    """A second model that reviews each approval."""

    provider: Name | None = None
    model: Name | None = None
    mode: Literal["critic", "reviewer", "independent", "challenger"] = "critic"
    combination_strategy: Literal["minimum", "veto"] = "minimum"
    veto_floor: Share = 0.6
    trigger: Trigger = Field(default_factory=Trigger)
    max_trace_chars: Millis = 1500
    """How much of the auditor's tool trace a critic sees."""
    required: bool = False
    """Whether a verifier that fails also fails the audit."""

    @property
    def role(self) -> Literal["critic", "independent"]:
        """`mode`, with its aliases resolved."""
        return "critic" if self.mode in ("critic", "reviewer") else "independent"


class Settings(BaseSettings):
    """The contents of goal-auditor.json."""

    model_config = SettingsConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        use_attribute_docstrings=True,
        case_sensitive=True,
        env_ignore_empty=True,
        extra="ignore",
    )

    provider: Name | None = None
    """The auditor's provider. Default: the wrapped agent's."""
    model: Name | None = None
    """The auditor's model, as `id` or `provider/id`. Default: the wrapped agent's."""
    thinking_level: ThinkingLevel | None = None
    """How hard the auditor thinks. Default: the wrapped agent's level."""
    timeout_ms: Millis = 900_000
    """From the auditor's first request to its verdict. 0 is off."""
    idle_timeout_ms: Millis = 120_000
    """How long the auditor may stay silent once it has begun. 0 is off."""
    max_empty_continuations: Count = 3
    """Turns in a row with no tool call and no claim, before a pause."""
    max_consecutive_audit_rejections: Count = 3
    """Claims in a row that are not approved, with no tool call between, before a pause."""
    max_turns: Count = 50
    """Turns before a pause."""
    max_audits: Count = 20
    """Claims before a pause."""
    max_stalled_turns: Count = 5
    """Turns in a row that leave the project unchanged, before a pause."""
    max_cost_usd: Amount | None = None
    """The known cost of the agent and the auditor together, before a pause."""
    check_timeout_ms: Millis = 900_000
    """One run of one check. 0 is off."""
    command_timeout_ms: Millis = 300_000
    """One command of the auditor's. 0 is off."""
    turn_timeout_ms: Millis = 3_600_000
    """One turn of the agent's, not counting its audits or outages. 0 is off."""
    outage_timeout_ms: Millis = 21_600_000
    """How long a goal waits for a provider that is limited or down. 0 never waits."""
    notify: Name | None = None
    """A shell command that gets the result as JSON on stdin when a goal completes or pauses."""
    sandbox: Literal["auto", "docker", "bubblewrap"] = "auto"
    """Which sandbox to use."""
    image: Name | None = None
    """A Linux image with a POSIX shell, for Docker. Default: goal-auditor's own."""
    setup: Name | None = None
    """A command that installs the project's dependencies, in a container with a network; or `auto`."""
    setup_network: Name = "bridge"
    """The Docker network that `setup` runs on."""
    memory_mb: Count = 4096
    """The sandbox's memory."""
    pids: Count = 2048
    """The sandbox's processes and threads."""
    cpus: Amount | None = None
    """The sandbox's processors. Default: all."""
    disk_mb: Count = 4096
    """The size of the sandbox's throwaway layer."""
    mounts: list[AbsolutePath] = []
    """More host paths for the sandbox to read. In the environment, separate them with `:`."""
    env: dict[str, Value] = {}
    """Variables for the sandbox, as names and values."""
    pass_env: list[Name] = []
    """Names of variables that the sandbox gets from the host."""
    services: Services = {}
    """Servers for each box: `postgres`, `redis`, or by name a `command` or `image`, `ready` and `env`."""
    contract: Name | None = None
    """`auto`, `off` or a contract's path, from this file's folder. Default: `auto` under `run` and `/goal`."""
    require: Literal["contract", "proofs", "tests"] | None = None
    """The least `backing` that an approval must have: `contract`, `proofs` or `tests`."""
    confine: bool = False
    """Whether `run`, `resume` and `review` confine the agent, as `run --confine` does."""
    confine_writable: list[AbsolutePath] = []
    """More paths that a confined agent may write, and sockets that it may use."""
    min_confidence: Share = 0.7
    """An approval with less confidence than this is vetoed."""
    projects: dict[AbsolutePath, ProjectSettings] = {}
    """By project path: its `checks` and `knownFailures`, and any key on the sandbox, checks or contract."""
    verifier: VerifierSettings | None = None
    """A second opinion on each approval."""

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Only `load_settings` reads the environment, so that stored settings come back as they were.
        return (init_settings,)

    def project(self, root: Path) -> ProjectSettings:
        """A worktree with no entry of its own has its main checkout's."""
        for place in (root, in_main_checkout(root)):
            for path, settings in self.projects.items():
                if place and os.path.realpath(path) == os.path.realpath(place):
                    return settings
        return ProjectSettings()


def variable(field: str) -> str | None:
    """The environment variable for a setting."""
    if field in ("projects", "verifier", "env", "pass_env", "services"):
        return None
    return ("PI_GOAL_" if field.startswith("max_") else "PI_GOAL_AUDITOR_") + field.upper()


def seconds(millis: int) -> float | None:
    return millis / 1000 if millis else None
