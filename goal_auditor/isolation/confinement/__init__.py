"""Confines the agent itself, for `run --confine`. `places` says what is where, and `mounts` enforces it."""
