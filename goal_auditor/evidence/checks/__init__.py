"""Choosing checks, running them in the sandbox, and weighing their failures against the baseline."""
