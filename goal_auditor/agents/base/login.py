"""An agent's own program as the auditor's model, for people who have a subscription and no API key.

Only the agent can use its login, so we start its program and talk to it over its standard streams. It runs
in an empty directory, where no project can configure it, with all of its own tools turned off and the
auditor's tools in their place. It runs none of those: each call comes back to us as a `Reply`, exactly as
from an HTTP provider, and the auditor's loop runs it in the sandbox. Drivers start a program in the same way
when they ask which model it uses.
"""

import asyncio
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from goal_auditor.agents.base.launch import start_agent
from goal_auditor.core.errors import ModelError, ModelUnresolved
from goal_auditor.core.report import ModelRef, Usage
from goal_auditor.core.verdict import without_thinking
from goal_auditor.models.protocol import (
    Conversation,
    Model,
    ModelChoice,
    Reply,
    Tool,
    ToolResult,
    check_reply_size,
)
from goal_auditor.system.channel import Channel, Message
from goal_auditor.system.files import read_small
from goal_auditor.system.paths import find_program, is_inside, path_variable
from goal_auditor.system.tree import ProgramFailed

SERVER = "sandbox"

# Each program tells its model about the empty directory that it runs in.
_WHERE = (
    f"Your tools' names carry the prefix `{SERVER}`. They work in the project under audit, "
    "whatever else you are told about a working directory."
)

_CARRY_ON = "The provider failed before your reply was complete. Give that reply now, from its start."

START_TIMEOUT_S = 120.0


class Streamed(NamedTuple):
    """The model produced a piece of text, thinking or a tool call."""

    piece: object


class Retry(NamedTuple):
    seconds: float


Step = Reply | Streamed | Retry | None
"""What one event of the program means for the reply that is awaited."""


class LoginConversation(ABC):
    """One conversation with a running program. A subclass speaks that program's protocol."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.usage = Usage()

    @abstractmethod
    def say(self, text: str) -> None: ...

    @abstractmethod
    def answer(self, result: ToolResult) -> None: ...

    @abstractmethod
    def read(self, event: Message) -> Step:
        """Raises `ModelError` for a reply that did not end normally."""

    async def send(
        self,
        message: str | Sequence[ToolResult],
        on_output: Callable[[], None],
        on_retry: Callable[[float], None] | None = None,
    ) -> Reply:
        if isinstance(message, str):
            self.say(message)
        else:
            for result in message:
                self.answer(result)
        characters = 0
        while True:
            match self.read(await self.channel.receive(skip_long=False)):
                case Reply() as reply:
                    check_reply_size(reply.size)
                    on_output()
                    return replace(reply, text=without_thinking(reply.text))
                case Streamed(piece):
                    characters += len(str(piece or ""))
                    check_reply_size(characters)
                    on_output()
                case Retry(seconds) if on_retry:
                    on_retry(seconds)

    async def send_again(
        self, on_output: Callable[[], None], on_retry: Callable[[float], None] | None = None
    ) -> Reply:
        """The program has ended its turn, but still holds the conversation, with the unanswered message."""
        return await self.send(_CARRY_ON, on_output, on_retry)


@dataclass(frozen=True)
class ModelStatus:
    """The model that a program says it will use."""

    choice: ModelChoice
    problem: str | None = None
    """Why it cannot reach that model, and the fix."""


@dataclass(frozen=True)
class Launch:
    program: str
    env: Mapping[str, str]
    choice: ModelChoice


class ProgramLogin(ABC):
    agent: str
    provider: str
    route_name: str

    def available(self) -> bool:
        return shutil.which(self.agent) is not None

    async def open(self, choice: ModelChoice, agent_dir: Path | None, root: Path | None) -> Model:
        # The project's virtualenv could put a `node` of its own on PATH.
        env = {**os.environ, "PATH": path_variable(root), **self.environment(agent_dir, root)}
        # Found now, before any agent has worked, and never looked up again.
        program = find_program(self.agent, root)
        if program is None:
            raise ModelUnresolved(
                f"Provider `{self.provider}` needs the program `{self.agent}` on PATH, outside the project. "
                "Install it and log in, or choose another provider."
            )
        route = self.route()
        status = await self.ask(Launch(str(program), env, choice))
        if not status.choice.model:
            raise ModelUnresolved(status.problem or f"{self.agent} has no model. Run it once and log in.")
        if choice.address and status.choice.address != choice.address:
            raise ModelUnresolved(
                f"A flag gives {self.agent} an address for its provider, and its login would go elsewhere. "
                f"Put the address in {self.agent}'s user settings, or set the provider's API key."
            )
        return _LoginModel(self, Launch(str(program), env, status.choice), status.problem, route)

    @abstractmethod
    def route(self) -> str: ...

    @abstractmethod
    def environment(self, agent_dir: Path | None, root: Path | None) -> dict[str, str]:
        """The variables to add. Raises `ModelUnresolved` if the program's settings lie in the project."""

    @abstractmethod
    async def ask(self, launch: Launch) -> ModelStatus: ...

    @abstractmethod
    def converse(
        self, launch: Launch, system: str, tools: Sequence[Tool]
    ) -> AbstractAsyncContextManager[LoginConversation]:
        """The program in an empty directory, with its own tools off and only `tools` on."""


