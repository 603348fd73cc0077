"""The completion gate that a coding agent cannot talk its way past."""
