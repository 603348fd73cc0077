"""What a box sees of the host besides the project, and the environment that its commands get.

Mounts are an allow-list: the system's programs, the user's toolchains, their downloaded packages,
and what the settings add. The environment is built from nothing, so no key of the host's is in it.
A box on the host's system gets a `host_view`, and one on an image's system an `image_view`.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import Emit
from goal_auditor.core.tree import Content
from goal_auditor.isolation.protocol import Box, Project, SandboxOptions
from goal_auditor.isolation.services.serving import service_variables
from goal_auditor.isolation.toolchains import (
    SYSTEM_PATH,
    HostPrograms,
    is_system,
    project_mounts,
    server_mounts,
    system_mounts,
)
from goal_auditor.languages import toolchains
from goal_auditor.languages.toolchain import HOME, HostView
from goal_auditor.system.paths import is_inside, main_checkout, real

_LANDMARKS = 5
_LINKS = f"{HOME}/.local/bin"
_BASE_ENV = {"HOME": HOME, "LANG": "C.UTF-8", "TERM": "dumb", "TMPDIR": "/tmp", "USER": "auditor"}


def host_view(project: Project, options: SandboxOptions, tools: HostPrograms) -> HostView:
    """The host's own system and toolchains."""
    view = _toolchain_view(project, options, tools)
    view.mounts += system_mounts()
    for name, program in tools.links.items():
        view.link(f".local/bin/{name}", program)
    return _completed(view, project, options, [*map(str, tools.path), *SYSTEM_PATH])


def image_view(
    project: Project, options: SandboxOptions, image_env: dict[str, str], tools: HostPrograms | None
) -> HostView:
    """An image's system. `tools` fill its gaps, as far as they can without replacing any of it."""
    path = _image_path(image_env)
    view = HostView()
    if tools is not None:
        view = _toolchain_view(project, options, tools)
        view.mounts = [mount for mount in view.mounts if not is_system(mount)]
        view.env = {name: value for name, value in view.env.items() if not is_system(Path(value))}
        if "NIX_SSL_CERT_FILE" in image_env or "/nix/" in ":".join(path):
            view.mounts = [mount for mount in view.mounts if not mount.is_relative_to("/nix")]
        path += [str(directory) for directory in tools.path if not is_system(directory)]
    view.env.update(image_env)
    return _completed(view, project, options, path)


def server_view(program: Path) -> HostView:
    """The host's system and one server's programs, for the side box of a built-in service."""
    path = ":".join([str(program.parent), *SYSTEM_PATH])
    mounts = _outermost([*system_mounts(), *server_mounts(program)])
    return HostView(mounts, {"PATH": path, "HOME": "/tmp", "LANG": _BASE_ENV["LANG"]})


def shown_by_mounts(project: Project, view: HostView) -> list[Path]:
    """The layers that lie inside a mount. A side box without the project covers them, as they have no masks."""
    return [layer for layer in layers(project) if any(map(layer.is_relative_to, view.mounts))]


def setup_env(root: Path, image_env: dict[str, str]) -> dict[str, str]:
    """For the command that installs dependencies. Downloads are not kept beside what they become."""
    env = {**image_env, **_BASE_ENV, "DEBIAN_FRONTEND": "noninteractive"}
    for toolchain in toolchains():
        env.update(toolchain.setup_env)
    env["PATH"] = _path_variable(root, _image_path(image_env))
    return env


async def warm_up(view: HostView, root: Path, emit: Emit) -> None:
    """Add to a `host_view` what each language can prepare once for all boxes."""
    host_path = []
    for entry in map(Path, view.env["PATH"].split(":")):
        if not is_inside(entry, root) and not entry.is_relative_to(HOME):
            host_path.append(entry)
    for toolchain in toolchains():
        await toolchain.warm_up(view, root, host_path, emit)


async def fill_home(box: Box, view: HostView) -> None:
    await box.apply(view.files)
    for command in view.first_commands:
        await box.run(command, timeout_s=60)


def visible_project(project: Project, options: SandboxOptions) -> Project:
    """An untrusted project's `gitdir:` pointer is not followed."""
    return replace(project, git_dir=None) if options.untrusted and project.git_dir else project


def layers(project: Project) -> list[Path]:
    """The directories that get a throwaway layer, parents first."""
    return sorted([project.root, *([project.git_dir] if project.git_dir else [])])


