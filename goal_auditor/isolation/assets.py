"""The files under `sandbox/`, which a wheel carries as `goal_auditor/_sandbox`."""

from functools import cache

from goal_auditor.system.installation import PACKAGE, shipped_text


@cache
def asset(name: str) -> str:
    shipped = PACKAGE / "_sandbox"
    if shipped.is_dir():
        return shipped_text(shipped / name)
    checkout = PACKAGE.parent
    return shipped_text(checkout / name if name == "Dockerfile" else checkout / "sandbox" / name)


def script(name: str) -> str:
    """A shell script without its comment lines."""
    return "\n".join(line for line in asset(name).splitlines() if not line.lstrip().startswith("#"))
