"""Goals for an agent that the user drives.

As under `run`, one host process holds the settings, the keys, the baseline and the counts. The user
starts it, with `goal set` or by starting pi. Hooks, the MCP server and pi's extension only relay to it,
so nothing in their environment bears on an audit.
"""
