"""Finding, pulling and building the sandbox image."""

import hashlib
import io
import os
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from docker.errors import NotFound

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import Emit, step
from goal_auditor.core.text import one_line
from goal_auditor.isolation.assets import asset
from goal_auditor.isolation.containers.engine import Engine, explained
from goal_auditor.languages.recipe import Recipe

OWN_IMAGE = "goal-auditor-sandbox:1"
_COMBINED = "goal-auditor-runtimes"


@dataclass(frozen=True)
class Image:
    id: str
    env: dict[str, str]
    labels: Mapping[str, str]
    volumes: Sequence[str]
    command: Sequence[str] = ()
    user: str = ""
    directory: str = "/"

    @property
    def takes_host_system(self) -> bool:
        """Whether this host's own system can be mounted in place of the image's."""
        merged = all(os.path.islink(path) for path in ("/bin", "/lib"))
        return merged and "goal-auditor.replaceable-system" in self.labels


def find(engine: Engine, name: str) -> Image | None:
    with explained(f"look for the image {name}"):
        try:
            found = engine.api.inspect_image(name)  # type: ignore[no-untyped-call]
        except NotFound:
            return None
    config = found.get("Config") or {}
    pairs = (variable.partition("=") for variable in config.get("Env") or ())
    env = {key: value for key, _, value in pairs if key.isascii() and key.isidentifier()}
    return Image(
        found["Id"],
        env,
        config.get("Labels") or {},
        list(config.get("Volumes") or ()),
        command=[*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())],
        user=config.get("User") or "",
        directory=config.get("WorkingDir") or "/",
    )


def pull(engine: Engine, name: str, emit: Emit) -> None:
    with step(emit, f"Pulling {name}"), explained(f"pull the image {name}"):
        for progress in engine.api.pull(name, stream=True, decode=True):
            if "error" in progress:
                raise SandboxError(f"Docker could not pull {name}: {one_line(progress['error'])}")


def build(
    engine: Engine, emit: Emit, *, base: str | None = None, network: str | None = None, tag: str = OWN_IMAGE
) -> str:
    log: deque[str] = deque(maxlen=4)
    with step(emit, "Building the sandbox image") as outcome, explained("build the sandbox image"):
        for progress in engine.api.build(
            fileobj=io.BytesIO(asset("Dockerfile").encode()),
            tag=tag,
            buildargs={"BASE": base} if base else {},
            network_mode=network,
            rm=True,
            forcerm=True,
            decode=True,
        ):
            if line := one_line(progress.get("stream", "") or progress.get("error", "")):
                log.append(line)
            if "error" in progress:
                raise SandboxError(
                    f"The sandbox image did not build: {' | '.join(log)}. "
                    "It needs a network and a Debian base image; see `goal-auditor image build --help`."
                )
        outcome.detail = tag
    return tag


def combined(engine: Engine, base: Image, others: Sequence[tuple[Image, Recipe]]) -> Image:
    """`base` with the runtimes of other images. It is built once for the same images."""
    lines = [f"FROM {base.id}"]
    for image, recipe in others:
        for part in recipe.parts:
            lines.append(f"COPY --from={image.id} {part} {part}")
        for name, value in recipe.env.items():
            lines.append(f"ENV {name}={value}")
    dockerfile = "\n".join(lines).encode()
    tag = f"{_COMBINED}:{hashlib.sha256(dockerfile).hexdigest()[:32]}"
    problem = "the engine gave no reason"
    if find(engine, tag) is None:
        with explained("put the project's runtimes in one image"):
            for progress in engine.api.build(
                fileobj=io.BytesIO(dockerfile), tag=tag, rm=True, forcerm=True, decode=True
            ):
                problem = progress.get("error", problem)
    image_with_all = find(engine, tag)
    if image_with_all is None:
        raise SandboxError(
            f"The project's runtimes could not be put in one image: {one_line(problem)}. Name an `image` that has them."
        )
    return image_with_all
