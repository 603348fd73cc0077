"""Agents that speak the Agent Client Protocol: any such agent, and what is special about two of them."""
