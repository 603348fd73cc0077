"""`run --confine`: what the agent may write, what it may only read, and what it may not see.

The places are found once, before any program of the agent's has started, and hold for the whole run. Only the
sockets are listed afresh for each start. If the agent could not be held to them, the run does not start.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from goal_auditor.agents.base.commands import SOCKET_VARIABLE
from goal_auditor.agents.base.launch import CONFINE, start_agent
from goal_auditor.agents.registry import AGENTS
from goal_auditor.contract import read_contract
from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import SandboxError, UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.run import CONTRACT_WORDS, AgentPlan
from goal_auditor.core.text import one_line
from goal_auditor.isolation.confinement import mounts, places
from goal_auditor.languages import toolchains
from goal_auditor.pipeline import AuditContext, contracts
from goal_auditor.settings.places import APP, settings_files
from goal_auditor.system.paths import find_program, is_inside, real
from goal_auditor.workspace.git.directory import find_root, git_dirs

_INSTEAD = "or leave out --confine and the `confine` setting, and put the whole run in a container."


@asynccontextmanager
async def confined(context: AuditContext, plan: AgentPlan) -> AsyncIterator[None]:
    """Inside, every agent's program starts confined, if the plan or the settings ask for that."""
    if not (plan.confined or context.settings.confine):
        yield
        return
    bwrap = _find_bubblewrap(context.root)
    context.store.check()
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(_scratch(context.store.directory / "confined"))
            confinement = Confinement(context, plan, bwrap, scratch)
            for file in settings_files():
                stack.enter_context(confinement.guarding_settings(file))
        except OSError as error:
            raise SandboxError(f"The agent cannot be confined: {error}. Correct that, {_INSTEAD}") from error
        stack.callback(CONFINE.reset, CONFINE.set(confinement))
        await _try_out(context.root)
        context.emit(Event("info", "The agent is confined"))
        yield


def hide_contract(context: AuditContext, goal_id: str) -> None:
    """Call once the goal has its contract, which may have come from an earlier goal or from the baseline."""
    confinement = CONFINE.get()
    if isinstance(confinement, Confinement):
        confinement.hidden += _resolved(_stored_sources(context, goal_id))


