"""One adapter per agent, and the relays through which an agent reaches the host."""
