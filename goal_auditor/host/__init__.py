"""The host is the process that holds a goal. This package has its socket, and every way to reach it.

The host keeps the settings, the keys, the baseline and the counts. The user starts it: with `run`, with
`goal set`, or by starting pi. Hooks, MCP servers and pi's extension only relay to it, so nothing in their
environment bears on an audit. `wire`, `server`, `client` and `discovery` know nothing of goals; `process` is
the host of an interactive goal, and the other modules run on the agent's side or the watcher's.
"""
