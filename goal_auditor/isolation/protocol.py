"""What every sandbox backend provides."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from goal_auditor.core.services import Service
from goal_auditor.core.tree import Edits
from goal_auditor.languages.recipe import Recipe

DEFAULT_OUTPUT_BYTES = 256 * 1024


@dataclass(frozen=True)
class SandboxOptions:
    """The user's choices, from flags and settings."""

    backend: Literal["auto", "docker", "bubblewrap"] = "auto"
    image: str | None = None
    """None means goal-auditor's own image."""
    setup: str | None = None
    more_runtimes: Sequence[Recipe] = ()
    """Those to copy into `image`, for a project in several languages."""
    setup_network: str = "bridge"
    untrusted: bool = False
    memory_mb: int = 4096
    pids: int = 2048
    cpus: float | None = None
    disk_mb: int = 4096
    mounts: Sequence[Path] = ()
    """Extra host paths, mounted read-only at their own place."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The user's variables, which every command in a box gets."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those of them whose values must not be shown in an error."""
    services: Sequence[Service] = ()


@dataclass(frozen=True)
class Project:
    """What a box shows."""

    root: Path
    masks: Edits = field(default_factory=dict)
    """Applied to the layer before any command runs: secrets and caches hidden, git config cleaned."""
    git_dir: Path | None = None
    """The validated git directory, when it lies outside `root` (a worktree's main `.git`)."""
    git_masks: Edits = field(default_factory=dict)
    """As `masks`, relative to `git_dir`."""
    copy: Path | None = None
    """A directory that is shown at `root`, in place of what is there."""
    copy_of: str = ""
    """Names what `copy` holds, so that what `setup` made from other files is not used for it."""
    lender: Path | None = None
    """The main checkout whose packages a worktree borrows, where no `git_dir` is shown to tell it by."""

    def source(self, layer: Path) -> Path:
        """The directory of the host that a box shows at `layer`."""
        if self.copy and layer == self.root:
            return self.copy
        return layer


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    output: str
    """Standard output and standard error, interleaved. A cut is marked in the text."""
    duration_ms: int
    timed_out: bool = False
    truncated: bool = False
    limit: str | None = None
    """A sentence that names the limit on memory, processes or disk that it reached, or a service that stopped."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class Box(Protocol):
    """One view of the project under one throwaway layer. It runs one command at a time.

    A command that fails is a `CommandResult`; a box that fails raises `SandboxError`.
    Cancelling a call stops all that it started.
    """

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        cwd: str = ".",
        env: Mapping[str, str] | None = None,
        max_output: int = DEFAULT_OUTPUT_BYTES,
    ) -> CommandResult:
        """Run a shell command, with no input, in `cwd` (relative to the project)."""

    async def apply(self, edits: Edits) -> None:
        """Write or remove files: in the layer for a relative path, in scratch space under /tmp."""

    async def read(self, path: str, *, max_bytes: int) -> bytes | None:
        """Up to `max_bytes` of a regular file in the box; None if there is none."""


OpenBox = Callable[[], AbstractAsyncContextManager[Box]]


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """`docker` or `bubblewrap`."""

    @property
    def shows_host_tools(self) -> bool:
        """False on macOS and with a remote engine, where a box has only what its image has."""

    def open(self, project: Project) -> AbstractAsyncContextManager[Box]:
        """A new box on the project as it is now. It is gone on exit, or when the host dies."""


@dataclass(frozen=True)
class Diagnosis:
    """One line of `doctor`."""

    name: str
    ok: bool
    detail: str
    fix: str = ""
