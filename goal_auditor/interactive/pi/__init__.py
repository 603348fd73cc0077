"""The path that installed pi loaders name."""