def landmarks(project: Project, layer: Path) -> list[str]:
    """A few entries at the top of a layer, which any box that holds it must show."""
    masks = project.masks if layer == project.root else project.git_masks
    names = []
    with suppress(OSError), os.scandir(project.source(layer)) as entries:
        for entry in entries:
            is_plain = entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
            if is_plain and entry.name not in masks and os.access(entry.path, os.R_OK):
                names.append(entry.name)
            if len(names) == _LANDMARKS:
                break
    return names


def suits_overlay(directory: Path) -> bool:
    """A box has one user, who could not write over the files of another."""
    try:
        return directory.stat().st_uid == os.getuid() and not _has_nested_mount(directory)
    except OSError as error:
        raise SandboxError(f"Cannot open {directory}: {error.strerror}.") from error


def _has_nested_mount(directory: Path) -> bool:
    """An overlay shows an empty directory where another file system is mounted."""
    try:
        table = Path("/proc/self/mountinfo").read_bytes()
    except OSError:
        return False
    prefix = os.fsencode(real(directory)) + b"/"
    for plain in b"\\ \t\n":
        prefix = prefix.replace(bytes([plain]), b"\\%03o" % plain)
    return any(line.split(b" ")[4].startswith(prefix) for line in table.split(b"\n") if line)


def _toolchain_view(project: Project, options: SandboxOptions, tools: HostPrograms) -> HostView:
    view = HostView(mounts=list(tools.mounts))
    for toolchain in toolchains():
        toolchain.share_caches(view)
        toolchain.activate(view, project.root)
    if not options.untrusted:
        view.mounts += project_mounts(project.root)
        main = project.lender or main_checkout(project.root, project.git_dir)
        if main and not options.setup:
            _borrow_packages(view, project.root, main)
    return view


def _borrow_packages(view: HostView, root: Path, main: Path) -> None:
    """A worktree inside its main checkout sees that checkout's installed packages, and none of its code."""
    for toolchain in toolchains():
        borrowed = [main / path for path in toolchain.borrowed(root, main)]
        if borrowed:
            # The agent can write there too, so a link is followed only as one in the project would be.
            view.mounts += [place for place in borrowed if real(place) == place]
            view.mounts += project_mounts(main)
        toolchain.lend(view, root, main)


def _completed(view: HostView, project: Project, options: SandboxOptions, path: list[str]) -> HostView:
    for mount in options.mounts:
        if not (mount.is_absolute() and os.path.exists(mount)):
            raise SandboxError(
                f"The extra mount {mount} is not an existing absolute path. Correct the settings."
            )
    mounts = [*view.mounts, *options.mounts]
    for layer in layers(project):
        mounts = [mount for mount in set(mounts) if not _is_second_route(mount, layer)]
    view.mounts = _outermost(mounts)
    view.env.update(_BASE_ENV)
    for toolchain in toolchains():
        view.env.update(toolchain.offline_env)
    view.env.update(service_variables(options))
    view.env.update(options.env)
    view.env["PATH"] = _path_variable(project.root, [*path, *_program_folders(options.mounts)])
    view.files[f"{HOME}/.hushlogin"] = Content(b"")
    return view


def _program_folders(mounts: Iterable[Path]) -> list[str]:
    """A mounted program, or a mounted `bin`, can be started by its name."""
    folders = []
    for mount in mounts:
        if os.path.isfile(mount) and os.access(mount, os.X_OK):
            folders.append(str(mount.parent))
        elif mount.name == "bin":
            folders.append(str(mount))
        elif os.path.isdir(mount / "bin"):
            folders.append(str(mount / "bin"))
    return folders


def _image_path(image_env: dict[str, str]) -> list[str]:
    return image_env["PATH"].split(":") if "PATH" in image_env else list(SYSTEM_PATH)


def _path_variable(root: Path, host_path: list[str]) -> str:
    """The project's environments, then its packages' commands, then the rest."""
    entries = []
    for toolchain in toolchains():
        entries += [str(environment / "bin") for environment in toolchain.environments_on_path(root)]
    for toolchain in toolchains():
        if toolchain.packages_bin:
            entries.append(str(root / toolchain.packages_bin))
    entries += [_LINKS, *host_path]
    return ":".join(dict.fromkeys(entry for entry in entries if ":" not in entry))


def _is_second_route(mount: Path, layer: Path) -> bool:
    """Whether the mount would show the project a second time, without its masks."""
    if mount.is_relative_to(layer):
        return True
    source, hidden = real(mount), real(layer)
    return source.is_relative_to(hidden) or (source != mount and hidden.is_relative_to(source))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths that lie inside none of the others, parents first."""
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept
