"""What every agent's folder provides, and the code that they share."""

from typing import NamedTuple


class Agent(NamedTuple):
    """The facts about one agent. Its parts are named as `module:class`, and imported only when used."""

    name: str
    """The name of its program."""
    npm_package: str
    driver: str
    login: str | None = None
    installer: str | None = None
    speaks_acp: bool = False
    shell_variable: str | None = None
    """A variable that is set for every shell command that it runs."""
    state: tuple[tuple[str, str, str], ...] = ()
    """What it may write when confined: a variable that names a folder, the default, and a name in that folder."""
    has_hooks: bool = False
    """Whether its installer adds hooks, which call `goal-auditor hook`."""
    max_stop_blocks: int | None = None
    """How often in a row, with no tool call between, a hook can keep it from stopping."""
    tool_hook_can_halt: bool = True
    """False if the hook before a tool call can only deny that one call."""
