"""What a box sees of the host besides the project, and the environment that its commands get."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.tree import Content
from goal_auditor.isolation.caches import HOME, Caches, package_caches
from goal_auditor.isolation.hostpaths import SYSTEM_PATH, is_system, outermost, system_mounts
from goal_auditor.isolation.protocol import Box, Project, SandboxOptions
from goal_auditor.isolation.toolchains import Toolchains, project_environments, project_mounts
from goal_auditor.system.paths import real

_LINKS = f"{HOME}/.local/bin"

_BASE_ENV = {"HOME": HOME, "LANG": "C.UTF-8", "TERM": "dumb", "TMPDIR": "/tmp", "USER": "auditor"}
# Package managers should use what is installed, or fail at once, rather than wait for a network.
_OFFLINE_ENV = {
    "CARGO_NET_OFFLINE": "true",
    "COREPACK_ENABLE_NETWORK": "0",
    "GOPROXY": "off",
    "GOTOOLCHAIN": "local",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INDEX": "1",
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "YARN_ENABLE_NETWORK": "0",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class View:
    mounts: Sequence[Path]
    """Read-only, each at its own path."""
    env: dict[str, str]
    files: dict[str, Content]
    """Written to scratch space before the first command."""
    first_command: str = ""
    """Saves later commands some work. It may fail."""

    async def furnish(self, box: Box) -> None:
        await box.apply(self.files)
        if self.first_command:
            await box.run(self.first_command, timeout_s=60)


def host_view(project: Project, options: SandboxOptions, tools: Toolchains) -> View:
    """The host's own system and toolchains."""
    caches = package_caches()
    mounts = [*system_mounts(), *tools.mounts, *caches.mounts, *_pointed_at(project, options)]
    links = {f"{_LINKS}/{name}": Content(os.fsencode(path), "symlink") for name, path in tools.links.items()}
    path = [_LINKS, *map(str, tools.path), *SYSTEM_PATH]
    return _view(project, options, mounts, path, Caches([], caches.env, caches.files | links))


def image_view(
    project: Project, options: SandboxOptions, image_env: dict[str, str], tools: Toolchains | None
) -> View:
    """An image's system. `tools` fill its gaps, as far as they can without replacing any of it."""
    path = [_LINKS, *(image_env["PATH"].split(":") if "PATH" in image_env else SYSTEM_PATH)]
    if tools is None:
        return _view(project, options, [], path, Caches(env=image_env))
    caches, uses_nix = package_caches(), "NIX_SSL_CERT_FILE" in image_env or "/nix/" in ":".join(path)
    mounts = [*tools.mounts, *caches.mounts, *_pointed_at(project, options)]
    path += [str(directory) for directory in tools.path if not is_system(directory)]
    mounts = [
        mount for mount in mounts if not is_system(mount) and not (uses_nix and mount.is_relative_to("/nix"))
    ]
    return _view(project, options, mounts, path, Caches([], caches.env | image_env, caches.files))


def setup_env(root: Path, image_env: dict[str, str]) -> dict[str, str]:
    """For the command that installs dependencies. Downloads are not kept beside what they become."""
    path = ":".join([*_project_path(root), _LINKS, image_env.get("PATH", ":".join(SYSTEM_PATH))])
    return {
        **image_env,
        **_BASE_ENV,
        "PATH": path,
        "DEBIAN_FRONTEND": "noninteractive",
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_NO_CACHE_DIR": "1",
        "UV_NO_CACHE": "1",
        "npm_config_cache": "/tmp/.cache",
    }


def _project_path(root: Path) -> list[str]:
    environments = [*project_environments(root), root / ".venv", root / "venv"]
    return [*(str(venv / "bin") for venv in environments), str(root / "node_modules" / ".bin")]


def shown(project: Project, options: SandboxOptions) -> Project:
    """An untrusted project's `gitdir:` pointer is not followed."""
    return replace(project, git_dir=None) if options.untrusted and project.git_dir else project


def layers(project: Project) -> list[Path]:
    """The directories that get a throwaway layer, parents first."""
    return sorted([project.root, *([project.git_dir] if project.git_dir else [])])


def _pointed_at(project: Project, options: SandboxOptions) -> list[Path]:
    return [] if options.untrusted else project_mounts(project.root)


def _view(
    project: Project, options: SandboxOptions, mounts: Iterable[Path], path: list[str], extra: Caches
) -> View:
    for mount in options.mounts:
        if not (mount.is_absolute() and os.path.exists(mount)):
            raise SandboxError(
                f"The extra mount {mount} is not an existing absolute path. Correct the settings."
            )
    # A second route to the project would lead around its masks.
    hidden = [real(layer) for layer in layers(project)]
    kept = [
        mount
        for mount in {*mounts, *options.mounts}
        if not any(mount.is_relative_to(layer) for layer in layers(project))
        and not any(_is_second_route(mount, layer) for layer in hidden)
    ]
    search = ":".join(
        dict.fromkeys(entry for entry in [*_project_path(project.root), *path] if ":" not in entry)
    )
    env = {**extra.env, **_BASE_ENV, **_OFFLINE_ENV, "PATH": search}
    return View(outermost(kept), env, {f"{HOME}/.hushlogin": Content(b""), **extra.files})


def _is_second_route(mount: Path, layer: Path) -> bool:
    source = real(mount)
    return source.is_relative_to(layer) or (source != mount and layer.is_relative_to(source))
