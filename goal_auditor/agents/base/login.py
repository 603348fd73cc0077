"""An agent's program as a `Model`. Its tool calls come back to the auditor's loop, like any provider's."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from goal_auditor.agents.base.program import environment_without
from goal_auditor.core.errors import ModelError, ModelUnresolved
from goal_auditor.core.report import ModelRef, Usage
from goal_auditor.core.verdict import without_thinking
from goal_auditor.models.protocol import Conversation, Model, ModelChoice, Reply, Tool, ToolResult
from goal_auditor.system import Channel, Message, ProgramFailed
from goal_auditor.system.paths import find_program

SERVER = "sandbox"

# Each program tells its model about the empty directory that it runs in.
_WHERE = (
    f"Your tools' names carry the prefix `{SERVER}`. They work in the project under audit, "
    "whatever else you are told about a working directory."
)


class Output:
    """The model produced a piece of text, thinking or a tool call."""


class Retry(NamedTuple):
    seconds: float


Progress = Reply | Output | Retry | None


class Session(Protocol):
    """One conversation, in one program's dialect."""

    channel: Channel
    usage: Usage

    def say(self, text: str) -> None: ...

    def answer(self, result: ToolResult) -> None: ...

    def read(self, event: Message) -> Progress:
        """Raises `ModelError` for a reply that did not end normally."""


@dataclass(frozen=True)
class Standing:
    """What a program says of itself."""

    choice: ModelChoice
    lack: str | None = None
    """Why it cannot reach that model, and the fix."""


@dataclass(frozen=True)
class Launch:
    program: str
    env: Mapping[str, str]
    choice: ModelChoice


class ProgramLogin(ABC):
    agent: str
    provider: str

    def available(self) -> bool:
        return shutil.which(self.agent) is not None

    async def open(self, choice: ModelChoice, agent_dir: Path | None, root: Path | None) -> Model:
        env = environment_without(root) | self.environment(agent_dir, root)
        # Found now, before any agent has worked, and never looked up again.
        program = find_program(self.agent, root)
        if program is None:
            raise ModelUnresolved(
                f"Provider `{self.provider}` needs the program `{self.agent}` on PATH, outside the project. "
                "Install it and log in, or choose another provider."
            )
        standing = await self.ask(Launch(str(program), env, choice))
        if not standing.choice.model:
            raise ModelUnresolved(standing.lack or f"{self.agent} has no model. Run it once and log in.")
        return _LoginModel(self, Launch(str(program), env, standing.choice), standing.lack)

    @abstractmethod
    def environment(self, agent_dir: Path | None, root: Path | None) -> dict[str, str]:
        """The variables to add. Raises `ModelUnresolved` if the program's settings lie in the project."""

    @abstractmethod
    async def ask(self, launch: Launch) -> Standing: ...

    @abstractmethod
    def session(
        self, launch: Launch, system: str, tools: Sequence[Tool]
    ) -> AbstractAsyncContextManager[Session]:
        """The program in an empty directory, with its own tools off and only `tools` on."""


@dataclass(frozen=True, repr=False)
class _LoginModel:
    login: ProgramLogin
    launch: Launch
    lack: str | None

    @property
    def ref(self) -> ModelRef:
        choice = self.launch.choice
        return ModelRef(
            provider=self.login.provider, model=choice.model or "", thinking_level=choice.thinking_level
        )

    async def warm(self) -> None:
        """There is no SDK to import."""

    async def check_access(self) -> None:
        if self.lack:
            raise ModelError(self.lack)

    @asynccontextmanager
    async def converse(self, system: str, tools: Sequence[Tool]) -> AsyncIterator[Conversation]:
        try:
            async with self.login.session(self.launch, f"{system}\n\n{_WHERE}", tools) as session:
                yield _Bridge(session)
        except ProgramFailed as failure:
            raise ModelError(str(failure)) from None


@dataclass(frozen=True)
class _Bridge:
    session: Session

    @property
    def usage(self) -> Usage:
        return self.session.usage

    async def send(
        self,
        message: str | Sequence[ToolResult],
        on_output: Callable[[], None],
        on_retry: Callable[[float], None] | None = None,
    ) -> Reply:
        if isinstance(message, str):
            self.session.say(message)
        else:
            for result in message:
                self.session.answer(result)
        while True:
            match self.session.read(await self.session.channel.receive()):
                case Reply() as reply:
                    on_output()
                    return replace(reply, text=without_thinking(reply.text))
                case Output():
                    on_output()
                case Retry(seconds) if on_retry:
                    on_retry(seconds)
