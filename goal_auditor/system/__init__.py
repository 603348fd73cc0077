"""The host: its paths and files, and how to talk to another program and be sure that it has ended."""