class Confinement:
    """Raises `SandboxError` where a place could not be guarded."""

    def __init__(self, context: AuditContext, plan: AgentPlan, bwrap: Path, scratch: Path) -> None:
        root = self._root = real(context.root)
        self._bwrap = bwrap
        self._scratch = scratch
        listed = _listed_paths(context)
        git_folders = _git_folders(root, context.options.untrusted)
        granted = [*listed, *git_folders, *_state_of(plan.program, os.environ), *places.package_caches(root)]
        self._listed = _resolved(listed)
        self._writable = [root, *_resolved(path for path in granted if not is_inside(path, root))]

        own_cache = platformdirs.user_cache_path(APP)
        own_cache.mkdir(parents=True, exist_ok=True)
        own_files = [*places.installation(root), own_cache]
        relied_on = _relied_on(context, self._listed)
        self._needed = [
            Path.home(),
            root,
            context.store.directory,
            places.name_resolution(),
            *own_files,
            *relied_on,
        ]
        self._guarded = _resolved([*own_files, *relied_on, settings_files()[0].with_name("personas")])
        for folder in git_folders:
            self._guarded += _resolved([folder / "config", folder / "hooks"])
        self._guarded = [place for place in self._guarded if place != root]
        self.hidden = _resolved([context.store.directory, *_contract_sources(context)])

        for path in (*granted, context.store.directory, own_cache):
            if not is_inside(path, root):
                mounts.require_fixed(path, self._writable)
        self._check_listed(real(context.store.directory))
        if is_inside(real(sys.prefix), root):
            warning = (
                f"goal-auditor is installed in {sys.prefix}, so the agent cannot install anything there."
            )
            context.emit(Event("warning", warning))

    @contextmanager
    def guarding_settings(self, file: Path) -> Iterator[None]:
        """`file` is a place where the settings are looked for. It may lie in pi's own directory."""
        with ExitStack() as stack:
            if not is_inside(file, self._root):  # One in the project is never read.
                mounts.require_fixed(file, self._writable)
                if any(real(file).is_relative_to(place) for place in self._writable):
                    stack.enter_context(places.reserved(real(file)))
                self._guarded.append(real(file))
            yield

    def __call__(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        cwd = real(cwd)
        layout = mounts.Layout(guarded=list(self._guarded), hidden=list(self.hidden))
        layout.needed = [*self._needed, *_named_paths([*command, *env.values()])]
        if cwd == self._root:
            layout.writable = list(self._writable)
            layout.scratch = self._scratch
        else:
            # A question or a login, in an empty directory. It shares no temporary folder with the agent.
            layout.writable = [cwd, *self._listed, *_resolved(_state_of(Path(command[0]).name, env))]
        program = shutil.which(command[0], path=env.get("PATH"))
        if program and not real(program).is_relative_to(self._root):
            layout.needed.append(Path(program))
            layout.guarded.append(real(program))

        usable = [self._root, *self._listed]
        if env.get(SOCKET_VARIABLE) and cwd == self._root:
            socket = real(env[SOCKET_VARIABLE])
            layout.writable.append(socket.parent)  # The relay leaves a mark there.
            layout.guarded += [socket, socket.with_name("bin")]
            usable.append(socket)
        for socket in places.live_sockets(env):
            if socket not in usable and not socket.is_relative_to(self._root):
                layout.hidden.append(socket)

        variables = {**env, "TMPDIR": "/tmp"}
        for toolchain in toolchains():
            variables.update(toolchain.confined_env)
        return [str(self._bwrap), *mounts.arguments(layout, cwd), "--"], variables

    def _check_listed(self, store: Path) -> None:
        for path in self._listed:
            if real(Path.home()).is_relative_to(path):
                raise SandboxError(
                    f"confineWritable has {path}, which would open your shell's start-up files and every "
                    "version manager to the agent. Name only the folders in it that the agent needs."
                )
            for place in (store, *self._guarded):
                if path.is_relative_to(place) and not self._root.is_relative_to(place):
                    raise SandboxError(
                        f"confineWritable has {path}, but the audit relies on {place}, so a confined agent "
                        "may not write there. Take it out of the setting."
                    )


def _find_bubblewrap(root: Path) -> Path:
    if sys.platform != "linux":
        raise SandboxError(
            f"Confining the agent needs bubblewrap, which runs only on Linux. Use Linux, {_INSTEAD}"
        )
    bwrap = find_program("bwrap", root)
    if bwrap is None:
        raise SandboxError(
            f"Confining the agent needs bubblewrap. Install it, as with `sudo apt-get install bubblewrap`, {_INSTEAD}"
        )
    return bwrap


async def _try_out(root: Path) -> None:
    script = 'test -w . || { echo "the project is not writable without privileges" >&2; exit 1; }'
    async with start_agent(["/bin/sh", "-c", script], root, os.environ) as channel:
        ended = await channel.exit()
    if ended.code != 0:
        raise SandboxError(
            f"The agent cannot be confined here ({one_line(ended.stderr_tail, 400)}). It takes user namespaces, "
            f"and a project that is your own. See `goal-auditor doctor`, {_INSTEAD}"
        )


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """Holds the agent's temporary folders while this process runs. Those of killed hosts are removed."""
    parent.mkdir(mode=0o700, exist_ok=True)
    for left in parent.iterdir():
        pid = left.name.partition("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{os.getpid()}-", dir=parent, ignore_cleanup_errors=True) as own:
        yield real(own)


def _listed_paths(context: AuditContext) -> list[Path]:
    listed = []
    for path in map(Path, context.settings.confine_writable):
        if not os.path.exists(path):
            context.emit(
                Event("warning", f"confineWritable has {path}, which does not exist. Create it first.")
            )
        elif not is_inside(path, context.root):
            listed.append(path)
    return listed


def _relied_on(context: AuditContext, listed: list[Path]) -> list[Path]:
    """The toolchains and `mounts`. A virtualenv is watched, so the user may open one to the agent."""
    opened = []
    for toolchain in toolchains():
        watched = toolchain.installed_outside(context.root, context.workspace.main_checkout())
        opened += [place for place in listed if "pyvenv.cfg" in watched.get(place, ())]
    found = places.toolchain_places(context.root, context.options.untrusted)
    found += map(Path, context.settings.mounts)
    return [place for place in found if not any(real(place).is_relative_to(folder) for folder in opened)]


def _git_folders(root: Path, untrusted: bool) -> list[Path]:
    """A worktree's or a subfolder's commits go to a git directory outside the project."""
    dirs = git_dirs(find_root(root))
    if dirs is None or untrusted or dirs.common.is_relative_to(root):
        return []
    return [dirs.common]


def _state_of(program: str, env: Mapping[str, str]) -> list[Path]:
    """A known agent's own files. It could not create its folders, so they are made."""
    found = []
    agent = AGENTS.get(program)
    for variable, default, name in agent.state if agent else ():
        path = Path(os.path.expanduser(env.get(variable) or default), name).absolute()
        if not path.suffix:
            with suppress(OSError):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
        found.append(path)
    return found


def _contract_sources(context: AuditContext) -> list[str]:
    """As far as they are known before the goal is opened. `open_contract` reports a bad file."""
    sources: list[str] = []
    for goal in context.store.goals(root=context.root, unfinished=True):
        sources += _stored_sources(context, goal.id)
    choice = context.settings.contract
    if choice and choice not in CONTRACT_WORDS:
        with suppress(UsageError):
            sources += read_contract(Path(choice), context.root, None, lambda _: None).sources
    return sources


def _stored_sources(context: AuditContext, goal_id: str) -> tuple[str, ...]:
    contract = context.store.get(contracts.STORED_AS, goal_id, Contract)
    return contract.sources if contract else ()


def _named_paths(words: Iterable[str]) -> Iterator[Path]:
    """The files and folders in a temporary folder that the user's command or variables name."""
    for word in words:
        for name in (word, word.partition("=")[2]):
            in_temporary = any(Path(name).is_relative_to(folder) for folder in mounts.TEMPORARY)
            if in_temporary and (os.path.isfile(name) or os.path.isdir(name)):
                yield Path(name)


def _resolved(paths: Iterable[Path | str]) -> list[Path]:
    return list(dict.fromkeys(map(real, paths)))
