"""The files under `sandbox/`, which a wheel carries as `goal_auditor/_sandbox`."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


@cache
def asset(name: str) -> str:
    shipped = _PACKAGE / "_sandbox"
    if shipped.is_dir():
        return (shipped / name).read_text()
    checkout = _PACKAGE.parent
    return (checkout / name if name == "Dockerfile" else checkout / "sandbox" / name).read_text()


def script(name: str) -> str:
    """A shell script without its comment lines."""
    return "\n".join(line for line in asset(name).splitlines() if not line.lstrip().startswith("#"))
