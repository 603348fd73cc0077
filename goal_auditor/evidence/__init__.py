"""What the host can establish about a change without asking a model."""
