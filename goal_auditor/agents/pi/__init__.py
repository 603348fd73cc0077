"""pi: its adapter for `run`, and the extension that gives it the goal tools."""
