"""The process that holds a goal, and every way to reach it."""
