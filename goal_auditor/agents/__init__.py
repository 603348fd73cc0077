"""The coding agents, one folder for each. `registry` lists them, and `base` holds what they share.

An agent's folder has up to three parts. Its driver runs the agent, a turn at a time, for `run` and `review`.
Its login lets the auditor use the agent's model when there is no API key. Its installer adds goal-auditor to
the agent's user-level set-up, for goals that the user pursues interactively.
"""
