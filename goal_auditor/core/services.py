"""A server that lives as long as a box."""

from collections.abc import Mapping
from dataclasses import dataclass, field

BUILT_IN_SERVICES = ("postgres", "redis")


@dataclass(frozen=True)
class Service:
    """One of the built-in ones needs only its name."""

    name: str
    command: str | None = None
    image: str | None = None
    ready: str | None = None
    """A command that succeeds once the server answers."""
    env: Mapping[str, str] = field(default_factory=dict)
    """For the server, and for every command in the box."""

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN_SERVICES and self.command is None

    @property
    def sees_project(self) -> bool:
        """A command runs on the box's own system, beside the project. An image has only its own files."""
        return self.command is not None and self.image is None
