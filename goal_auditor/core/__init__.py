"""Records, decisions and state machines. Nothing here does I/O."""