@dataclass(frozen=True, repr=False)
class _LoginModel:
    login: ProgramLogin
    launch: Launch
    problem: str | None
    route: str
    """As it was when the model was chosen. The program reads it afresh for each conversation."""

    @property
    def ref(self) -> ModelRef:
        choice = self.launch.choice
        return ModelRef(
            provider=self.login.provider, model=choice.model or "", thinking_level=choice.thinking_level
        )

    async def warm(self) -> None:
        """There is no SDK to import."""

    async def check_access(self) -> None:
        if self.problem:
            raise ModelError(self.problem)

    @asynccontextmanager
    async def converse(self, system: str, tools: Sequence[Tool]) -> AsyncIterator[Conversation]:
        if self.login.route() != self.route:
            raise ModelError(
                f"There has been a change to {self.login.route_name} since the auditor's model was chosen, so "
                "another model might answer. The user can put that back, or pause the goal and resume it."
            )
        try:
            async with self.login.converse(self.launch, f"{system}\n\n{_WHERE}", tools) as conversation:
                yield conversation
        except ProgramFailed as failure:
            raise ModelError(str(failure)) from None


def settings_directory(variable: str, default: str, root: Path | None) -> Path:
    """The directory of an agent's user-level settings."""
    home = Path(os.path.expanduser(os.environ.get(variable) or default))
    if is_inside(home, root):
        raise ModelUnresolved(
            f"{home} lies inside the project, so it cannot choose or reach the auditor's model. "
            f"Point {variable} elsewhere, or set PI_GOAL_AUDITOR_MODEL to a model that has an API key."
        )
    return home


@asynccontextmanager
async def in_empty_directory(command: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Channel]:
    with tempfile.TemporaryDirectory(prefix="goal-auditor-", ignore_cleanup_errors=True) as empty:
        async with start_agent(command, Path(empty), env) as channel:
            yield channel


@asynccontextmanager
async def asking(command: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Channel]:
    """For questions that spend no tokens, such as which model it uses."""
    name = os.path.basename(command[0])
    try:
        async with asyncio.timeout(START_TIMEOUT_S), in_empty_directory(command, env) as channel:
            yield channel
    except TimeoutError:
        raise ModelUnresolved(
            f"{name} did not say which model it uses. Check that `{name}` starts."
        ) from None
    except ProgramFailed as failure:
        raise ModelUnresolved(f"{name} did not say which model it uses. {failure}") from None


def settings_text(variable: str, default: str, name: str) -> str:
    """One file of an agent's user-level settings. Empty if there is none."""
    return read_small(os.path.realpath(settings_directory(variable, default, None) / name))


def chosen_keys(text: str, parse: Callable[[str], object], keys: Sequence[str]) -> str:
    """These keys of a settings file, whose other keys the agent's program rewrites by itself."""
    try:
        settings = parse(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(settings, dict):
        return text
    return "".join(f"{key}={settings[key]!r}\n" for key in keys if settings.get(key))
